{{- range list "gateway" "node" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "tabyard.name" $ }}-{{ . }}
spec:
  maxUnavailable: {{ (get $.Values .).maxUnavailable }}
  selector:
    matchLabels: {{- include "tabyard.labels" (list $ .) | nindent 6 }}
{{- end }}
