# tenure simulate examples/scenarios/job-pool.yaml --compare
description: >
  A morning rush of jobs that may not be evicted, and then a trickle. The scheduler spreads
  the trickle over every node, so that none ever empties, unless the spare ones are tainted.
duration: 12h

pools:
- name: batch
  launch:
    requirements:
    - {key: node.kubernetes.io/instance-type, operator: In, values: [general-16]}
  budgets: [{nodes: 100%}]

workloads:
- name: render
  kind: Job
  cpu: 1
  memory: 2Gi
  annotations: {tenure.sh/do-not-disrupt: "true"}
  trace: job-pool.csv

alternatives:
- name: no taint
  pools:
  - {name: batch, policies: {candidate: [{settings: {taint: None}}]}}
