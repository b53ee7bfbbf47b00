{{- /* The policies of files/rbac.yaml and their bindings, for this release's service account. */}}
{{- if include "tenure.canLimit" . }}
{{- $names := dict }}
{{- if .Values.rbac.restartDeployments }}{{ $_ := set $names "tenure-only-restarts" "tenure-controller" }}{{ end }}
{{- if .Values.rbac.steerPods }}{{ $_ := set $names "tenure-only-steers" "tenure-controller-pods" }}{{ end }}
{{- $user := printf "system:serviceaccount:%s:%s" .Release.Namespace .Values.serviceAccount.name }}
{{- range .Files.Get "files/rbac.yaml" | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $name := get $names $object.metadata.name }}
{{- if $name }}
{{- $_ := set $object "metadata" (omit (include "tenure.metadata" (list $ $name dict) | fromYaml) "namespace") }}
{{- if eq $object.kind "ValidatingAdmissionPolicy" }}
{{- $_ := set (first $object.spec.matchConditions) "expression" (printf "request.userInfo.username == %q" $user) }}
{{- else }}
{{- $_ := set $object.spec "policyName" $name }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
