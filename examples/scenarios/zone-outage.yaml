# tenure simulate examples/scenarios/zone-outage.yaml
description: Every node of one zone dies. One is repaired first; each round that proves healthy doubles the next.
duration: 3h

pools:
- name: general
  budgets: [{nodes: 50%}]

nodes:
- {name: a, count: 7, zones: [a]}
- {name: b, count: 7, zones: [b]}

workloads:
- {name: web, replicas: 36, cpu: 1, memory: 2Gi}

events:
- {at: 10m, silence: {zone: a}}
