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
        after: 30d
  provider: sim
---
apiVersion: v1
kind: Node
metadata:
  annotations: {}
  creationTimestamp: '2026-01-30T12:00:00Z'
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
  - lastTransitionTime: '2026-01-30T12:00:00Z'
    status: 'True'
    type: Ready
---
apiVersion: tenure.sh/v1alpha1
kind: Tenure
metadata:
  name: t-n1
spec:
  pool: g
status:
  nodeName: n1
  phase: Drainig
  providerID: sim:///a/n1
