{{- if .Values.gateway.watchPeers }}
{{- $name := printf "%s-watch" (include "tabyard.name" .) }}
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ $name }} }
data:
  watch_gateways.py: {{ .Files.Get "watch_gateways.py" | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: {{ $name }} }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [list] }
  - { apiGroups: [""], resources: [pods/status], verbs: [patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: {{ $name }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects: [{ kind: ServiceAccount, name: {{ include "tabyard.name" . }}, namespace: {{ quote .Release.Namespace }} }]
{{- end }}
