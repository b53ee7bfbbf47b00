apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  annotations: {}
  name: g
spec:
  nodeSelector:
    matchLabels:
      group: g
  policies:
    expiration:
    - settings:
        maxAge: 20d
  provider: sim
---
apiVersion: v1
kind: Node
metadata:
  annotations: {}
  creationTimestamp: '2026-01-30T12:01:00Z'
  labels:
    group: g
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: n1
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: medium
    tenure.sh/capacity-type: on-demand
    topology.kubernetes.io/zone: a
  name: n1
spec:
  providerID: sim:///a/n1
status:
  allocatable:
    cpu: '4'
    memory: 16Gi
    pods: '30'
  conditions:
  - lastTransitionTime: '2026-01-30T12:01:00Z'
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  annotations: {}
  creationTimestamp: '2026-01-30T12:02:00Z'
  labels:
    group: g
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: n2
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: medium
    tenure.sh/capacity-type: on-demand
    topology.kubernetes.io/zone: a
  name: n2
spec:
  providerID: sim:///a/n2
status:
  allocatable:
    cpu: '4'
    memory: 16Gi
    pods: '30'
  conditions:
  - lastTransitionTime: '2026-01-30T12:02:00Z'
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  annotations: {}
  creationTimestamp: '2026-01-30T12:03:00Z'
  labels:
    group: g
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: n3
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: medium
    tenure.sh/capacity-type: on-demand
    topology.kubernetes.io/zone: a
  name: n3
spec:
  providerID: sim:///a/n3
status:
  allocatable:
    cpu: '4'
    memory: 16Gi
    pods: '30'
  conditions:
  - lastTransitionTime: '2026-01-30T12:03:00Z'
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  annotations: {}
  creationTimestamp: '2026-01-30T12:04:00Z'
  labels:
    group: g
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: n4
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: medium
    tenure.sh/capacity-type: on-demand
    topology.kubernetes.io/zone: a
  name: n4
spec:
  providerID: sim:///a/n4
status:
  allocatable:
    cpu: '4'
    memory: 16Gi
    pods: '30'
  conditions:
  - lastTransitionTime: '2026-01-30T12:04:00Z'
    status: 'True'
    type: Ready
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {}
  creationTimestamp: '2026-03-02T09:00:00Z'
  labels:
    app: w
  name: p
  namespace: s
  ownerReferences:
  - apiVersion: apps/v1
    controller: true
    kind: ReplicaSet
    name: w
    uid: u
spec:
  containers:
  - image: a
    name: a
    resources:
      requests:
        cpu: '1'
        memory: 1Gi
  nodeName: n1
status:
  conditions:
  - status: 'True'
    type: Ready
  phase: Running
  startTime: '2026-03-02T09:00:00Z'
---
apiVersion: tenure.sh/v1alpha1
kind: Tenure
metadata:
  name: t-n1
spec:
  pool: g
status:
  deadline: '2026-03-02T12:30:00Z'
  mode: Forceful
  nodeName: n1
  phase: Draining
  providerID: sim:///a/n1
  reason: Expired
