{{- with .Values.autoscaling }}
{{- if .enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "tabyard.name" $ }}-node
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "tabyard.name" $ }}-node }
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  behavior: {{ toJson .behavior }}
  metrics:
    - type: Pods
      pods:
        metric: { name: tabyard_slots_used }
        # In thousandths of a slot. Every node's tabyard_slots is node.slots.
        target: { type: AverageValue, averageValue: {{ mul $.Values.node.slots .targetSlotPercent 10 }}m }
{{- end }}
{{- end }}
