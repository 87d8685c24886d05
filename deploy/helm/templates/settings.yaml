apiVersion: v1
kind: ConfigMap
metadata: {{- include "onceword.metadata" (list . "settings") | nindent 2 }}
data:
  onceword.toml: | {{- include "onceword.settings" . | nindent 4 }}
