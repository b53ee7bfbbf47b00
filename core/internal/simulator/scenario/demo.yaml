description: "A day in a small cluster: a dead node, a GPU fault, and an expiry in each mode."
duration: 24h

pools:
- name: web
  policies:
    expiration:
    - settings: {after: 30d, mode: Graceful}
- name: gpu
- name: data
  drain: {gracePeriod: 30m}
  policies:
    expiration:
    - settings: {after: 30d, mode: Eventual}
- name: secure
  drain: {gracePeriod: 10m}
  policies:
    expiration:
    - settings: {maxAge: 7d}

nodes:
- {name: web, count: 2, pool: web, age: 3d}
- {name: web-old, pool: web, age: 29d15h}
- {name: gpu, count: 1, pool: gpu, type: gpu-8, age: 5d}
- {name: data, count: 1, pool: data, age: 29d10h}
- {name: secure, count: 1, pool: secure, age: 6d4h}

workloads:
- {name: shop, pool: web, replicas: 6, cpu: 1, memory: 2Gi, budget: {maxUnavailable: 1}}
- name: backup
  kind: Job
  pool: web
  startOn: [web-old]
  cpu: 500m
  runFor: 11h
  annotations: {tenure.sh/do-not-disrupt: "true"}
- {name: inference, pool: gpu, cpu: 4, requests: {nvidia.com/gpu: 1}}
- {name: postgres, kind: StatefulSet, pool: data, cpu: 2, volume: true, budget: {maxUnavailable: 0}}
- {name: vault, pool: secure, replicas: 2, cpu: 500m, budget: {minAvailable: 1}}
- {name: csi, kind: DaemonSet, cpu: 50m, storageDriver: true}

events:
- at: 2h
  silence: {node: web-2}
- at: 5h
  condition: {node: gpu-1, type: AcceleratedHardwareReady, status: "False", reason: NvidiaXID48Error, curedByReboot: true}
