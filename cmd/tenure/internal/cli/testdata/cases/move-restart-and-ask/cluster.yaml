apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata: {name: general}
spec:
  provider: sim
  nodeSelector: {matchLabels: {group: general}}
  budgets: [{nodes: 100%}]
  policies: {expiration: [{settings: {after: 30d}}]}
---
apiVersion: v1
kind: Node
metadata: {name: restarts, creationTimestamp: "2026-01-01T00:00:00Z", labels: {group: general}}
spec: {providerID: "sim:///a/restarts"}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "30"}, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: wiki-1, labels: {app: wiki, pod-template-hash: abc}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: wiki-abc, uid: x, controller: true}]}
spec: {nodeName: restarts, containers: [{name: main}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: wiki}
spec: {replicas: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: wiki}
spec: {minAvailable: 1, selector: {matchLabels: {app: wiki}}}
status: {disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}
---
apiVersion: v1
kind: Node
metadata: {name: evicts, creationTimestamp: "2026-01-01T00:00:00Z", labels: {group: general}}
spec: {providerID: "sim:///a/evicts"}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "30"}, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: cron-1, labels: {app: cron, pod-template-hash: abc}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cron-abc, uid: x, controller: true}]}
spec: {nodeName: evicts, containers: [{name: main}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cron}
spec: {replicas: 1, strategy: {type: Recreate}}
---
apiVersion: v1
kind: Node
metadata: {name: blocked, creationTimestamp: "2026-01-01T00:00:00Z", labels: {group: general}}
spec: {providerID: "sim:///a/blocked"}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "30"}, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: shop-1, labels: {app: shop, pod-template-hash: abc}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: shop-abc, uid: x, controller: true}]}
spec: {nodeName: blocked, containers: [{name: main}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec: {replicas: 1, paused: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: shop}}}
status: {disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}
---
apiVersion: v1
kind: Node
metadata: {name: asks, creationTimestamp: "2026-01-01T00:00:00Z", labels: {group: general}}
spec: {providerID: "sim:///a/asks"}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "30"}, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: pg-1, labels: {app: pg}, ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: pg, uid: x, controller: true}]}
spec: {nodeName: asks, containers: [{name: main}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: pg}
spec: {minAvailable: 1, selector: {matchLabels: {app: pg}}}
status: {disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}
---
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata: {name: full}
spec:
  provider: sim
  nodeSelector: {matchLabels: {group: full}}
  replacement: TerminateFirst
  policies: {expiration: [{settings: {after: 30d}}]}
---
apiVersion: v1
kind: Node
metadata: {name: alone, creationTimestamp: "2026-01-01T00:00:00Z", labels: {group: full}}
spec: {providerID: "sim:///a/alone"}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "30"}, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: blog-1, labels: {pod-template-hash: abc}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: blog-abc, uid: x, controller: true}]}
spec: {nodeName: alone, nodeSelector: {group: full}, containers: [{name: main}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: blog}
