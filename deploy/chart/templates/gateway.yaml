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
        {{- if .Values.gateway.watchPeers }}
        - name: watch
          {{- include "tabyard.image" . | nindent 10 }}
          command: [tini, --, python, -IS, /watch/watch_gateways.py]
          args: ["app.kubernetes.io/instance={{ .Release.Name }},app.kubernetes.io/name=tabyard,app.kubernetes.io/component=gateway"]
          env: [{ name: POD_NAMESPACE, value: {{ quote .Release.Namespace }} }]
          resources:
            requests: { cpu: 5m, memory: 24Mi }
            limits: { memory: 96Mi }
          securityContext: {{- include "tabyard.unprivileged" . | nindent 12 }}
          volumeMounts:
            - { name: watch, mountPath: /watch, readOnly: true }
            - { name: account, mountPath: /account, readOnly: true }
        {{- end }}
      volumes:
        {{- if .Values.gateway.watchPeers }}
        - { name: watch, configMap: { name: {{ include "tabyard.name" . }}-watch } }
        - name: account
          projected:
            sources:
              - serviceAccountToken: { path: token }
              - configMap: { name: kube-root-ca.crt }
        {{- end }}
        - { name: data, emptyDir: {} }
        - { name: scratch, emptyDir: {} }
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            items: [{ key: ca.crt, path: ca.crt }]
        {{- end }}
