cases:
- name: a GPU off the bus is replaced, ahead of other repairs
  hook: repair
  input:
    node:
      conditions: [{type: AcceleratedHardwareReady, status: "False", reason: NvidiaXID79Error, since: 1772452800}]
  verdicts:
  - {action: Replace, condition: AcceleratedHardwareReady, at: 1772452920, priority: 90, why: XID 79 is a GPU fallen off the bus}

- name: the application's own fault costs no node
  hook: repair
  input:
    node:
      conditions: [{type: AcceleratedHardwareReady, status: "False", reason: NvidiaXID13Error, since: 1772452800}]
  verdicts:
  - {action: Ignore, condition: AcceleratedHardwareReady}

- name: an unknown XID is left to the built-in
  hook: repair
  input:
    node: &unknown
      conditions: [{type: AcceleratedHardwareReady, status: "False", reason: NvidiaXID999Error, since: 1772452800}]
  verdicts: []

- name: a pool adds to the table, and sets the wait
  hook: repair
  input:
    node: *unknown
    settings: {after: 0s, actions: {999: Reboot}}
  verdicts:
  - {action: Reboot, condition: AcceleratedHardwareReady, at: 1772452800}

- name: an unknown action is refused
  hook: repair
  input: {settings: {actions: {48: Reset}}}
  faults: [actions.48, Reset]

- name: a duration needs its unit
  hook: repair
  input: {settings: {after: 120}}
  faults: ["after: 120 is not a duration"]

- name: an unknown setting is refused
  hook: repair
  input: {settings: {afterr: 2m}}
  faults: [afterr]
