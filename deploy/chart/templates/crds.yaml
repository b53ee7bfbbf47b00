{{- /* These are templates because Helm never upgrades what is in a chart's folder crds. */}}
{{- if .Values.crds.enabled }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $live := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- /* Another's CRD serves as long as it is the same. Once it differs, Helm asks for --take-ownership. */}}
{{- $serves := and $live (not (include "tenure.owns" (list $ $live))) (eq (toJson $live.spec.versions) (toJson $crd.spec.versions)) }}
{{- if not $serves }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- $_ := set $crd.metadata "labels" (include "tenure.labels" (list $ dict) | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
