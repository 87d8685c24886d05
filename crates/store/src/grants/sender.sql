GRANT SELECT ON template_versions, suppressions, messages TO onceword_sender;
GRANT UPDATE (
    payload, revision, state, reason, due_at, setbacks, attempt_number, provider,
    attempt_started_at, lease_id, unknown_since, searched_at, ruled_out, has_failed_over, is_in_line, mailbox
) ON messages TO onceword_sender;
GRANT SELECT (id, message_id, verified_at) ON signups TO onceword_sender;
GRANT INSERT, UPDATE ON suppressions TO onceword_sender;
GRANT INSERT, SELECT (message_id, at, provider, disposition) ON message_events TO onceword_sender;
GRANT SELECT, UPDATE (due_at, published_at, callable_at), DELETE ON outbox TO onceword_sender;
GRANT SELECT, INSERT, UPDATE ON provider_paces, provider_checks TO onceword_sender;
GRANT SELECT, INSERT, UPDATE, DELETE ON provider_health TO onceword_sender;
GRANT SELECT ON __diesel_schema_migrations, upgrades TO onceword_sender;
GRANT SELECT, INSERT, DELETE ON new_events TO onceword_sender;
GRANT SELECT, INSERT, UPDATE (last_position, has_webhook, declared_at, failing_since, failure, is_gone, paused_until)
    ON event_feeds TO onceword_sender;
GRANT SELECT, INSERT, UPDATE (post_due_at, posts, is_given_up) ON events TO onceword_sender;
GRANT SELECT ON known_keys TO onceword_sender;
GRANT SELECT, UPDATE ON last_seen TO onceword_sender;

-- Release 0.1.0 uses this table.
GRANT SELECT, INSERT, UPDATE, DELETE ON provider_doubts TO onceword_sender;
