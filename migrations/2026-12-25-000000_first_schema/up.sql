-- Every digest, hash and sealed value starts with the four-byte id of its key.
-- No table holds an address, code, token or link in the clear.

-- The one clock of all services, so that replicas cannot disagree about expiry.
CREATE FUNCTION onceword_now() RETURNS timestamptz LANGUAGE sql VOLATILE AS 'SELECT clock_timestamp()';

CREATE FUNCTION onceword_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'rows of % cannot be changed', TG_TABLE_NAME;
END $$;

CREATE TABLE api_keys (
    name       text PRIMARY KEY,
    digest     bytea NOT NULL UNIQUE,
    scopes     text[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT onceword_now()
);

CREATE TABLE switches (
    only_row         boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    signups_paused   boolean NOT NULL DEFAULT false,
    resends_paused   boolean NOT NULL DEFAULT false,
    admitted_percent integer NOT NULL DEFAULT 100 CHECK (admitted_percent BETWEEN 0 AND 100)
);
INSERT INTO switches DEFAULT VALUES;

CREATE TABLE template_versions (
    kind         text,
    version      text,
    digest       text NOT NULL,
    files        jsonb NOT NULL,
    published_at timestamptz NOT NULL DEFAULT onceword_now(),
    PRIMARY KEY (kind, version)
);
CREATE TRIGGER immutable BEFORE UPDATE OR DELETE ON template_versions
    FOR EACH ROW EXECUTE FUNCTION onceword_refuse_change();

-- A kind's newest step that is not rolled back is in force.
CREATE TABLE rollout_steps (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind           text NOT NULL,
    version        text NOT NULL,
    percent        integer NOT NULL CHECK (percent BETWEEN 0 AND 100),
    created_at     timestamptz NOT NULL DEFAULT onceword_now(),
    rolled_back_at timestamptz,
    FOREIGN KEY (kind, version) REFERENCES template_versions
);

CREATE TABLE idempotency_keys (
    key_digest  bytea PRIMARY KEY,
    fingerprint bytea NOT NULL,
    -- The signup or message that the request made, by which erasure finds this row.
    subject_id  uuid,
    -- What a replay needs. Never a secret: tokens are derived again.
    outcome     text NOT NULL,
    created_at  timestamptz NOT NULL,
    expires_at  timestamptz NOT NULL
);
CREATE INDEX idempotency_keys_expiry ON idempotency_keys (expires_at);

-- A window opens with its first send.
CREATE TABLE quota_counters (
    counter      text COLLATE "C",
    subject      bytea,
    hour_sends   integer NOT NULL,
    hour_ends_at timestamptz NOT NULL,
    day_sends    integer NOT NULL,
    day_ends_at  timestamptz NOT NULL,
    PRIMARY KEY (subject, counter)
) WITH (fillfactor = 90);
CREATE INDEX quota_counters_expiry ON quota_counters (day_ends_at);

-- The live code is part of the signup's row, so the primary key is what forbids a second one.
CREATE TABLE signups (
    id                  uuid PRIMARY KEY,
    -- The address, the reference and the client's IP address.
    sealed              bytea NOT NULL,
    recipient_hash      bytea NOT NULL,
    anonymous           boolean NOT NULL,
    locale              text NOT NULL,
    token_key_id        bytea NOT NULL,
    session_expires_at  timestamptz NOT NULL,
    keep_until          timestamptz NOT NULL,
    cancelled           boolean NOT NULL DEFAULT false,

    generation          integer NOT NULL DEFAULT 1,
    -- Null once the code is used or the signup cancelled.
    code_digest         bytea,
    code_length         integer NOT NULL,
    code_label          text NOT NULL,
    code_issued_at      timestamptz NOT NULL,
    code_expires_at     timestamptz NOT NULL,
    -- Null for a code that another system mailed.
    message_id          uuid,
    -- Of generations 1, 2 and so on. They only tell "replaced" from "wrong".
    replaced_digests    bytea[] NOT NULL DEFAULT '{}',

    code_guesses        integer NOT NULL DEFAULT 0,
    signup_guesses      integer NOT NULL DEFAULT 0,
    remembered_refusals integer NOT NULL DEFAULT 0,

    verified_at         timestamptz,
    proof_expires_at    timestamptz,
    redeemed            boolean NOT NULL DEFAULT false,
    CONSTRAINT no_code_after_verification CHECK (verified_at IS NULL OR code_digest IS NULL)
) WITH (fillfactor = 90);
CREATE INDEX signups_expiry ON signups (keep_until);

-- The primary key allows a user one link.
CREATE TABLE reset_links (
    user_hash      bytea PRIMARY KEY,
    token_digest   bytea NOT NULL UNIQUE,
    sealed_user_id bytea NOT NULL,
    recipient_hash bytea NOT NULL,
    message_id     uuid NOT NULL,
    expires_at     timestamptz NOT NULL,
    redeemed       boolean NOT NULL DEFAULT false
);
CREATE INDEX reset_links_expiry ON reset_links (expires_at);

-- No index covers a column that changes, so that an update can stay in its page and touch no index.
CREATE TABLE messages (
    id                 uuid PRIMARY KEY,
    kind               text NOT NULL,
    signup_id          uuid,
    command_id         text,
    code_label         text,
    schema_version     text,
    policy_version     text NOT NULL,
    template_version   text NOT NULL,
    sender_domain      text NOT NULL,
    recipient_hash     bytea NOT NULL,
    is_resend          boolean NOT NULL,
    trace_id           text,
    created_at         timestamptz NOT NULL,
    expires_at         timestamptz NOT NULL,

    -- The sealed model of the mail. Null in every final state.
    payload            bytea,
    -- Why its code or link died: replaced, used, cancelled or revoked.
    withdrawn          text,
    -- Counts writes. Each write names the revision that it read.
    revision           integer NOT NULL DEFAULT 0,
    state              text NOT NULL DEFAULT 'queued',
    reason             text,
    -- The end of the lease, or the time of the next try. Null before the first try and in every final state.
    due_at             timestamptz,
    setbacks           integer NOT NULL DEFAULT 0,
    attempt_number     integer NOT NULL DEFAULT 0,
    provider           text,
    attempt_started_at timestamptz,
    lease_id           bigint,
    unknown_since      timestamptz
) WITH (fillfactor = 70);
-- A sealed value does not compress, and is better kept in the row than beside it.
ALTER TABLE messages ALTER COLUMN payload SET STORAGE MAIN;
CREATE UNIQUE INDEX messages_command_id ON messages (command_id) WHERE command_id IS NOT NULL;
CREATE INDEX messages_recipient ON messages (recipient_hash);
CREATE INDEX messages_age ON messages (created_at);

-- One row for each message that is not final. It leaves with the write that makes the message final.
CREATE TABLE outbox (
    message_id   uuid PRIMARY KEY,
    queue        text COLLATE "C" NOT NULL,
    traceparent  text,
    created_at   timestamptz NOT NULL,
    due_at       timestamptz NOT NULL,
    published_at timestamptz
) WITH (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, autovacuum_vacuum_cost_delay = 0,
    -- Truncating takes an exclusive lock, and the pages are soon needed again.
    vacuum_truncate = false
);
CREATE INDEX outbox_due ON outbox (queue, due_at) WHERE published_at IS NULL;

-- The audit trail of accepted mail.
CREATE TABLE message_events (
    message_id          uuid,
    revision            integer,
    at                  timestamptz NOT NULL,
    state               text NOT NULL,
    reason              text,
    attempt_number      integer,
    provider            text,
    attempt_started_at  timestamptz,
    disposition         text,
    provider_message_id text,
    PRIMARY KEY (message_id, revision)
);
CREATE TRIGGER append_only BEFORE UPDATE ON message_events
    FOR EACH ROW EXECUTE FUNCTION onceword_refuse_change();

-- The audit trail of refused requests.
CREATE TABLE refusals (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at               timestamptz NOT NULL DEFAULT onceword_now(),
    route            text NOT NULL,
    layer            text NOT NULL,
    code             text NOT NULL,
    field            text,
    limit_setting    text,
    command_id       text,
    schema_version   text,
    policy_version   text NOT NULL,
    template_version text,
    sender_domain    text,
    link_domain      text,
    recipient_hash   bytea,
    expires_at       timestamptz,
    render_result    text,
    trace_id         text
);
CREATE INDEX refusals_recipient ON refusals (recipient_hash, id);
CREATE INDEX refusals_command_id ON refusals (command_id) WHERE command_id IS NOT NULL;
CREATE INDEX refusals_age ON refusals (at);
CREATE TRIGGER append_only BEFORE UPDATE ON refusals
    FOR EACH ROW EXECUTE FUNCTION onceword_refuse_change();

CREATE TABLE suppressions (
    recipient_hash  bytea,
    blocks_recovery boolean,
    reason          text NOT NULL,
    created_at      timestamptz NOT NULL,
    expires_at      timestamptz NOT NULL,
    PRIMARY KEY (recipient_hash, blocks_recovery)
);
CREATE INDEX suppressions_expiry ON suppressions (expires_at);

-- Unlogged: a crash costs no more than one early send.
CREATE UNLOGGED TABLE provider_paces (
    provider     text PRIMARY KEY,
    next_turn_at timestamptz NOT NULL
);
