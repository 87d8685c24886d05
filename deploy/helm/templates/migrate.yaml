{{- $migrate := list . "migrate" -}}
# The job reads the new release's settings, so a bad one stops an upgrade before any pod is replaced.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "onceword.metadata" $migrate | nindent 2 }}
  {{- include "onceword.beforeMigration" . | nindent 2 }}
data:
  onceword.toml: | {{- include "onceword.settings" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "onceword.metadata" $migrate | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata: {{- include "onceword.podMetadata" $migrate | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "onceword.pod" $migrate | nindent 6 }}
          command: [onceword, migrate]
