apiVersion: v1
kind: Namespace
metadata:
  name: kube-system
  annotations:
    tenure.sh/paused: until 2026-03-02T14:00:00Z
    tenure.sh/pause-requests: '[{"until":"2026-03-02T14:00:00Z","by":"on-call","reason":"failover","except":["uid-of-resumed"]}]'
---
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: later
spec: {provider: sim, nodeSelector: {matchLabels: {group: later}}}
---
apiVersion: v1
kind: Node
metadata:
  name: later-1
  creationTimestamp: '2026-02-20T12:00:00Z'
  annotations: {tenure.sh/retire: Eventual}
  labels: {group: later, kubernetes.io/hostname: later-1, topology.kubernetes.io/zone: a, node.kubernetes.io/instance-type: medium}
spec: {providerID: 'sim:///a/later-1'}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '30'}
  conditions:
  - {type: Ready, status: 'True', lastTransitionTime: '2026-02-20T12:00:00Z'}
---
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: resumed
  uid: uid-of-resumed
  annotations: {tenure.sh/paused: until 2026-03-02T12:00:00Z}
spec: {provider: sim, nodeSelector: {matchLabels: {group: resumed}}}
---
apiVersion: v1
kind: Node
metadata:
  name: resumed-1
  creationTimestamp: '2026-02-20T12:00:00Z'
  annotations: {tenure.sh/retire: Eventual}
  labels: {group: resumed, kubernetes.io/hostname: resumed-1, topology.kubernetes.io/zone: a, node.kubernetes.io/instance-type: medium}
spec: {providerID: 'sim:///a/resumed-1'}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '30'}
  conditions:
  - {type: Ready, status: 'True', lastTransitionTime: '2026-02-20T12:00:00Z'}
---
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: garbled
  annotations: {tenure.sh/paused: until noon}
spec: {provider: sim, nodeSelector: {matchLabels: {group: garbled}}}
---
apiVersion: v1
kind: Node
metadata:
  name: garbled-1
  creationTimestamp: '2026-02-20T12:00:00Z'
  annotations: {tenure.sh/retire: Eventual}
  labels: {group: garbled, kubernetes.io/hostname: garbled-1, topology.kubernetes.io/zone: a, node.kubernetes.io/instance-type: medium}
spec: {providerID: 'sim:///a/garbled-1'}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '30'}
  conditions:
  - {type: Ready, status: 'True', lastTransitionTime: '2026-02-20T12:00:00Z'}
