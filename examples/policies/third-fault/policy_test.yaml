cases:
- name: the third fault in a day replaces the node
  hook: repair
  input:
    node:
      episodes:
      - {condition: KernelReady, from: 1772400000, to: 1772400600, action: Reboot}
      - {condition: Ready, from: 1772420000, to: 1772420060}
      - {condition: Ready, from: 1772452800}
  verdicts: [{action: Replace, condition: RepeatedFaults, at: 1772452800}]

- name: three in more than a day do not
  hook: repair
  input:
    node:
      episodes:
      - {condition: Ready, from: 1772366399, to: 1772366460}
      - {condition: Ready, from: 1772420000, to: 1772420060}
      - {condition: Ready, from: 1772452800}
  verdicts: []

- name: pressure is not the node's fault
  hook: repair
  input:
    node:
      episodes:
      - {condition: Ready, from: 1772400000, to: 1772400060}
      - {condition: DiskPressure, from: 1772420000, to: 1772420060}
      - {condition: Ready, from: 1772452800}
  verdicts: []

- name: three conditions of one crash are one fault
  hook: repair
  input:
    node:
      episodes:
      - {condition: KernelReady, from: 1772452800}
      - {condition: Ready, from: 1772452840}
      - {condition: EC2InstanceReady, from: 1772452900}
  verdicts: []

- name: a condition that never clears hides no later fault
  hook: repair
  input:
    node:
      episodes:
      - {condition: example.com/Provisioned, from: 1772000000}
      - {condition: Ready, from: 1772400000, to: 1772400060}
      - {condition: Ready, from: 1772420000, to: 1772420060}
      - {condition: Ready, from: 1772452800}
  verdicts: [{action: Replace, condition: RepeatedFaults, at: 1772452800}]
