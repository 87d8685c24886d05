GRANT SELECT, UPDATE (due_at, published_at) ON outbox TO onceword_relay;

-- Retention sees only a row's key and age. UPDATE is what PostgreSQL asks for a row lock.
GRANT DELETE, SELECT (key_digest, expires_at), UPDATE (created_at) ON idempotency_keys TO onceword_relay;
GRANT DELETE, SELECT (subject, counter, day_ends_at), UPDATE (day_ends_at) ON quota_counters TO onceword_relay;
GRANT DELETE, SELECT (id, keep_until) ON signups TO onceword_relay;
GRANT DELETE, SELECT (user_hash, expires_at) ON reset_links TO onceword_relay;
GRANT DELETE, SELECT (recipient_hash, expires_at) ON suppressions TO onceword_relay;
GRANT DELETE, SELECT (id, at) ON refusals TO onceword_relay;
GRANT DELETE, SELECT (id, created_at, state, reason, due_at) ON messages TO onceword_relay;
GRANT DELETE, SELECT (message_id) ON message_events TO onceword_relay;
GRANT DELETE, SELECT (app, position, placed_at) ON events TO onceword_relay;
GRANT DELETE, SELECT (app, id, at) ON new_events TO onceword_relay;
GRANT DELETE, SELECT (recipient_hash, used_at) ON tagged_addresses TO onceword_relay;
GRANT DELETE, SELECT (id, at) ON console_log TO onceword_relay;
GRANT SELECT ON __diesel_schema_migrations, upgrades TO onceword_relay;
GRANT SELECT, UPDATE ON last_seen TO onceword_relay;

-- It counts what became of mail, and sees nothing that tells whose mail it was.
GRANT SELECT (app, kind, provider, mailbox, signup_id, used_at) ON messages TO onceword_relay;
GRANT SELECT (message_id, verified_at) ON signups TO onceword_relay;
GRANT SELECT, INSERT, UPDATE, DELETE ON arrival_counts, arrival_troubles TO onceword_relay;
