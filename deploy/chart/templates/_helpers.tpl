{{- define "tenure.selector" -}}
app.kubernetes.io/name: tenure
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root and an object's own labels. Those of the selector cannot be overridden. */}}
{{- define "tenure.labels" -}}
{{- $root := first . }}
{{- $chart := dict
  "app.kubernetes.io/managed-by" $root.Release.Service
  "app.kubernetes.io/version" ($root.Chart.AppVersion | replace "+" "_")
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") }}
{{- merge (include "tenure.selector" $root | fromYaml) (last . | default dict) ($root.Values.commonLabels | default dict) $chart | toYaml }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes the root, its name and its own labels. */}}
{{- define "tenure.metadata" -}}
name: {{ index . 1 | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "tenure.labels" (list (first .) (index . 2)) | nindent 2 }}
{{- end }}

{{- define "tenure.image" -}}
{{- $image := .Values.image }}
{{- required "image.repository is missing: no image is published, so build one with `make image`, push it, and give its repository" $image.repository -}}
:{{ $image.tag | default .Chart.AppVersion | replace "+" "_" }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "tenure.env" -}}
- name: NODE_NAME
  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
{{- if dig "limits" "memory" "" (.Values.resources | default dict) }}
- name: GOMEMLIMIT
  valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
{{- end }}
{{- with .Values.aws.region }}
- {name: AWS_REGION, value: {{ quote . }}}
{{- end }}
{{- if .Values.registrySecret }}
- {name: DOCKER_CONFIG, value: /etc/tenure-registry}
{{- end }}
{{- end }}

{{/* A ConfigMap's key cannot hold a slash, and no allowed path holds two dots in a row. */}}
{{- define "tenure.fileKey" -}}
{{ replace "/" ".." . }}
{{- end }}

{{/* The fields of a dict, less those that are empty. */}}
{{- define "tenure.fields" -}}
{{- range $name, $value := . }}
{{- if $value }}
{{ dict $name $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the root and an object from lookup, and is not empty if this release made it. */}}
{{- define "tenure.owns" -}}
{{- $release := (first .).Release }}
{{- $annotations := (last .).metadata.annotations | default dict }}
{{- if and (eq (get $annotations "meta.helm.sh/release-name") $release.Name) (eq (get $annotations "meta.helm.sh/release-namespace") $release.Namespace) }}true{{ end }}
{{- end }}

{{/*
Is not empty if the chart can grant a right that needs an admission policy to limit it.
`helm template` knows of no kind, not even Deployment, and then prints both.
*/}}
{{- define "tenure.canLimit" -}}
{{- $served := .Capabilities.APIVersions }}
{{- $policies := or ($served.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") (not ($served.Has "apps/v1/Deployment")) }}
{{- if and .Values.rbac.create $policies }}true{{ end }}
{{- end }}

{{/* Takes the root and a Node from lookup, and is not empty if nodeSelector and tolerations allow it. */}}
{{- define "tenure.mayRunOn" -}}
{{- $values := (first .).Values }}
{{- $node := last . }}
{{- $allowed := true }}
{{- range $key, $value := $values.nodeSelector }}
{{- $allowed = and $allowed (eq (dig "metadata" "labels" $key "" $node) $value) }}
{{- end }}
{{- range $taint := dig "spec" "taints" list $node }}
{{- $tolerated := eq $taint.effect "PreferNoSchedule" }}
{{- range $values.tolerations }}
{{- $matches := or (eq (.operator | default "") "Exists") (eq (.value | default "") ($taint.value | default "")) }}
{{- $tolerated = or $tolerated (and $matches (eq (.key | default $taint.key) $taint.key) (eq (.effect | default $taint.effect) $taint.effect)) }}
{{- end }}
{{- $allowed = and $allowed $tolerated }}
{{- end }}
{{- if $allowed }}true{{ end }}
{{- end }}
