{{- define "tabyard.name" -}}
{{ contains "tabyard" .Release.Name | ternary .Release.Name (printf "%s-tabyard" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "tabyard.labels" -}}
app.kubernetes.io/name: tabyard
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tabyard.image" -}}
image: "{{ required "Set image.repository to where you pushed the image." .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Named for its contents, so that no pod starts under another version's profile. */}}
{{- define "tabyard.seccompProfile" -}}
{{ .Values.seccomp.localhostProfile | default (printf "tabyard/%s.json" (.Files.Get "seccomp.json" | sha256sum | trunc 12)) }}
{{- end }}

{{- define "tabyard.unprivileged" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
{{- end }}

{{- define "tabyard.placement" -}}
nodeSelector: {{ toJson .nodeSelector }}
tolerations: {{ toJson .tolerations }}
affinity: {{ toJson .affinity }}
{{- end }}

{{/* What the pods of both roles share. Takes the root and a role. */}}
{{- define "tabyard.pod" -}}
{{- $root := first . }}
{{- $own := get $root.Values (last .) -}}
serviceAccountName: {{ include "tabyard.name" $root }}
automountServiceAccountToken: false
# A Service named tabyard would set TABYARD_PORT to a URL.
enableServiceLinks: false
imagePullSecrets: {{ toJson $root.Values.image.pullSecrets }}
terminationGracePeriodSeconds: {{ $own.terminationGracePeriodSeconds }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
{{ include "tabyard.placement" $own }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels: {{- include "tabyard.labels" . | nindent 8 }}
{{- end }}

{{/* What the containers of both roles share. It ends in the list of variables. */}}
{{- define "tabyard.container" -}}
{{- $root := first . }}
{{- $values := $root.Values -}}
{{ include "tabyard.image" $root }}
args: [serve, --role, {{ last . }}]
ports: [{ name: http, containerPort: 7420 }]
resources: {{ toJson (get $values (last .)).resources }}
volumeMounts:
  - { name: data, mountPath: /data }
  - { name: scratch, mountPath: /tmp }
  {{- if $values.tls.existingSecret }}
  - { name: tls, mountPath: /tls, readOnly: true }
  {{- end }}
envFrom:
  - secretRef:
      name: {{ required "Set existingSecret to the Secret that holds the keys and the database's URL." $values.existingSecret | quote }}
env:
  - { name: TABYARD_HOST, value: {{ $values.ipv6 | ternary "::" "0.0.0.0" | quote }} }
  - { name: TABYARD_BLOB_URL, value: {{ required "Set blobUrl to s3://BUCKET/PREFIX." $values.blobUrl | quote }} }
  {{- if $values.tls.existingSecret }}
  - { name: TABYARD_CLUSTER_CA, value: /tls/ca.crt }
  {{- end }}
  {{- range $name, $value := $values.env }}
  {{- /* As JSON, since Helm would print a large number with an exponent. */}}
  - { name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }} }
  {{- end }}
{{- end }}

{{/* A probe that any answer passes, which httpGet cannot be. Takes the root and a role. */}}
{{- define "tabyard.answers" -}}
{{- $values := (first .).Values }}
{{- $host := $values.ipv6 | ternary "::1" "127.0.0.1" | quote -}}
exec:
  command:
    - python
    - -ISc
    - |
      import http.client, ssl
      {{- if and $values.tls.existingSecret (eq (last .) "node") }}
      server = http.client.HTTPSConnection({{ $host }}, 7420, context=ssl._create_unverified_context())
      {{- else }}
      server = http.client.HTTPConnection({{ $host }}, 7420)
      {{- end }}
      server.request("HEAD", "/healthz")
      server.getresponse()
{{- end }}
