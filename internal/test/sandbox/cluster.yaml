# What every sandbox has, besides Tenure's CRDs and roles.
apiVersion: v1
kind: Namespace
metadata: {name: tenure-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tenure}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenure}
subjects: [{kind: ServiceAccount, name: tenure, namespace: tenure-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tenure-sim, namespace: kube-public}
rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [tenure-sim], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenure-sim, namespace: kube-public}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenure-sim}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.sandbox.tenure.sh}
spec: {attachRequired: true}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: disk.sandbox.tenure.sh
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.sandbox.tenure.sh}
spec:
  selectors: [{cel: {expression: 'device.driver == "gpu.sandbox.tenure.sh"'}}]
