# The least that `tenure run` needs. Bind the ClusterRole to its service account
# with a ClusterRoleBinding, and the Role with a RoleBinding in the namespace
# that --leader-elect-namespace names.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenure
rules:
- apiGroups: [tenure.sh]
  resources: [tenurepools]
  verbs: [list, watch]
- apiGroups: [tenure.sh]
  resources: [tenurepools/status]
  verbs: [patch]
- apiGroups: [tenure.sh]
  resources: [tenures]
  verbs: [get, list, watch, create, update, delete]
# Taint, cordon and label a node; delete it once its instance is gone.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch, delete]
# A pod is deleted only under a deadline, as a daemon, or once its instance is gone.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# What decides where a pod can run, and whether it may be moved.
- apiGroups: [""]
  resources: [namespaces, persistentvolumeclaims, persistentvolumes]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list, watch]
# Move a one-replica Deployment with no downtime, by restarting its rollout. Without this rule its pod is evicted.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch, patch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csinodes, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# Only the karpenter provider uses these two.
- apiGroups: [karpenter.sh]
  resources: [nodeclaims]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [karpenter.sh]
  resources: [nodepools]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenure-leader-election
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [tenure]
  verbs: [get, update]
