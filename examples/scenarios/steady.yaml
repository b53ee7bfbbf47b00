# tenure simulate examples/scenarios/steady.yaml
description: A week of steady load on a cluster that starts too big. It settles, and is then left alone.
duration: 7d

pools:
- name: general
  launch: {}
  budgets: [{nodes: 25%}]

nodes:
- {name: old, count: 12, type: general-8, age: 3d}

workloads:
- name: web
  replicas: 24
  cpu: 500m
  memory: 1Gi
  budget: {maxUnavailable: 25%}
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
- {name: worker, replicas: 10, cpu: 1500m, memory: 4Gi}
- {name: db, kind: StatefulSet, replicas: 3, cpu: 2, memory: 8Gi, volume: true, budget: {maxUnavailable: 1}}
- {name: report, kind: CronJob, schedule: "0 * * * *", runFor: 10m, cpu: 100m, memory: 128Mi}
- {name: csi, kind: DaemonSet, cpu: 50m, memory: 64Mi, storageDriver: true}
