//! Every statement of the hot path that is SQL text: what each request, each mail and each poll runs.
//!
//! Diesel prepares a `SELECT`, a `DELETE` or a plain `INSERT` of one row once for each connection, so those
//! use its DSL even on the hot path. It plans an `UPDATE`, an upsert or a batch anew on every call, which
//! halves the rate of signups, and it has no `WITH`. Those are here.
//!
//! A test prepares each of them and checks its plan, so the text alone must tell each parameter's type.
//! `x = ANY(ARRAY(…))` stands where a join or `IN` would: it leaves the planner only an index look-up for each
//! element, even if the plan is made while the table is empty.

mod query;

pub(crate) use self::query::HotQuery;
use crate::{events, messages, reset_links, signups};

/// Only this module can make one, so none is missing from [`ALL`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct HotStatement {
    name: &'static str,
    sql: &'static str,
}

/// Each statement's name and whole text.
pub fn texts() -> Vec<(&'static str, String)> {
    let with_columns = [
        signups::insert_query(&[]),
        signups::save_query(&[]),
        reset_links::insert_query(&[]),
        messages::enqueue_query(&[], &[]),
        messages::save_query(&[]),
        events::verified_query(&[]),
    ];
    let text = |statement: &HotStatement| {
        let query = with_columns.iter().find(|query| query.statement.name == statement.name);
        (statement.name, query.map_or(statement.sql.to_owned(), HotQuery::text))
    };
    ALL.iter().map(text).collect()
}

