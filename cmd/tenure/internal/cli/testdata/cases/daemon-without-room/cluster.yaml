apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata: {name: p}
spec:
  provider: sim
  providerConfig:
    instanceTypes:
    - {name: four, allocatable: {cpu: '4', memory: 16Gi, pods: '30'}, price: 0.2, zones: [a]}
    - {name: five, allocatable: {cpu: '5', memory: 16Gi, pods: '30'}, price: 0.3, zones: [a]}
    - {name: nine, allocatable: {cpu: '9', memory: 16Gi, pods: '30'}, price: 0.6, zones: [a]}
  launch: {}
  consolidation: {when: Never, stabilizationWindow: 0s}
---
apiVersion: v1
kind: Node
metadata:
  name: full
  creationTimestamp: '2026-02-01T00:00:00Z'
  labels: {kubernetes.io/hostname: full, topology.kubernetes.io/zone: a, node.kubernetes.io/instance-type: four, tenure.sh/pool: p, tenure.sh/capacity-type: on-demand}
spec: {providerID: 'sim:///a/full'}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '30'}
  conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-02-01T00:00:00Z'}]
---
apiVersion: v1
kind: Node
metadata:
  name: roomy
  creationTimestamp: '2026-02-01T00:00:00Z'
  labels: {kubernetes.io/hostname: roomy, topology.kubernetes.io/zone: a, node.kubernetes.io/instance-type: four, tenure.sh/pool: p, tenure.sh/capacity-type: on-demand}
spec: {providerID: 'sim:///a/roomy'}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '30'}
  conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-02-01T00:00:00Z'}]
---
apiVersion: v1
kind: Pod
metadata:
  name: app
  namespace: ops
  creationTimestamp: '2026-03-01T00:00:00Z'
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: app, uid: app, controller: true}]
spec:
  containers: [{name: main, resources: {requests: {cpu: 3800m}}}]
  nodeName: full
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-full
  namespace: ops
  creationTimestamp: '2026-03-01T00:00:00Z'
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, uid: logs, controller: true}]
spec:
  containers: [{name: main, resources: {requests: {cpu: 300m}}}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [full]}]}]
status: {phase: Pending}
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-roomy
  namespace: ops
  creationTimestamp: '2026-03-01T00:00:00Z'
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, uid: logs, controller: true}]
spec:
  containers: [{name: main, resources: {requests: {cpu: 300m}}}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [roomy]}]}]
status: {phase: Pending}
---
apiVersion: v1
kind: Pod
metadata:
  name: network-full
  namespace: ops
  creationTimestamp: '2026-03-01T00:00:00Z'
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: network, uid: network, controller: true}]
spec:
  containers: [{name: main, resources: {requests: {cpu: 300m}}}]
  priority: 1000
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [full]}]}]
status: {phase: Pending}
