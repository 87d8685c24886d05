rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a standby that fails two checks alerts, and one that fails a single check does not
    interval: 1m
    input_series:
      - series: onceword_circuit_open{environment="prod", provider="spare"}
        values: 0x4 1x14 0x5
      - series: onceword_circuit_open{environment="prod", provider="main"}
        values: 0x6 1x4 0x13
    alert_rule_test:
      - { alertname: OncewordProviderDown, eval_time: 10m, exp_alerts: [] }
      - alertname: OncewordProviderDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: { environment: prod, provider: spare, severity: ticket }
            exp_annotations:
              summary: Provider spare fails its calls or its checks, and could not take mail.
              runbook_url: docs/runbooks.md#provider-outage
      - { alertname: OncewordProviderDown, eval_time: 21m, exp_alerts: [] }

  - name: bounces that came back as mail count, though no webhook reported them
    interval: 1m
    input_series:
      - series: onceword_arrivals_total{environment="prod", outcome="bounced"}
        values: 0+2x40
      - series: onceword_mail_outcomes_total{environment="prod", outcome="sent"}
        values: 0+10x40
    alert_rule_test:
      - alertname: OncewordManyBounces
        eval_time: 30m
        exp_alerts:
          - exp_labels: { environment: prod, severity: ticket }
            exp_annotations:
              summary: More than 5% of the mail bounces or is reported as spam.
              runbook_url: docs/runbooks.md#bounces
