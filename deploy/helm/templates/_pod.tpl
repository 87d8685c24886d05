{{/* A pod's spec up to its one container, which the caller continues. */}}
{{- define "onceword.pod" -}}
{{- $root := first . }}
{{- $own := get $root.Values (last .) -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with pick $own "serviceAccountName" "nodeSelector" "tolerations" }}
{{ toYaml . }}
{{- end }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
volumes:
  - name: settings
    configMap:
      name: {{ include "onceword.name" (list $root (ternary "migrate" "settings" (eq (last .) "migrate"))) }}
  - name: secrets
    projected:
      defaultMode: 288 # 0440
      sources:
        {{- range $own.secrets }}
        - secret: { name: {{ quote . }} }
        {{- end }}
  {{- with $own.volumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
containers:
  - name: {{ last . }}
    {{- with $root.Values.image }}
    image: "{{ required "Set image.repository to where you pushed the image" .repository }}:{{ .tag | default $root.Chart.AppVersion }}"
    {{- end }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: { drop: [ALL] }
    resources: {{- toYaml $own.resources | nindent 6 }}
    volumeMounts:
      - { name: settings, mountPath: /etc/onceword, readOnly: true }
      - { name: secrets, mountPath: /run/onceword, readOnly: true }
      {{- with $own.volumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    env:
      - { name: ONCEWORD_CONFIG, value: /etc/onceword/onceword.toml }
      - { name: ONCEWORD_WATCH_CONFIG, value: "true" }
      {{- if eq (last .) "console" }}
      # Not in the settings file, so that turning the console on replaces no other pod.
      - { name: ONCEWORD__CONSOLE__LISTEN, value: "0.0.0.0:{{ include "onceword.publicPort" "console" }}" }
      - { name: ONCEWORD__CONSOLE__OPERATOR_LISTEN, value: "0.0.0.0:{{ include "onceword.operatorPort" "console" }}" }
      {{- end }}
      {{- range $name, $value := $root.Values.env }}
      - { name: {{ quote $name }}, value: {{ quote $value }} }
      {{- end }}
{{- end }}

{{- define "onceword.podMetadata" -}}
{{- $root := first . -}}
labels: {{- include "onceword.selector" . | nindent 2 }}
annotations:
  # The pods reload all other settings by themselves.
  checksum/settings: {{ list $root.Values.settings.telemetry (dig "console" "url" "" $root.Values.settings) (hasKey ($root.Values.settings.api | default dict) "tls_cert") | toJson | sha256sum | quote }}
  {{- with (get $root.Values (last .)).podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* The settings file. The chart owns the ports. */}}
{{- define "onceword.settings" -}}
{{- $ports := dict "api" (dict "listen" "0.0.0.0:8080") }}
{{- range list "api" "relay" "sender" }}
{{- $ports = merge $ports (dict . (dict "operator_listen" (printf "0.0.0.0:%s" (include "onceword.operatorPort" .)))) }}
{{- end -}}
{{ merge $ports .Values.settings | toToml }}
{{- end }}
