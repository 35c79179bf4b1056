{{- if not .Values.seccomp.localhostProfile }}
{{- $me := list . "seccomp" }}
{{- $name := printf "%s-seccomp-%s" (include "tabyard.name" .) .Release.Namespace }}
{{- $namespace := .Values.seccomp.installerNamespace | default .Release.Namespace }}
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ $name }}, namespace: {{ quote $namespace }} }
data:
  seccomp.json: {{ .Files.Get "seccomp.json" | quote }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: {{ $name }}, namespace: {{ quote $namespace }} }
spec:
  updateStrategy:
    rollingUpdate: { maxUnavailable: 100% }
  selector:
    matchLabels: {{- include "tabyard.labels" $me | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tabyard.labels" $me | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      {{- include "tabyard.placement" (set (pick .Values.node "nodeSelector" "tolerations") "affinity" (pick .Values.node.affinity "nodeAffinity")) | nindent 6 }}
      containers:
        - name: install
          {{- include "tabyard.image" . | nindent 10 }}
          command: [tini, --, sh, -ec, 'cp /profile/seccomp.json "$0.new"; mv "$0.new" "$0"; exec sleep infinity']
          args: [/host/{{ include "tabyard.seccompProfile" . | base }}]
          resources:
            requests: { cpu: 1m, memory: 8Mi }
            limits: { memory: 32Mi }
          securityContext:
            {{- include "tabyard.unprivileged" . | nindent 12 }}
            runAsUser: 0
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: profile, mountPath: /profile }
            - { name: host, mountPath: /host }
      volumes:
        - { name: profile, configMap: { name: {{ $name }} } }
        - name: host
          hostPath: { path: "{{ .Values.seccomp.kubeletDir }}/seccomp/tabyard", type: DirectoryOrCreate }
{{- end }}
