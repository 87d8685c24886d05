rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a refused reload alerts unless it is soon mended, and a certificate from 14 days before its end
    interval: 1m
    input_series:
      - series: onceword_settings_stale{environment="prod", job="api", instance="a"}
        values: 1x5 0x5 1x20
      # 14 days and ten minutes after the test's start.
      - series: onceword_certificate_expiry_timestamp_seconds{environment="prod", instance="a"}
        values: 1210200x30
    alert_rule_test:
      - { alertname: OncewordSettingsStale, eval_time: 15m, exp_alerts: [] }
      - alertname: OncewordSettingsStale
        eval_time: 25m
        exp_alerts:
          - exp_labels: { environment: prod, job: api, severity: ticket }
            exp_annotations:
              summary: A replica of api refused its new settings, or needs a restart for them.
              runbook_url: docs/runbooks.md#settings-and-certificates
      - { alertname: OncewordCertificateExpires, eval_time: 15m, exp_alerts: [] }
      - alertname: OncewordCertificateExpires
        eval_time: 25m
        exp_alerts:
          - exp_labels: { environment: prod, severity: ticket }
            exp_annotations:
              summary: The api's certificate expires within 14 days.
              runbook_url: docs/runbooks.md#settings-and-certificates
