rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: an outage of recovery pages, and the page ends after it
    interval: 1m
    input_series:
      - series: onceword_requests_total{environment="prod", area="signup", outcome="ok"}
        values: 0+1000x240
      - series: onceword_requests_total{environment="prod", area="signup", outcome="refused"}
        values: 0+500x240
      - series: onceword_requests_total{environment="prod", area="signup", outcome="failed"}
        values: 0x240
      - series: onceword_requests_total{environment="prod", area="recovery", outcome="ok"}
        values: 0+10x240
      - series: onceword_requests_total{environment="prod", area="recovery", outcome="failed"}
        values: 0x120 10+10x9 100x110
    alert_rule_test:
      - { alertname: OncewordBudgetBurnsFast, eval_time: 120m, exp_alerts: [] }
      - alertname: OncewordBudgetBurnsFast
        eval_time: 129m
        exp_alerts:
          - exp_labels: { environment: prod, slo: availability, area: recovery, severity: page }
            exp_annotations:
              summary: The availability budget of recovery is burning fast.
              runbook_url: docs/runbooks.md#error-budget
      - { alertname: OncewordBudgetBurnsFast, eval_time: 170m, exp_alerts: [] }

  - name: a burn rate of 10 pages, and one of 3 makes a ticket
    interval: 1m
    input_series:
      - series: onceword_requests_total{environment="prod", area="signup", outcome="ok"}
        values: 0+990x90
      - series: onceword_requests_total{environment="prod", area="signup", outcome="failed"}
        values: 0+10x90
      - series: onceword_requests_total{environment="prod", area="recovery", outcome="ok"}
        values: 0+997x90
      - series: onceword_requests_total{environment="prod", area="recovery", outcome="key_missing"}
        values: 0+3x90
    alert_rule_test:
      - alertname: OncewordBudgetBurnsFast
        eval_time: 90m
        exp_alerts:
          - exp_labels: { environment: prod, slo: availability, area: signup, severity: page }
            exp_annotations:
              summary: The availability budget of signup is burning fast.
              runbook_url: docs/runbooks.md#error-budget
      - { alertname: OncewordBudgetBurnsSlowly, eval_time: 30m, exp_alerts: [] }
      - alertname: OncewordBudgetBurnsSlowly
        eval_time: 90m
        exp_alerts:
          - exp_labels: { environment: prod, slo: availability, area: signup, severity: ticket }
            exp_annotations:
              summary: The availability budget of signup will not last.
              runbook_url: docs/runbooks.md#error-budget
          - exp_labels: { environment: prod, slo: availability, area: recovery, severity: ticket }
            exp_annotations:
              summary: The availability budget of recovery will not last.
              runbook_url: docs/runbooks.md#error-budget

  - name: after a long calm, a sharp failure pages by the one-hour window
    interval: 1m
    input_series:
      - series: onceword_requests_total{environment="prod", area="signup", outcome="ok"}
        values: 0+1000x400
      - series: onceword_requests_total{environment="prod", area="signup", outcome="failed"}
        values: 0x360 150+150x39
    alert_rule_test:
      - { alertname: OncewordBudgetBurnsFast, eval_time: 364m, exp_alerts: [] }
      - alertname: OncewordBudgetBurnsFast
        eval_time: 372m
        exp_alerts:
          - exp_labels: { environment: prod, slo: availability, area: signup, severity: page }
            exp_annotations:
              summary: The availability budget of signup is burning fast.
              runbook_url: docs/runbooks.md#error-budget

  - name: one failure on a quiet night does not page
    interval: 1m
    input_series:
      - series: onceword_requests_total{environment="prod", area="signup", outcome="ok"}
        values: 0+1x30
      - series: onceword_requests_total{environment="prod", area="signup", outcome="failed"}
        values: 0x10 1x20
    alert_rule_test:
      - { alertname: OncewordBudgetBurnsFast, eval_time: 15m, exp_alerts: [] }

  - name: late and expired mail burns the budget, and refused addresses do not
    interval: 1m
    input_series:
      - series: onceword_mail_outcomes_total{environment="prod", queue="signup", outcome="sent", within="10s"}
        values: 0+90x90
      - series: onceword_mail_outcomes_total{environment="prod", queue="signup", outcome="sent", within="2m"}
        values: 0+5x90
      - series: onceword_mail_outcomes_total{environment="prod", queue="signup", outcome="expired", within="later"}
        values: 0+5x90
      - series: onceword_mail_outcomes_total{environment="prod", queue="recovery", outcome="sent", within="30s"}
        values: 0+10x90
      - series: onceword_mail_outcomes_total{environment="prod", queue="recovery", outcome="withdrawn", within="10s"}
        values: 0+10x90
      - series: onceword_mail_outcomes_total{environment="prod", queue="recovery", outcome="undeliverable", within="later"}
        values: 0+10x90
      - series: onceword_mail_outcomes_total{environment="prod", queue="recovery", outcome="expired", within="later"}
        values: 0x90
    alert_rule_test:
      - alertname: OncewordBudgetBurnsFast
        eval_time: 90m
        exp_alerts:
          - exp_labels: { environment: prod, slo: timeliness, queue: signup, severity: page }
            exp_annotations:
              summary: The timeliness budget of signup is burning fast.
              runbook_url: docs/runbooks.md#error-budget
      - alertname: OncewordBudgetBurnsSlowly
        eval_time: 90m
        exp_alerts:
          - exp_labels: { environment: prod, slo: timeliness, queue: signup, severity: ticket }
            exp_annotations:
              summary: The timeliness budget of signup will not last.
              runbook_url: docs/runbooks.md#error-budget
