{{- $me := list . "gateway" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tabyard.name" . }}-gateway
  labels: {{- include "tabyard.labels" $me | nindent 4 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  strategy:
    rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "tabyard.labels" $me | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tabyard.labels" $me | nindent 8 }}
      annotations: {{ toJson .Values.gateway.podAnnotations }}
    spec:
      {{- include "tabyard.pod" $me | nindent 6 }}
      containers:
        - name: gateway
          {{- include "tabyard.container" $me | nindent 10 }}
          securityContext: {{- include "tabyard.unprivileged" . | nindent 12 }}
          # /healthz is 503 with no node. Every gateway would leave the Service, and nobody would hear why.
          startupProbe:
            {{- include "tabyard.answers" $me | nindent 12 }}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            {{- include "tabyard.answers" $me | nindent 12 }}
            timeoutSeconds: 5
          livenessProbe:
            {{- include "tabyard.answers" $me | nindent 12 }}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 4
          # Requests keep coming until every proxy has heard that this pod is leaving.
          lifecycle:
            preStop: { sleep: { seconds: 5 } }
      volumes:
        - { name: data, emptyDir: {} }
        - { name: scratch, emptyDir: {} }
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            items: [{ key: ca.crt, path: ca.crt }]
        {{- end }}
