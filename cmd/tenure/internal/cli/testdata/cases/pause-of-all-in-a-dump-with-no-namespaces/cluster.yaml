apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: later
spec: {provider: sim, nodeSelector: {matchLabels: {group: later}}}
status:
  pause: {since: '2026-03-02T11:00:00Z', by: on-call, clusterWide: true}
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
