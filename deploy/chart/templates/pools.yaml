{{- range $name, $pool := .Values.pools }}
{{- $annotations := dict "helm.sh/resource-policy" "keep" }}
{{- /*
Helm refuses a kind that the cluster does not know yet. So a first install makes the pools in a hook,
marked as this release's, and the next upgrade adopts them. The delete policy displaces the default
one, which would delete a pool that exists.
*/}}
{{- if and $.Values.crds.enabled (not ($.Capabilities.APIVersions.Has "tenure.sh/v1alpha1")) }}
{{- $annotations = merge $annotations (dict
  "helm.sh/hook" "post-install,post-upgrade"
  "helm.sh/hook-delete-policy" "hook-failed"
  "meta.helm.sh/release-name" $.Release.Name
  "meta.helm.sh/release-namespace" $.Release.Namespace) }}
{{- end }}
---
apiVersion: tenure.sh/v1alpha1
kind: TenurePool
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "tenure.labels" (list $ $pool.labels) | nindent 4 }}
  annotations:
    {{- merge $annotations ($pool.annotations | default dict) | toYaml | nindent 4 }}
{{- /* As JSON, user data keeps its last line feeds. */}}
spec:
  {{- toPrettyJson $pool.spec | nindent 2 }}
{{- end }}
