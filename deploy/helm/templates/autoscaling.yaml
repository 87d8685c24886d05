{{- range $name := list "api" "relay" }}
{{- $service := list $ $name }}
{{- $scaling := (get $.Values $name).autoscaling }}
{{- if $scaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "onceword.metadata" $service | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "onceword.name" $service }} }
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ $scaling.cpuPercent }} }
{{- end }}
{{- end }}
{{- $sender := list . "sender" }}
{{- $scaling := .Values.sender.autoscaling }}
{{- if $scaling.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "onceword.metadata" $sender | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ include "onceword.name" $sender }} }
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "Set sender.autoscaling.prometheusUrl" $scaling.prometheusUrl | quote }}
        # Every relay reports the whole backlog.
        query: sum(max by (queue) (onceword_messages_due{namespace="{{ .Release.Namespace }}"}))
        threshold: {{ int $scaling.messagesPerReplica | quote }}
        # No measurement is not an empty queue.
        ignoreNullValues: "false"
{{- end }}
