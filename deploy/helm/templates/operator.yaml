{{- $operator := list . "operator" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "onceword.metadata" $operator | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels: {{- include "onceword.selector" $operator | nindent 6 }}
  template:
    metadata: {{- include "onceword.podMetadata" $operator | nindent 6 }}
    spec:
      # As process 1, sleep ignores SIGTERM.
      terminationGracePeriodSeconds: 1
      {{- include "onceword.pod" $operator | nindent 6 }}
          command: [sleep, infinity]
