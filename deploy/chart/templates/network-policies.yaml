{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tabyard.name" $ }}-gateway
spec:
  podSelector:
    matchLabels: {{- include "tabyard.labels" (list $ "gateway") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 7420 }]
      {{- if .clients }}
      from: {{ concat .clients .monitoring | toJson }}
    - ports: [{ port: 7420 }]
      from:
        - podSelector:
            matchLabels: {{- include "tabyard.labels" (list $ "gateway") | nindent 14 }}
      {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tabyard.name" $ }}-node
spec:
  podSelector:
    matchLabels: {{- include "tabyard.labels" (list $ "node") | nindent 6 }}
  policyTypes: [Ingress{{ if .privateEgress }}, Egress{{ end }}]
  ingress:
    - ports: [{ port: 7420 }]
      from:
        - podSelector:
            matchLabels: {{- include "tabyard.labels" (list $ "gateway") | nindent 14 }}
        {{- range .monitoring }}
        - {{ toJson . }}
        {{- end }}
  {{- with .privateEgress }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: { cidr: "2000::/3" }
    {{- range . }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
