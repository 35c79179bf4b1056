apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "tabyard.name" . }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
