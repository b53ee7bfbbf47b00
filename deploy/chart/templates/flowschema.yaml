{{- /*
Only kube-system's service accounts get the API server's priority for leader election by default.
Without it, the lease queues behind Tenure's own evictions, and a busy leader loses it.
*/}}
{{- if .Values.rbac.create }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- omit (include "tenure.metadata" (list . "tenure-leader-election" dict) | fromYaml) "namespace" | toYaml | nindent 2 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ quote .Values.serviceAccount.name }}
            namespace: {{ quote .Release.Namespace }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ quote .Release.Namespace }}]
{{- end }}
