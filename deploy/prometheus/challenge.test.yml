rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a challenge that cannot be checked pages until it can, and a few errors do not
    interval: 1m
    input_series:
      - series: onceword_challenges_total{environment="prod", app="shop", outcome="unavailable"}
        values: 0x5 2+2x9 20x15
      - series: onceword_challenges_total{environment="prod", app="shop", outcome="passed"}
        values: 0+2x5 10x9 12+2x15
      - series: onceword_challenges_total{environment="prod", app="busy", outcome="unavailable"}
        values: 0+1x30
      - series: onceword_challenges_total{environment="prod", app="busy", outcome="passed"}
        values: 0+20x30
      - series: onceword_challenges_total{environment="prod", app="quiet", outcome="unavailable"}
        values: 0x8 1x22
      - series: onceword_challenges_total{environment="prod", app="quiet", outcome="passed"}
        values: 0x30
    alert_rule_test:
      - { alertname: OncewordChallengeUnavailable, eval_time: 5m, exp_alerts: [] }
      - alertname: OncewordChallengeUnavailable
        eval_time: 12m
        exp_alerts:
          - exp_labels: { environment: prod, app: shop, severity: page }
            exp_annotations:
              summary: The challenge of shop cannot be checked, so its anonymous signups fail.
              runbook_url: docs/runbooks.md#challenge-unavailable
      - { alertname: OncewordChallengeUnavailable, eval_time: 21m, exp_alerts: [] }
