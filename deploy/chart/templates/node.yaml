{{- $me := list . "node" }}
{{- $scheme := empty .Values.tls.existingSecret | ternary "http" "https" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tabyard.name" . }}-node
  labels: {{- include "tabyard.labels" $me | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.node.replicas }}
  {{- end }}
  # A new node is ready before an old one drains, so that its sessions have somewhere to resume.
  strategy:
    rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "tabyard.labels" $me | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tabyard.labels" $me | nindent 8 }}
      annotations: {{ toJson .Values.node.podAnnotations }}
    spec:
      {{- include "tabyard.pod" $me | nindent 6 }}
      containers:
        - name: node
          {{- include "tabyard.container" $me | nindent 10 }}
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: TABYARD_NODE_URL
              value: "{{ $scheme }}://{{ .Values.ipv6 | ternary "[$(POD_IP)]" "$(POD_IP)" }}:7420"
            - { name: TABYARD_SLOTS, value: {{ quote .Values.node.slots }} }
            {{- if .Values.tls.existingSecret }}
            - { name: TABYARD_TLS_CERT, value: /tls/tls.crt }
            - { name: TABYARD_TLS_KEY, value: /tls/tls.key }
            {{- end }}
          securityContext:
            {{- include "tabyard.unprivileged" . | nindent 12 }}
            seccompProfile:
              type: Localhost
              localhostProfile: {{ include "tabyard.seccompProfile" . | quote }}
            {{- with .Values.node.appArmorProfile }}
            appArmorProfile: {{ toJson . }}
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ upper $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ upper $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
          # /healthz is 503 while the database is away, and a restart would lose sessions.
          livenessProbe:
            {{- include "tabyard.answers" $me | nindent 12 }}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 4
      volumes:
        - { name: data, emptyDir: {} }
        - { name: scratch, emptyDir: { sizeLimit: {{ .Values.node.scratchSize }} } }
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
