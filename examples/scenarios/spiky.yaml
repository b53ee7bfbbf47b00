# tenure simulate examples/scenarios/spiky.yaml --compare
description: A service that needs four times its usual size for 3 minutes in every 15.
duration: 6h

pools:
- name: web
  launch:
    requirements:
    - {key: node.kubernetes.io/instance-type, operator: In, values: [general-4, general-8]}
  budgets: [{nodes: 100%}]
  consolidation: {stabilizationWindow: 20m}
  policies:
    candidate:
    - settings: {minTTL: 20m}

workloads:
- {name: api, replicas: 7, cpu: 1, memory: 2Gi, startup: 20s}

events:
- {at: 10m, every: 15m, for: 3m, scale: {workload: api, replicas: 28}}

alternatives:
- name: defaults
  pools:
  - {name: web, consolidation: null, policies: null}
- name: neither
  pools:
  - {name: web, consolidation: {stabilizationWindow: 0}, policies: {candidate: [{settings: {minTTL: 0}}]}}
