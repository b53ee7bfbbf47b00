# Cases for `tenure plugin test`. Times are Unix seconds. For a real input, run
#   tenure plugin eval PLUGIN --node NAME --show-input -o yaml
cases:
- name: a deadlocked kernel is rebooted after ten minutes
  hook: repair
  input:
    node: &deadlocked
      conditions: [{type: KernelDeadlock, status: "True", since: 1772452800}]
  verdicts:
  - {action: Reboot, condition: KernelDeadlock, at: 1772453400}

- name: a pool sets the wait
  hook: repair
  input:
    node: *deadlocked
    settings: {after: 1m}
  verdicts:
  - {action: Reboot, condition: KernelDeadlock, at: 1772452860}

- name: a healthy node is left alone
  hook: repair
  input:
    node:
      conditions: [{type: KernelDeadlock, status: "False", since: 1772452800}]
  verdicts: []

- name: a wait without a unit is refused
  hook: repair
  input:
    settings: {after: 600}
  faults: [after, "600"]

- name: an unknown setting is refused
  hook: repair
  input:
    settings: {afetr: 1m}
  faults: [afetr]
