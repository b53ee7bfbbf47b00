cases:
- name: a deadlock is rebooted, a read-only disk replaced, and the rest left alone
  hook: repair
  input:
    node:
      conditions:
      - {type: KernelDeadlock, status: "True", reason: DockerHung, since: 1772452800}
      - {type: ReadonlyFilesystem, status: "True", reason: FilesystemIsReadOnly, since: 1772452800}
      - {type: FrequentKubeletRestart, status: "False", since: 1772452800}
      - {type: Ready, status: "True", since: 1772452800}
    settings: {after: {KernelDeadlock: 2m}}
  verdicts:
  - {action: Reboot, condition: KernelDeadlock, at: 1772452920, why: node-problem-detector reports KernelDeadlock (DockerHung)}
  - {action: Replace, condition: ReadonlyFilesystem, at: 1772453100}

- name: a misspelt condition and a wait without a unit are refused
  hook: repair
  input: {settings: {after: {KernelDedlock: 2m, ReadonlyFilesystem: 300}}}
  faults: ['did you mean "KernelDeadlock"?', 300 has no unit]

- name: one wait for all is refused
  hook: repair
  input: {settings: {after: 2m}}
  faults: [a wait for each condition]
