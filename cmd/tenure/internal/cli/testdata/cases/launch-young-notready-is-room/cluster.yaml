apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  annotations: {}
  name: g
spec:
  consolidation:
    stabilizationWindow: 0s
    when: Never
  launch: {}
  provider: sim
  providerConfig:
    instanceTypes:
    - allocatable:
        cpu: '2'
        memory: 8Gi
        pods: '30'
      name: small
      price: 0.1
      zones:
      - a
      - b
    - allocatable:
        cpu: '4'
        memory: 16Gi
        pods: '30'
      name: medium
      price: 0.19
      zones:
      - a
      - b
    - allocatable:
        cpu: '8'
        memory: 32Gi
        pods: '30'
      name: large
      price: 0.36
      zones:
      - a
      - b
---
apiVersion: v1
kind: Node
metadata:
  annotations: {}
  creationTimestamp: '2026-03-02T11:59:00Z'
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: n1
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: medium
    tenure.sh/capacity-type: on-demand
    tenure.sh/pool: g
    topology.kubernetes.io/zone: a
  name: n1
spec:
  providerID: sim:///a/n1
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  allocatable:
    cpu: '4'
    memory: 16Gi
    pods: '30'
  conditions:
  - lastTransitionTime: '2026-03-02T11:59:00Z'
    status: 'False'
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
status:
  conditions:
  - reason: Unschedulable
    status: 'False'
    type: PodScheduled
  phase: Pending
