# Headless, since each replica is scraped by itself. Its name becomes the label job.
apiVersion: v1
kind: Service
metadata:
  {{- include "tenure.metadata" (list . "tenure" dict) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "tenure.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.ports.metrics }}, targetPort: metrics, protocol: TCP}
