{{- /*
The name is fixed so that Helm refuses a second release in the cluster. That one would hold a lease
of its own, and two controllers would act on the same nodes.
*/}}
{{- if .Values.rbac.create }}
{{- range .Files.Get "files/rbac.yaml" | splitList "\n---\n" }}
{{- $role := fromYaml . }}
{{- $forGates := eq $role.metadata.name "tenure-gate-jobs" }}
{{- if and $forGates (not $.Values.rbac.gateJobs) }}
{{- continue }}
{{- end }}
{{- $name := ternary $role.metadata.name "tenure-controller" $forGates }}
{{- if hasSuffix "Role" $role.kind }}
{{- $metadata := include "tenure.metadata" (list $ $name dict) | fromYaml }}
{{- if eq $role.kind "ClusterRole" }}
{{- $_ := unset $metadata "namespace" }}
{{- end }}
---
apiVersion: {{ $role.apiVersion }}
kind: {{ $role.kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- range $role.rules }}
  {{- $karpenter := or $.Values.rbac.karpenter (not (has "karpenter.sh" .apiGroups)) }}
  {{- $restarts := or (and $.Values.rbac.restartDeployments (include "tenure.canLimit" $)) (not (has "deployments" .resources)) }}
  {{- $steering := or (and $.Values.rbac.steerPods (include "tenure.canLimit" $)) (not (and (has "pods" .resources) (has "patch" .verbs))) }}
  {{- if and $karpenter $restarts $steering }}
  {{- list . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
---
apiVersion: {{ $role.apiVersion }}
kind: {{ $role.kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role.kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $.Values.serviceAccount.name }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
{{- end }}
