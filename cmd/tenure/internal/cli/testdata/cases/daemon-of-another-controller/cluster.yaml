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
  consolidation: {when: Empty, stabilizationWindow: 0s}
---
apiVersion: v1
kind: Node
metadata:
  name: agent-only
  creationTimestamp: '2026-02-01T00:00:00Z'
  labels: {kubernetes.io/hostname: agent-only, topology.kubernetes.io/zone: a, node.kubernetes.io/instance-type: four, tenure.sh/pool: p, tenure.sh/capacity-type: on-demand}
spec: {providerID: 'sim:///a/agent-only'}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '30'}
  conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-02-01T00:00:00Z'}]
---
apiVersion: v1
kind: Node
metadata:
  name: database
  creationTimestamp: '2026-02-01T00:00:00Z'
  labels: {kubernetes.io/hostname: database, topology.kubernetes.io/zone: a, node.kubernetes.io/instance-type: four, tenure.sh/pool: p, tenure.sh/capacity-type: on-demand}
spec: {providerID: 'sim:///a/database'}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '30'}
  conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-02-01T00:00:00Z'}]
---
apiVersion: v1
kind: Pod
metadata:
  name: agent-a
  namespace: ops
  creationTimestamp: '2026-03-01T00:00:00Z'
  ownerReferences: [{apiVersion: example.com/v1, kind: NodeAgent, name: agent-a, uid: agent-a, controller: true}]
  annotations: {cluster-autoscaler.kubernetes.io/daemonset-pod: 'true'}
spec:
  containers: [{name: main, resources: {requests: {cpu: 600m}}}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [agent-only]}]}]
  nodeName: agent-only
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: agent-b
  namespace: ops
  creationTimestamp: '2026-03-01T00:00:00Z'
  ownerReferences: [{apiVersion: example.com/v1, kind: NodeAgent, name: agent-b, uid: agent-b, controller: true}]
  annotations: {cluster-autoscaler.kubernetes.io/daemonset-pod: 'true'}
spec:
  containers: [{name: main, resources: {requests: {cpu: 600m}}}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [database]}]}]
  nodeName: database
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: db
  namespace: ops
  creationTimestamp: '2026-03-01T00:00:00Z'
  ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db, uid: db, controller: true}]
spec:
  containers: [{name: main, resources: {requests: {cpu: 1}}}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [database]}]}]
  nodeName: database
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: big
  namespace: ops
  creationTimestamp: '2026-03-01T00:00:00Z'
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: big, uid: big, controller: true}]
spec:
  containers: [{name: main, resources: {requests: {cpu: 3900m}}}]
status: {phase: Pending}
