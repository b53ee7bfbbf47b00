{{- if .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tenure.metadata" (list . .Values.serviceAccount.name dict) | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
# Only the controller's pods ask for the token.
automountServiceAccountToken: false
{{- end }}
