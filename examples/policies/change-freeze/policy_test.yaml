cases:
- name: a pool without the annotation is not frozen
  hook: candidate
  input: {}
  verdicts: []

- name: false thaws
  hook: candidate
  input: {pool: {annotations: {example.com/freeze: "false"}}}
  verdicts: []

- name: a time ends the freeze by itself
  hook: candidate
  input: {pool: {annotations: {example.com/freeze: "2026-03-02T13:00:00+01:00"}}}
  verdicts: [{notBefore: 1772452800}]

- name: any other value holds
  hook: candidate
  input: {pool: {annotations: {example.com/freeze: black friday}}}
  verdicts: [{hold: true, why: changes are frozen (black friday)}]

- name: a time that does not exist is a failure, which holds too
  hook: candidate
  input: {pool: {annotations: {example.com/freeze: "2026-02-30T12:00:00Z"}}}
  error: day out of range
