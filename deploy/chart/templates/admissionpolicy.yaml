{{- /* The policy of files/rbac.yaml and its binding, for this release's service account. */}}
{{- if include "tenure.restarts" . }}
{{- $name := "tenure-controller" }}
{{- $user := printf "system:serviceaccount:%s:%s" .Release.Namespace .Values.serviceAccount.name }}
{{- range .Files.Get "files/rbac.yaml" | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- if hasPrefix "ValidatingAdmissionPolicy" $object.kind }}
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
