plugins:
- name: deadlock
  source: ./deadlock.rego
