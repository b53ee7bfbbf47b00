cases:
- name: an old kernel goes gracefully, and then under a deadline
  hook: expiration
  input:
    node: {createdAt: 1770000000, kernelVersion: 6.1.99-108.amzn2023.x86_64, kubeletVersion: v1.34.3}
    settings: &settings {kernel: "6.1.128", kubelet: "1.34", from: "2026-03-02T12:00:00Z", deadline: "2026-03-09T12:00:00Z"}
  verdicts:
  - {mode: Graceful, at: 1772452800, why: its kernel 6.1.99-108.amzn2023.x86_64 is older than 6.1.128}
  - {mode: Eventual, at: 1773057600}

- name: a replacement that is still old lives for a day
  hook: expiration
  input:
    node: {createdAt: 1774000000, kernelVersion: 6.12.0, kubeletVersion: v1.33.9}
    settings: *settings
  verdicts: [{mode: Graceful, at: 1774086400}, {mode: Eventual, at: 1774086400}]

- name: a node that has not reported its versions stays
  hook: expiration
  input: {node: {createdAt: 1770000000}, settings: *settings}
  verdicts: []

- name: a version without quotes is a number, and 1.30 would be 1.3
  hook: expiration
  input: {settings: {kubelet: 1.30, from: tomorrow}}
  faults: [in quotes, "from: tomorrow is not a time"]
