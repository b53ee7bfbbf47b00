# Each command is a list: a program and its arguments. No shell reads it.
# {{name}} stands for that value of the machine; {{providerID}} is always there.
# ipmitool -E takes its password from IPMI_PASSWORD in Tenure's environment.
query: [ipmitool, -I, lanplus, -H, "{{bmc}}", -U, tenure, -E, chassis, power, status]
reboot: [ipmitool, -I, lanplus, -H, "{{bmc}}", -U, tenure, -E, chassis, power, cycle]
powerOff: [ipmitool, -I, lanplus, -H, "{{bmc}}", -U, tenure, -E, chassis, power, "off"]

# Regular expressions for what query prints. Any other outcome means "not known".
whenOn: Power is on
whenOff: Power is off

# Only these are ever touched, each by its Node's spec.providerID.
machines:
  metal://rack1-01: {bmc: rack1-01.bmc.example}
  metal://rack1-02: {bmc: rack1-02.bmc.example}
