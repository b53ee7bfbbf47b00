# What ABI 1 means, as seen through the conformance policy. Never change it.
cases:
- {name: an empty input has no null for repair, hook: repair, input: {}, verdicts: []}
- {name: an empty input has no null for expiration, hook: expiration, input: {}, verdicts: []}
- {name: an empty input has no null for candidate, hook: candidate, input: {pods: [{}]}, verdicts: []}

- name: validate is given the hook and the settings
  hook: expiration
  input: {settings: {wait: -1}}
  faults: [wait must not be negative on expiration]

- name: every field of a repair
  hook: repair
  input:
    node:
      taints: [{key: a}, {key: b}]
      reboots: [1772453000]
      conditions:
      - {type: Ready, status: "False", reason: KubeletNotReady, message: "PLEG <is> \"not\" healthy \\ é 🙂", since: 1772452800}
      - {type: KernelReady, status: Unknown, since: 1772454000}
      - {type: DiskPressure, status: "False", since: 1772452800}
    pool: {gracePeriodSeconds: 0}
    settings: {wait: 600}
  verdicts:
  - {action: Reboot, condition: Ready, at: 1772453600, gracePeriodSeconds: 0, priority: 2, why: "KubeletNotReady|PLEG <is> \"not\" healthy \\ é 🙂"}
  - {action: Replace, condition: KernelReady, at: 1772454600, gracePeriodSeconds: 0, priority: 2, fallback: true, why: "|"}

- name: Ignore needs no time
  hook: repair
  input: {node: {conditions: [{type: Ready, status: "False", reason: Benign, message: fine}]}}
  verdicts: [{action: Ignore, condition: Ready, why: fine}]

- name: a pool without a grace period gives none
  hook: repair
  input: {node: {conditions: [{type: Ready, status: Unknown, reason: Lost, since: 1772452800}]}}
  verdicts: [{action: Replace, condition: Ready, at: 1772452800}]

- name: a duration for a time is a failure
  hook: repair
  input: {node: {conditions: [{type: Ready, status: Unknown}]}, settings: {wait: 600}}
  error: "at: 600 is not a time"

- name: every field of an expiry
  hook: expiration
  input:
    node:
      name: n1
      labels: {tier: pci}
      annotations: {note: hello}
      taints: [{key: k, value: v, effect: NoExecute}]
      createdAt: 1772409600
      instanceType: g5.xlarge
      zone: eu-west-1a
      capacityType: spot
      kubeletVersion: v1.34.3
      osImage: Linux
      kernelVersion: 6.1.0
    pool: {name: general, provider: ec2, labels: {team: ml}}
    settings: {wait: 86400}
  verdicts:
  - {mode: Forceful, at: 1772496000, why: "n1|g5.xlarge|eu-west-1a|spot|v1.34.3|Linux|6.1.0|hello|general|ec2|ml"}
  - {mode: Eventual, at: 1772409600, gracePeriodSeconds: 0, why: "k|v|NoExecute"}

- name: the last second of 9999 is a time
  hook: expiration
  input: {node: {labels: {tier: gold}, createdAt: 253402300799}}
  verdicts: [{mode: Graceful, at: 253402300799}]

- name: every field of a candidate
  hook: candidate
  input:
    pool: {annotations: {freeze: "true"}}
    usage: {requested: {cpu: 1.5}, allocatable: {memory: 8589934592}, pods: 2, lastPodChangeAt: 1772450000}
    pods:
    - {namespace: shop, name: a, labels: {app: spark}, annotations: {note: x}, ownerKind: Job, phase: Running, priority: -10, startedAt: 1772450000}
    - {namespace: shop, name: b, labels: {app: spark}, phase: Pending}
    now: 1772452859
    settings: {wait: 60}
  verdicts:
  - {reasons: [Empty, Underutilized], notBefore: 1772450060, taint: PreferNoSchedule, cost: 1.5}
  - {reasons: [Expired, Drifted], taint: None}
  - {hold: true, notBefore: 1772452800}
  - {taint: NoSchedule, notBefore: 1772450000, cost: -10, why: "shop|a|Job|Running|x"}
  - {taint: NoSchedule, why: "shop|b||Pending|"}