macro_rules! hot_statements {
    ($($(#[$doc:meta])* $name:ident = $sql:expr;)+) => {
        $(
            $(#[$doc])*
            pub(crate) const $name: HotStatement = HotStatement { name: stringify!($name), sql: $sql };
        )+
        const ALL: &[HotStatement] = &[$($name),+];
    };
}

macro_rules! signup_snapshot {
    ($chosen:literal) => {
        concat!(
            "WITH found AS MATERIALIZED (
                SELECT id, sealed, recipient_hash, anonymous, locale, token_key_id, session_expires_at, keep_until,
                    generation, code_digest, code_length, code_label, code_issued_at, code_expires_at, message_id,
                    replaced_digests, code_guesses, signup_guesses, remembered_refusals, verified_at,
                    proof_expires_at, redeemed, cancelled, app
                FROM signups WHERE ",
            $chosen,
            ")
            SELECT found.*, m.state, m.reason, m.setbacks, m.mailbox, onceword_now() AS now
            FROM found LEFT JOIN messages m ON m.id = ANY(ARRAY[found.message_id])"
        )
    };
}

hot_statements! {
    /// Takes over a key that has expired. A live key is locked and not returned.
    CLAIM_IDEMPOTENCY_KEYS = "
        WITH clock AS MATERIALIZED (SELECT onceword_now() AS now),
        claimed AS (
            INSERT INTO idempotency_keys AS old (key_digest, fingerprint, subject_id, outcome, created_at, expires_at)
            SELECT new.*, now, now + interval '24 hours'
            FROM unnest($1::bytea[], $2::bytea[], $3::uuid[], $4::text[]) AS new, clock
            ORDER BY 1
            ON CONFLICT (key_digest) DO UPDATE SET
                fingerprint = excluded.fingerprint, subject_id = excluded.subject_id, outcome = excluded.outcome,
                created_at = excluded.created_at, expires_at = excluded.expires_at
            WHERE old.expires_at <= excluded.created_at
            RETURNING key_digest
        )
        SELECT now, ARRAY(SELECT key_digest FROM claimed) AS new_digests FROM clock";

    REMEMBER_OUTCOME = "UPDATE idempotency_keys SET outcome = $2 WHERE key_digest = $1";

    /// A window that has ended, or holds no send, starts again at `$4`.
    ADD_SENDS = "
        INSERT INTO quota_counters AS old (
            counter, subject, hour_sends, hour_tagged, hour_ends_at, day_sends, day_tagged, day_ends_at)
        SELECT counter, subject, sends, tagged, $4::timestamptz + interval '1 hour', sends, tagged,
            $4 + interval '24 hours'
        FROM unnest($1::text[], $2::bytea[], $3::int[], $5::int[]) AS new (counter, subject, sends, tagged)
        ON CONFLICT (subject, counter) DO UPDATE SET
            hour_tagged = excluded.hour_tagged + CASE WHEN old.hour_ends_at > $4 THEN old.hour_tagged ELSE 0 END,
            day_tagged = excluded.day_tagged + CASE WHEN old.day_ends_at > $4 THEN old.day_tagged ELSE 0 END,
            hour_sends = excluded.hour_sends + CASE WHEN old.hour_ends_at > $4 THEN old.hour_sends ELSE 0 END,
            day_sends = excluded.day_sends + CASE WHEN old.day_ends_at > $4 THEN old.day_sends ELSE 0 END,
            hour_ends_at = CASE WHEN old.hour_ends_at > $4 AND old.hour_sends > 0
                                THEN old.hour_ends_at ELSE excluded.hour_ends_at END,
            day_ends_at = CASE WHEN old.day_ends_at > $4 AND old.day_sends > 0
                               THEN old.day_ends_at ELSE excluded.day_ends_at END
        RETURNING counter, subject, hour_sends, hour_tagged, hour_ends_at, day_sends, day_tagged, day_ends_at";

    REFUND_SENDS = "
        WITH refund AS (
            SELECT * FROM unnest($1::text[], $2::bytea[], $3::int[], $4::int[]) AS refund (counter, subject, sends, tagged)
        ),
        emptied AS (
            DELETE FROM quota_counters q USING refund
            WHERE q.subject = ANY(ARRAY[refund.subject]) AND q.counter = refund.counter
              AND q.hour_sends = sends AND q.day_sends = sends
        )
        UPDATE quota_counters q SET
            hour_sends = hour_sends - sends, hour_tagged = hour_tagged - tagged,
            day_sends = day_sends - sends, day_tagged = day_tagged - tagged
        FROM refund
        WHERE q.subject = ANY(ARRAY[refund.subject]) AND q.counter = refund.counter
          AND NOT (q.hour_sends = sends AND q.day_sends = sends)";

    NOTE_TAGGED_ADDRESSES = "
        INSERT INTO tagged_addresses SELECT *, onceword_now() FROM unnest($1::bytea[], $2::bytea[])
        ON CONFLICT (recipient_hash) DO UPDATE SET used_at = excluded.used_at";

    INSERT_SIGNUPS = "INSERT INTO signups ({columns}) SELECT * FROM unnest({arrays})";

    READ_SIGNUPS = signup_snapshot!("id = ANY($1::uuid[])");

    /// A plain `SELECT … FOR UPDATE` would read the clock before it waits for the lock.
    LOCK_SIGNUPS = signup_snapshot!("id = ANY($1::uuid[]) ORDER BY id FOR UPDATE");

    SAVE_SIGNUPS = "
        UPDATE signups s SET
            generation = c.generation, code_digest = c.code_digest, code_length = c.code_length,
            code_label = c.code_label, code_issued_at = c.code_issued_at, code_expires_at = c.code_expires_at,
            message_id = c.message_id, replaced_digests = string_to_array(c.replaced_digests, ',')::bytea[],
            code_guesses = c.code_guesses, signup_guesses = c.signup_guesses,
            remembered_refusals = c.remembered_refusals, verified_at = c.verified_at,
            proof_expires_at = c.proof_expires_at, redeemed = c.redeemed, cancelled = c.cancelled, locale = c.locale
        FROM unnest({arrays}) AS c ({columns}) WHERE s.id = ANY(ARRAY[c.id])";

    /// Reads the clock after the wait, like [`LOCK_SIGNUPS`].
    LOCK_RESET_LINK = "
        WITH locked AS MATERIALIZED (
            SELECT user_hash, token_digest, sealed_user_id, recipient_hash, message_id, expires_at, redeemed, is_test
            FROM reset_links WHERE token_digest = ANY($1) FOR UPDATE
        )
        SELECT locked.*, onceword_now() AS now FROM locked";

    /// Advisory locks, because a user who has no link has no row to lock. They are taken in the array's order.
    LOCK_USERS = "SELECT pg_advisory_xact_lock(id) FROM unnest($1::bigint[]) AS id";

    INSERT_RESET_LINKS = "INSERT INTO reset_links ({columns}) SELECT * FROM unnest({arrays})";

    REDEEM_RESET_LINK = "UPDATE reset_links SET redeemed = true WHERE user_hash = $1";

    /// A mail that must wait for its turn counts as waiting only from then on: `$4`. `$7` marks a mail as published,
    /// unless its recipient may be suppressed.
    ENQUEUE_MESSAGES = "
        WITH stored AS (INSERT INTO messages ({columns}) SELECT * FROM unnest({arrays}))
        INSERT INTO outbox (message_id, queue, traceparent, created_at, app, due_at, published_at)
        SELECT id, queue, traceparent, since, app, since, CASE
            WHEN is_direct AND (SELECT true FROM suppressions WHERE recipient_hash = recipient LIMIT 1) IS NULL THEN since
        END
        FROM unnest($1::uuid[], $2::text[], $3::text[], $4::timestamptz[], $5::text[], $6::bytea[], $7::bool[])
            AS new (id, queue, traceparent, since, app, recipient, is_direct)
        RETURNING message_id, published_at";

    /// Changes each message that is still at the revision that was read, with its audit trail, its outbox row and
    /// the event that announces a final state. No claim is saved, and so no mail sent, from a restored backup.
    SAVE_TRANSITIONS = "
        WITH clock AS MATERIALIZED (SELECT onceword_now() AS now FROM onceword_refuse_if_changed()),
        changed AS (
            UPDATE messages m SET
                revision = c.revision + 1, state = c.state, reason = c.reason, due_at = c.due_at,
                setbacks = c.setbacks, attempt_number = c.attempt_number, provider = c.provider,
                attempt_started_at = c.attempt_started_at, lease_id = c.lease_id,
                unknown_since = c.unknown_since, searched_at = c.searched_at,
                ruled_out = string_to_array(c.ruled_out, ','), has_failed_over = c.has_failed_over,
                is_in_line = c.is_in_line, payload = CASE WHEN c.is_open THEN m.payload END
            FROM unnest({arrays}) AS c ({columns})
            WHERE m.id = ANY(ARRAY[c.id]) AND m.revision = ANY(ARRAY[c.revision])
            RETURNING c.*, m.has_events, m.app, m.kind, m.signup_id, m.command_id, m.correlation_id,
                m.recipient_hash
        ),
        logged AS (
            INSERT INTO message_events (
                message_id, revision, at, state, reason, attempt_number, provider, attempt_started_at,
                disposition, provider_message_id, provider_code)
            SELECT id, revision + 1, now, state, event_reason, event_attempt, event_provider, event_started_at,
                disposition, provider_message_id, provider_code
            FROM changed, clock WHERE has_event
        ),
        announced AS (
            INSERT INTO new_events (app, at, name, subject_id, recipient_hash, data)
            SELECT app, now, 'message.' || state, id, recipient_hash, jsonb_build_object(
                'app', app, 'message_id', id, 'signup_id', signup_id, 'kind', kind, 'reason', reason,
                'command_id', regexp_replace(command_id, '^.*\\t', ''), 'correlation_id', correlation_id)
            FROM changed, clock WHERE has_events AND is_new_final_state
        ),
        finished AS (
            DELETE FROM outbox WHERE message_id = ANY(ARRAY(SELECT id FROM changed WHERE NOT is_open))
        ),
        put_off AS (
            UPDATE outbox SET due_at = c.due_at, published_at = NULL,
                callable_at = CASE WHEN c.is_in_line THEN timestamptz '-infinity' END
            FROM changed c
            WHERE message_id = ANY(ARRAY[c.id]) AND c.state IN ('queued', 'unknown')
        )
        SELECT id, now FROM changed, clock";

    MARK_WITHDRAWN = "
        UPDATE messages m SET withdrawn = mark.reason FROM unnest($1::uuid[], $2::text[]) AS mark (id, reason)
        WHERE m.id = ANY(ARRAY[mark.id]) AND m.withdrawn IS NULL";

    MARK_USED = "UPDATE messages SET used_at = onceword_now() WHERE id = $1 AND used_at IS NULL";

    NOTE_MAILBOXES = "
        UPDATE messages m SET mailbox = found.mailbox FROM unnest($1::uuid[], $2::text[]) AS found (id, mailbox)
        WHERE m.id = ANY(ARRAY[found.id]) AND m.mailbox IS NULL";

    /// For each message, the provider of the mail that it repeats, unless that is known to have arrived.
    PROVIDERS_TRIED_BEFORE = concat!(
        "SELECT new.id, (
            SELECT CASE WHEN state NOT IN ('delivered', 'complained') AND ",
        used_at!(),
        " IS NULL THEN provider END
            FROM messages
            WHERE recipient_hash = new.recipient_hash AND kind = new.kind AND (id < new.id) IS TRUE
              AND (created_at > new.created_at - interval '1 hour') IS TRUE
            ORDER BY id::text DESC LIMIT 1
        ) AS provider
        FROM messages new WHERE new.id = ANY($1::uuid[])"
    );

    /// `set_config` lets the commit return without waiting for the disk.
    CLAIM_OUTBOX = "
        UPDATE outbox SET published_at = (SELECT onceword_now())
        WHERE message_id = ANY(ARRAY(
            SELECT message_id FROM outbox
            WHERE queue = $1 AND published_at IS NULL AND due_at <= (SELECT onceword_now())
            ORDER BY due_at LIMIT $2 FOR UPDATE SKIP LOCKED
        )) AND (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL
        RETURNING message_id, app, traceparent";

    /// Steps through the index from one application to the next, so that a long line costs no more than a short one.
    APPS_IN_LINE = "
        WITH RECURSIVE found AS (
            (SELECT app FROM outbox WHERE queue = $1 AND callable_at IS NOT NULL ORDER BY app LIMIT 1)
            UNION ALL
            SELECT (
                SELECT app FROM outbox
                WHERE queue = $1 AND app > found.app AND callable_at IS NOT NULL ORDER BY app LIMIT 1
            ) FROM found WHERE app IS NOT NULL
        )
        SELECT app FROM found WHERE app IS NOT NULL";

    /// Commits without waiting for the disk, like [`CLAIM_OUTBOX`].
    CALL_FROM_LINE = "
        WITH called AS (
            UPDATE outbox SET callable_at = (SELECT onceword_now()) + make_interval(secs => $5)
            WHERE message_id = ANY(ARRAY(
                SELECT message_id FROM outbox
                WHERE queue = $1 AND app = $2 AND callable_at <= (SELECT onceword_now())
                  AND (SELECT state = 'queued' AND sender_domain <> ALL($3) FROM messages WHERE id = message_id)
                ORDER BY created_at DESC LIMIT $4 FOR UPDATE SKIP LOCKED
            )) AND (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL
            RETURNING message_id, app, traceparent, created_at
        )
        SELECT message_id, app, traceparent FROM called ORDER BY created_at DESC";

    ANNOUNCE_VERIFIED = "INSERT INTO new_events ({columns}) SELECT * FROM unnest({arrays})";

    APPS_WITH_NEW_EVENTS = "
        SELECT app FROM unnest($1::text[]) AS asked (app)
        WHERE (SELECT true FROM new_events WHERE new_events.app = asked.app ORDER BY id LIMIT 1)";

    /// `$2` is the feed's last position, and `$3` whether it has a webhook.
    PLACE_EVENTS = "
        WITH clock AS MATERIALIZED (SELECT onceword_now() AS now),
        moved AS (
            DELETE FROM new_events
            WHERE app = $1 AND id = ANY(ARRAY(SELECT id FROM new_events WHERE app = $1 ORDER BY id LIMIT $4))
            RETURNING *
        ),
        placed AS (
            INSERT INTO events (app, position, placed_at, at, name, subject_id, recipient_hash, data, post_due_at)
            SELECT app, $2::bigint + row_number() OVER (ORDER BY id), now, at, name, subject_id, recipient_hash, data,
                CASE WHEN $3::bool THEN now END
            FROM moved, clock
        )
        UPDATE event_feeds SET last_position = $2 + (SELECT count(*) FROM moved) WHERE app = $1
        RETURNING last_position";

    /// Takes up to `size` posts of each application, under a lease of `lease` seconds.
    CLAIM_POSTS = "
        WITH clock AS MATERIALIZED (SELECT onceword_now() AS now),
        due AS MATERIALIZED (
            SELECT room.app, room.lease, ARRAY(
                SELECT position FROM events
                WHERE app = room.app AND post_due_at <= (SELECT now FROM clock)
                ORDER BY post_due_at LIMIT room.size FOR UPDATE SKIP LOCKED
            ) AS positions
            FROM unnest($1::text[], $2::int[], $3::float8[]) AS room (app, size, lease)
            WHERE (
                SELECT is_gone OR paused_until > (SELECT now FROM clock) FROM event_feeds WHERE app = room.app
            ) IS NOT TRUE
        )
        UPDATE events e SET post_due_at = now + make_interval(secs => due.lease), posts = posts + 1
        FROM due, clock WHERE e.app = ANY(ARRAY[due.app]) AND e.position = ANY(due.positions)
        RETURNING e.app, e.position, e.at, e.name, e.subject_id, e.data, e.posts,
            extract(epoch FROM now - e.placed_at)::float8 AS age_seconds";

    /// A wait of null ends the posts of that event.
    SCHEDULE_POSTS = "
        UPDATE events e SET post_due_at = onceword_now() + make_interval(secs => next.wait),
            is_given_up = next.is_given_up, posts = next.posts
        FROM unnest($1::text[], $2::bigint[], $3::float8[], $4::bool[], $5::int[])
            AS next (app, position, wait, is_given_up, posts)
        WHERE e.app = ANY(ARRAY[next.app]) AND e.position = ANY(ARRAY[next.position])
          AND (e.post_due_at IS NULL) IS FALSE";

    /// `$2` is the time that the turns take, and `$3` how far ahead the first may be, both in seconds.
    RESERVE_TURN = "
        INSERT INTO provider_paces AS pace VALUES ($1, clock_timestamp() + make_interval(secs => $2))
        ON CONFLICT (provider) DO UPDATE
            SET next_turn_at = greatest(pace.next_turn_at, clock_timestamp()) + make_interval(secs => $2)
            WHERE pace.next_turn_at <= clock_timestamp() + make_interval(secs => $3)
        RETURNING extract(epoch FROM next_turn_at - clock_timestamp())::float8 - $2 AS wait_seconds";
}
