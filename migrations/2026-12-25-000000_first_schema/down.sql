DROP TABLE provider_paces, suppressions, refusals, message_events, outbox, messages, reset_links, signups,
    quota_counters, idempotency_keys, rollout_steps, template_versions, switches, api_keys;
DROP FUNCTION onceword_refuse_change, onceword_now;
