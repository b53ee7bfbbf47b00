# The least that `tenure run` needs. Bind the ClusterRole to its service account
# with a ClusterRoleBinding, and the Role with a RoleBinding in the namespace
# that --leader-elect-namespace names.
#
# The two admission policies at the end take the service account to be tenure, in the
# namespace tenure-system. If yours is another, change the name in both, or nothing
# limits what it can change in a Deployment or a pod.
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
# The record that `tenure history` reads.
- apiGroups: [tenure.sh]
  resources: [tenurehistories]
  verbs: [list, create, patch, delete]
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
# Steer a pending pod to the node that was launched for it, by a toleration. Without this rule more nodes are needed.
# Grant it only with the admission policy below: by itself, it is the right to change any pod's image.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
# What decides where a pod can run, and whether it may be moved.
- apiGroups: [""]
  resources: [namespaces, persistentvolumeclaims, persistentvolumes]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [list, watch]
# Move a one-replica Deployment with no downtime, by restarting its rollout. Without this rule its pod is evicted.
# Grant it only with the admission policy below: by itself, it is the right to run anything.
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
---
# Bind this Role, in Tenure's own namespace, only if a pool has a gate with a cronJob.
# Whoever may create a Job there may run a pod as any service account of that namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenure-gate-jobs
rules:
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [get]
# A Job is created suspended, patched to start it, and deleted if it runs for too long.
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, create, patch, delete]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tenure-only-restarts
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [deployments]
      operations: [UPDATE]
  matchConditions:
  - name: is-tenure
    expression: request.userInfo.username == "system:serviceaccount:tenure-system:tenure"
  variables:
  # Each level from the Deployment down to the annotation, before and after, with the keys that may differ.
  # Every other key is compared, so a field that a later Kubernetes adds is held too.
  - name: levels
    expression: |-
      [
        [dyn(oldObject.metadata), dyn(object.metadata), dyn(["generation", "managedFields"])],
        [dyn(oldObject.spec), dyn(object.spec), dyn(["template"])],
        [dyn(oldObject.spec.template), dyn(object.spec.template), dyn(["metadata"])],
        [dyn(oldObject.spec.template.metadata), dyn(object.spec.template.metadata), dyn(["annotations"])],
        [dyn(oldObject.spec.template.metadata.?annotations.orValue({})), dyn(object.spec.template.metadata.?annotations.orValue({})), dyn(["tenure.sh/moved-from"])]
      ]
  validations:
  - expression: |-
      variables.levels.all(level,
        level[0].all(key, key in level[2] || key in level[1] && level[0][key] == level[1][key]) &&
        level[1].all(key, key in level[2] || key in level[0]))
    message: Tenure may change nothing in a Deployment but the annotation tenure.sh/moved-from of its pod template
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tenure-only-restarts
spec:
  policyName: tenure-only-restarts
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tenure-only-steers
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [UPDATE]
  matchConditions:
  - name: is-tenure
    expression: request.userInfo.username == "system:serviceaccount:tenure-system:tenure"
  variables:
  - name: levels
    expression: |-
      [
        [dyn(oldObject.metadata), dyn(object.metadata), dyn(["generation", "managedFields"])],
        [dyn(oldObject.spec), dyn(object.spec), dyn(["tolerations"])]
      ]
  - name: before
    expression: oldObject.spec.?tolerations.orValue([])
  - name: after
    expression: object.spec.?tolerations.orValue([])
  validations:
  - expression: |-
      variables.levels.all(level,
        level[0].all(key, key in level[2] || key in level[1] && level[0][key] == level[1][key]) &&
        level[1].all(key, key in level[2] || key in level[0])) &&
      variables.before.all(t, t in variables.after) &&
      variables.after.all(t, t in variables.before || t.?key.orValue("") == "tenure.sh/reserved" && t.?effect.orValue("") == "NoSchedule")
    message: Tenure may change nothing in a pod but to add a toleration for tenure.sh/reserved
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tenure-only-steers
spec:
  policyName: tenure-only-steers
  validationActions: [Deny]
