GRANT SELECT ON api_keys, app_switches, template_versions, rollout_steps, arrival_troubles TO onceword_api;
GRANT SELECT, INSERT ON messages, message_events, refusals TO onceword_api;
GRANT SELECT, INSERT, UPDATE ON signups, suppressions TO onceword_api;
GRANT SELECT, INSERT, UPDATE, DELETE ON idempotency_keys, quota_counters, reset_links, outbox TO onceword_api;
GRANT UPDATE (
    payload, withdrawn, revision, state, reason, due_at, setbacks, attempt_number, provider,
    attempt_started_at, lease_id, unknown_since, searched_at, ruled_out, has_failed_over, is_in_line, used_at
) ON messages TO onceword_api;
GRANT SELECT ON __diesel_schema_migrations, upgrades TO onceword_api;
GRANT SELECT, INSERT, DELETE ON new_events TO onceword_api;
GRANT SELECT, INSERT, UPDATE (last_position) ON event_feeds TO onceword_api;
GRANT SELECT, INSERT ON events TO onceword_api;
GRANT SELECT, INSERT, UPDATE ON tagged_addresses TO onceword_api;
GRANT SELECT, INSERT ON known_keys TO onceword_api;

-- The api cleans up after a restore.
GRANT SELECT, INSERT, UPDATE ON last_seen TO onceword_api;
GRANT INSERT ON unchecked_restores TO onceword_api;
GRANT UPDATE (epoch) ON event_feeds TO onceword_api;
GRANT DELETE ON console_sessions TO onceword_api;

-- Release 0.1.0 reads these.
GRANT SELECT ON switches, provider_doubts TO onceword_api;
