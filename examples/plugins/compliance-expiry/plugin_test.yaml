cases:
- name: a node in scope is asked a day ahead, and gone by its limit
  hook: expiration
  input:
    node: {createdAt: 1772409600, labels: {example.com/scope: pci}}
    settings: &settings {label: example.com/scope, maxAge: {pci: 7d, hipaa: 30d}}
  verdicts:
  - {mode: Graceful, at: 1772928000, why: nodes in the scope pci live at most 168 hours}
  - {mode: Forceful, at: 1773010800, gracePeriodSeconds: 3600}

- name: a node in no scope is left alone
  hook: expiration
  input: {node: {createdAt: 1772409600}, settings: *settings}
  verdicts: []

- name: a scope without a limit is a failure, so that it shows
  hook: expiration
  input:
    node: {createdAt: 1772409600, labels: {example.com/scope: pic}}
    settings: *settings
  error: the scope "pic" has no maxAge

- name: a limit within the notice is refused
  hook: expiration
  input: {settings: {label: scope, maxAge: {pci: 12h}}}
  faults: [maxAge.pci, at birth]
