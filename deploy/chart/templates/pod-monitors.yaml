{{- if .Values.podMonitor.enabled }}
{{- range list "gateway" "node" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "tabyard.name" $ }}-{{ . }}
  labels: {{ toJson $.Values.podMonitor.labels }}
spec:
  selector:
    matchLabels: {{- include "tabyard.labels" (list $ .) | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: { name: {{ quote $.Values.existingSecret }}, key: TABYARD_METRICS_TOKEN }
      {{- if and (eq . "node") $.Values.tls.existingSecret }}
      scheme: https
      tlsConfig:
        serverName: {{ include "tabyard.name" $ }}-node
        ca: { secret: { name: {{ quote $.Values.tls.existingSecret }}, key: ca.crt } }
      {{- end }}
{{- end }}
{{- end }}
