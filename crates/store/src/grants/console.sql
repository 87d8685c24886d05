GRANT SELECT ON
    message_events, outbox, refusals, app_switches, provider_health, event_feeds, events, console_keys,
    provider_checks, arrival_troubles, known_keys, __diesel_schema_migrations, upgrades
TO onceword_console;

-- Every column but the sealed ones and the digests. A grant of the whole table would outweigh these.
REVOKE ALL ON messages, signups FROM onceword_console;
GRANT SELECT (
    id, kind, signup_id, command_id, code_label, schema_version, policy_version, template_version, sender_domain,
    recipient_hash, is_resend, trace_id, created_at, expires_at, withdrawn, revision, state, reason, due_at, setbacks,
    attempt_number, provider, attempt_started_at, lease_id, unknown_since, ruled_out, has_failed_over, searched_at,
    is_in_line, app, correlation_id, used_at, mailbox
) ON messages TO onceword_console;
GRANT SELECT (id, app, recipient_hash, anonymous, code_issued_at, code_expires_at, message_id, verified_at)
    ON signups TO onceword_console;

GRANT SELECT, UPDATE ON last_seen TO onceword_console;
GRANT SELECT, DELETE ON suppressions, quota_counters TO onceword_console;
GRANT SELECT, INSERT ON template_versions, console_log TO onceword_console;
GRANT SELECT, INSERT, UPDATE (rolled_back_at) ON rollout_steps TO onceword_console;
GRANT SELECT, INSERT, DELETE ON console_sessions TO onceword_console;
GRANT SELECT, INSERT, UPDATE, DELETE ON template_drafts, counted_hours, mail_counts, labelled_counts TO onceword_console;

-- Release 0.1.0 reads these.
GRANT SELECT ON switches, provider_doubts TO onceword_console;
