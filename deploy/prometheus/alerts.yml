# Expects the scrape jobs onceword-api, onceword-relay and onceword-sender, or onceword-serve for `onceword serve`.
# Every threshold is a starting value. `severity` is page or ticket. Put the address of your copy of the docs before
# each runbook_url.
groups:
  - name: onceword-objectives
    rules:
      # The share of events that may be bad: one minus the objective.
      - record: onceword:slo_budget:ratio
        expr: vector(0.001)
        labels: { slo: availability }
      - record: onceword:slo_budget:ratio
        expr: vector(0.01)
        labels: { slo: timeliness }

      # Availability: requests that do not fail through our own fault.
      - record: onceword:slo_events:rate5m
        expr: sum by (environment, area) (rate(onceword_requests_total{area!="other"}[5m]))
        labels: { slo: availability }
      - record: onceword:slo_bad_events:rate5m
        expr: sum by (environment, area) (rate(onceword_requests_total{area!="other", outcome=~"failed|key_missing"}[5m]))
        labels: { slo: availability }

      # Timeliness: mail that is sent, or no longer needed, within 30 s. A refused address counts neither way.
      - record: onceword:slo_events:rate5m
        expr: sum by (environment, queue) (rate(onceword_mail_outcomes_total{outcome!="undeliverable"}[5m]))
        labels: { slo: timeliness }
      - record: onceword:slo_bad_events:rate5m
        expr: |
          sum by (environment, queue) (
            rate(onceword_mail_outcomes_total{outcome=~"expired|unresolved"}[5m])
            or rate(onceword_mail_outcomes_total{outcome=~"sent|withdrawn", within!~"10s|30s"}[5m])
          )
        labels: { slo: timeliness }

      # At a burn rate of 1, the budget lasts exactly its 30 days.
      - record: onceword:slo_burn:rate5m
        expr: |
          onceword:slo_bad_events:rate5m / onceword:slo_events:rate5m
          / on (slo) group_left onceword:slo_budget:ratio
      - record: onceword:slo_burn:rate30m
        expr: |
          sum_over_time(onceword:slo_bad_events:rate5m[30m]) / sum_over_time(onceword:slo_events:rate5m[30m])
          / on (slo) group_left onceword:slo_budget:ratio
      - record: onceword:slo_burn:rate1h
        expr: |
          sum_over_time(onceword:slo_bad_events:rate5m[1h]) / sum_over_time(onceword:slo_events:rate5m[1h])
          / on (slo) group_left onceword:slo_budget:ratio
      - record: onceword:slo_burn:rate6h
        expr: |
          sum_over_time(onceword:slo_bad_events:rate5m[6h]) / sum_over_time(onceword:slo_events:rate5m[6h])
          / on (slo) group_left onceword:slo_budget:ratio
      - record: onceword:slo_burn:rate3d
        expr: |
          sum_over_time(onceword:slo_bad_events:rate5m[3d]) / sum_over_time(onceword:slo_events:rate5m[3d])
          / on (slo) group_left onceword:slo_budget:ratio

      # 2% of the budget in an hour, or 5% in six. The last line keeps one failure on a quiet night from paging.
      - alert: OncewordBudgetBurnsFast
        expr: |
          (
            onceword:slo_burn:rate1h > 14.4 and onceword:slo_burn:rate5m > 14.4
            or onceword:slo_burn:rate6h > 6 and onceword:slo_burn:rate30m > 6
          )
          and max_over_time(onceword:slo_bad_events:rate5m[30m]) * 300 > 3
        for: 2m
        labels: { severity: page }
        annotations:
          summary: The {{ $labels.slo }} budget of {{ $labels.area }}{{ $labels.queue }} is burning fast.
          runbook_url: docs/runbooks.md#error-budget

      # 10% of the budget in three days.
      - alert: OncewordBudgetBurnsSlowly
        expr: onceword:slo_burn:rate3d > 1 and onceword:slo_burn:rate6h > 1
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: The {{ $labels.slo }} budget of {{ $labels.area }}{{ $labels.queue }} will not last.
          runbook_url: docs/runbooks.md#error-budget

  # Mail counts against its objective only when it ends, so whatever stops it needs an alert of its own.
  - name: onceword-services
    rules:
      - alert: OncewordServiceDown
        expr: |
          max by (job) (up{job=~"onceword-(api|relay|sender|serve)"}) == 0
          or (absent(up{job="onceword-api"}) or absent(up{job="onceword-relay"}) or absent(up{job="onceword-sender"}))
            unless on () up{job="onceword-serve"}
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No replica of {{ $labels.job }} is running.
          runbook_url: docs/runbooks.md#service-down

      - alert: OncewordDatabaseUnreachable
        expr: |
          max by (environment) (onceword_database_up) == 0
          unless max by (environment) (onceword_database_read_only) == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No relay can read the database.
          runbook_url: docs/runbooks.md#database-unreachable

      - alert: OncewordDatabaseReadOnly
        expr: |
          max by (environment) (onceword_database_up) == 0
          and max by (environment) (onceword_database_read_only) == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: The database answers, but takes no writes.
          runbook_url: docs/runbooks.md#database-read-only

      # The services recover by themselves, but requests fail and mail is late each time.
      - alert: OncewordDatabaseGoesSilent
        expr: sum by (environment, job) (increase(onceword_database_silent_connections_total[15m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: Database connections of {{ $labels.job }} went silent, and were given up.
          runbook_url: docs/runbooks.md#silent-connections

      - alert: OncewordBrokerAlarm
        expr: max by (environment) (onceword_broker_alarm) == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: RabbitMQ is short of memory or disk, and blocks the relay.
          runbook_url: docs/runbooks.md#broker-alarm

      - alert: OncewordBrokerTakesNoMail
        expr: |
          max by (environment, queue) (onceword_broker_up) == 0
          unless on (environment) max by (environment) (onceword_broker_alarm) == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No relay can publish to the {{ $labels.queue }} queue.
          runbook_url: docs/runbooks.md#broker-takes-no-mail

      - alert: OncewordQueueStuck
        expr: max by (environment, queue) (onceword_longest_due_seconds) > 30
        for: 1m
        labels: { severity: page }
        annotations:
          summary: Mail in the {{ $labels.queue }} queue is due, and nothing takes it.
          runbook_url: docs/runbooks.md#stuck-queue

      - alert: OncewordReplicasDisagree
        expr: |
          sum by (environment, job) (
            rate(onceword_holds_total{reason=~"key_missing|payload_unreadable|render_failed|application_unknown"}[2m])
            or rate(onceword_requests_total{outcome="key_missing"}[2m])
          ) > 0
        for: 3m
        labels: { severity: page }
        annotations:
          summary: A replica of {{ $labels.job }} cannot open or render what another has stored.
          runbook_url: docs/runbooks.md#replicas-disagree

      - alert: OncewordSettingsStale
        expr: max by (environment, job) (onceword_settings_stale) > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: A replica of {{ $labels.job }} refused its new settings, or needs a restart for them.
          runbook_url: docs/runbooks.md#settings-and-certificates

      - alert: OncewordCertificateExpires
        expr: min by (environment) (onceword_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: The api's certificate expires within 14 days.
          runbook_url: docs/runbooks.md#settings-and-certificates

      - alert: OncewordDeadLetters
        expr: sum by (environment) (increase(onceword_dead_letters_total[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: A sender could not read a delivery from the broker.
          runbook_url: docs/runbooks.md#dead-letters

  - name: onceword-providers
    rules:
      - alert: OncewordProviderRefusesAccount
        expr: |
          sum by (environment, provider, reason) (increase(onceword_provider_submits_total{outcome="account_refused"}[5m])) > 0
          and on (environment, provider) onceword_circuit_open == 1
        labels: { severity: page }
        annotations:
          summary: Provider {{ $labels.provider }} refuses our mail with {{ $labels.reason }}.
          runbook_url: docs/runbooks.md#provider-refuses-the-account

      - alert: OncewordSenderDomainRefused
        expr: |
          max by (environment, provider, sender_domain) (onceword_sender_domain_refused) == 1
          and on (environment, provider) increase(onceword_provider_submits_total{reason="sender_not_verified"}[5m]) > 0
        labels: { severity: page }
        annotations:
          summary: Provider {{ $labels.provider }} refuses mail from {{ $labels.sender_domain }}.
          runbook_url: docs/runbooks.md#provider-refuses-the-account

      # Refusals that blame the recipient count only when there is little else.
      - alert: OncewordProviderRefusesMail
        expr: |
          (
            sum by (environment, provider, reason) (
              increase(onceword_provider_submits_total{reason=~"invalid_message|message_too_large"}[5m])
            )
            or sum by (environment, provider, reason) (increase(onceword_provider_submits_total{outcome="rejected"}[5m])) > 10
          )
          > on (environment, provider) group_left
          sum by (environment, provider) (increase(onceword_provider_submits_total{outcome="accepted"}[5m]))
        labels: { severity: page }
        annotations:
          summary: Provider {{ $labels.provider }} refuses more mail than it takes, with {{ $labels.reason }}.
          runbook_url: docs/runbooks.md#provider-refuses-mail

      # Each further mail that is tried there may be lost, so this does not wait.
      - alert: OncewordProviderLosesMail
        expr: |
          max by (environment, provider) (onceword_circuit_open * onceword_provider_doubted) == 1
          and on (environment) sum by (environment) (increase(onceword_mail_outcomes_total{outcome="unresolved"}[5m])) > 0
        labels: { severity: page }
        annotations:
          summary: Provider {{ $labels.provider }} takes mail and does not answer, so that mail may be lost.
          runbook_url: docs/runbooks.md#provider-outage

      - alert: OncewordProviderDoubted
        expr: max by (environment, provider) (onceword_provider_doubted) == 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Provider {{ $labels.provider }} left an outcome unknown, and has not been seen to work since.
          runbook_url: docs/runbooks.md#provider-outage

      # Whatever the cause. One or two mails that only wait for a provider's search or webhook do not page.
      - alert: OncewordMailHeld
        expr: |
          max by (environment, queue, reason) (
            onceword_messages_held{reason!~"not_found|awaiting_webhook"} > 0 or onceword_messages_held > 2
          )
          and on (environment, queue) onceword_oldest_waiting_age_seconds > 30
        for: 1m
        labels: { severity: page }
        annotations:
          summary: Mail in the {{ $labels.queue }} queue is held back by {{ $labels.reason }}.
          runbook_url: docs/runbooks.md#held-mail

      - alert: OncewordMailUnsettled
        expr: max by (environment, queue) (onceword_messages_held{state="unknown"}) > 0
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: It is not yet known whether some {{ $labels.queue }} mail was sent.
          runbook_url: docs/runbooks.md#unresolved-mail

      - alert: OncewordMailExpired
        expr: sum by (environment, queue) (increase(onceword_mail_outcomes_total{outcome="expired"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: Some {{ $labels.queue }} mail expired before it could be sent.
          runbook_url: docs/runbooks.md#held-mail

      - alert: OncewordMailRefused
        expr: |
          sum by (environment, provider, reason) (
            increase(onceword_provider_submits_total{reason=~"invalid_message|message_too_large"}[1h])
          ) > 0
        labels: { severity: ticket }
        annotations:
          summary: Provider {{ $labels.provider }} refused a mail with {{ $labels.reason }}.
          runbook_url: docs/runbooks.md#provider-refuses-mail

      # With no mail waiting, nobody is harmed yet, and OncewordProviderDown tells of it.
      - alert: OncewordProviderOutage
        expr: |
          min by (environment) (max by (environment, provider) (onceword_circuit_open)) == 1
          unless max by (environment) (onceword_messages_waiting) == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No provider takes mail. People who asked for a new code hold none that works.
          runbook_url: docs/runbooks.md#provider-outage

      # An idle provider is checked every five minutes, so this takes two failed checks.
      - alert: OncewordProviderDown
        expr: max by (environment, provider) (onceword_circuit_open or onceword_sender_domain_refused) == 1
        for: 6m
        labels: { severity: ticket }
        annotations:
          summary: Provider {{ $labels.provider }} fails its calls or its checks, and could not take mail.
          runbook_url: docs/runbooks.md#provider-outage

      # The relay judges this, from each mail's first five minutes.
      - alert: OncewordMailNotArriving
        expr: max by (environment, provider, mailbox, measure) (onceword_arrival_trouble) == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: Far less mail to {{ $labels.mailbox }} mailboxes through {{ $labels.provider }} is {{ $labels.measure }} than usual.
          runbook_url: docs/runbooks.md#mail-is-not-arriving

      - alert: OncewordProviderFailing
        expr: |
          sum by (environment, provider) (rate(onceword_provider_submits_total{outcome=~"not_taken|unknown"}[10m]))
          / sum by (environment, provider) (rate(onceword_provider_submits_total[10m])) > 0.2
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: More than a fifth of the calls to provider {{ $labels.provider }} fail.
          runbook_url: docs/runbooks.md#provider-outage

      - alert: OncewordUnresolvedMail
        expr: sum by (environment, queue) (increase(onceword_mail_outcomes_total{outcome="unresolved"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: It was never learnt whether some {{ $labels.queue }} mail was sent.
          runbook_url: docs/runbooks.md#unresolved-mail

      - alert: OncewordManyBounces
        expr: |
          (
            sum by (environment) (increase(onceword_provider_feedback_total{state=~"bounced|complained"}[1h])) > 10
            or sum by (environment) (increase(onceword_arrivals_total{outcome="bounced"}[1h])) > 10
          )
          / sum by (environment) (increase(onceword_mail_outcomes_total{outcome="sent"}[1h])) > 0.05
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: More than 5% of the mail bounces or is reported as spam.
          runbook_url: docs/runbooks.md#bounces

  # Mail does not wait for a receiver, and posts are retried for a day, so neither of these pages.
  - name: onceword-events
    rules:
      - alert: OncewordEventWebhookDelayed
        expr: max by (environment, app) (onceword_event_webhook_delay_seconds) > 300
        for: 1m
        labels: { severity: ticket }
        annotations:
          summary: The event webhook of {{ $labels.app }} is failing, or is over five minutes behind.
          runbook_url: docs/runbooks.md#event-webhook

      - alert: OncewordEventsGivenUp
        expr: sum by (environment, app) (increase(onceword_event_posts_total{outcome="given_up"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: Some events of {{ $labels.app }} did not reach its webhook within a day.
          runbook_url: docs/runbooks.md#event-webhook

  - name: onceword-people
    rules:
      # A stranger can cause some of these with another site's token, so they must outnumber the checks that pass.
      - alert: OncewordChallengeUnavailable
        expr: |
          sum by (environment, app) (increase(onceword_challenges_total{outcome="unavailable"}[30m])) > 2
          and sum by (environment, app) (increase(onceword_challenges_total{outcome="unavailable"}[5m]))
            > sum by (environment, app) (increase(onceword_challenges_total{outcome="passed"}[5m]))
        for: 2m
        labels: { severity: page }
        annotations:
          summary: The challenge of {{ $labels.app }} cannot be checked, so its anonymous signups fail.
          runbook_url: docs/runbooks.md#challenge-unavailable

      - alert: OncewordTooMany429s
        expr: |
          (sum by (environment) (increase(onceword_requests_total{outcome="limited"}[15m])) > 20)
          / sum by (environment) (increase(onceword_messages_queued_total[15m])) > 0.25
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: More than one request gets a 429 for every four mails.
          runbook_url: docs/runbooks.md#too-many-429s

      # People ask for another code before they write to support.
      - alert: OncewordManyResends
        expr: |
          (sum by (environment) (increase(onceword_resend_queued_total[30m])) > 10)
          / sum by (environment) (increase(onceword_signups_started_total[30m])) > 0.3
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: There are more than three resends for every ten signups.
          runbook_url: docs/runbooks.md#support-tickets-rise

      # Silent until your help desk exports this counter.
      - alert: OncewordSupportTicketsRise
        expr: |
          sum(increase(support_tickets_total{topic="account_mail"}[1h])) > 5
          and sum(rate(support_tickets_total{topic="account_mail"}[1h]))
            > 3 * sum(rate(support_tickets_total{topic="account_mail"}[1d] offset 1h))
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Tickets about missing mail come three times as fast as in the last day.
          runbook_url: docs/runbooks.md#support-tickets-rise
