# Apply this beside rbac.yaml, unless Tenure runs in kube-system. Only that namespace's service accounts get the
# API server's priority for leader election by default. Without it the lease queues behind Tenure's own
# evictions, and a busy leader loses it.
#
# It takes the service account to be tenure, and both that and the lease to be in the namespace tenure-system.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: tenure-leader-election
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount: {name: tenure, namespace: tenure-system}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      verbs: [get, create, update]
      namespaces: [tenure-system]
