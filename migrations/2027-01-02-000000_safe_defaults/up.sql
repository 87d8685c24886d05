-- Existing tables are changed in the order in which requests lock them. None is rewritten.

-- How many of a mailbox's sends went to an address with a +tag. They do not count against the address without one.
ALTER TABLE quota_counters
    ADD COLUMN hour_tagged integer NOT NULL DEFAULT 0,
    ADD COLUMN day_tagged integer NOT NULL DEFAULT 0;

-- When the mail's code or link was reported as used.
-- `mailbox` is one word for who hosts the recipient's mail, and never a domain. Null reads as `other`.
ALTER TABLE messages ADD COLUMN used_at timestamptz, ADD COLUMN mailbox text;

-- For a refusal by a quota: the counter's subject, and how long the caller was told to wait.
ALTER TABLE refusals ADD COLUMN quota_subject bytea, ADD COLUMN wait_seconds integer;

-- `is_gone`: the webhook answered 410, and gets no post until an operator says so. `paused_until`: its Retry-After.
ALTER TABLE event_feeds ADD COLUMN is_gone boolean NOT NULL DEFAULT false, ADD COLUMN paused_until timestamptz;

-- An event can outlive its signup and its mail, and erasure must still find it.
ALTER TABLE new_events ADD COLUMN recipient_hash bytea;
-- `is_given_up`: its posts have ended, and none arrived.
ALTER TABLE events ADD COLUMN recipient_hash bytea, ADD COLUMN is_given_up boolean NOT NULL DEFAULT false;

-- Set for the steps with which `migrate` began a new deployment. Every application starts on their version.
ALTER TABLE rollout_steps ADD COLUMN is_start boolean NOT NULL DEFAULT false;

-- A draft is now all rows of one application and name. These are the people whose changes still need approval.
ALTER TABLE template_drafts ADD COLUMN unapproved jsonb NOT NULL DEFAULT '[]';

-- The version from which the console's draft was copied. A rollout can then tell what it would undo.
ALTER TABLE template_versions ADD COLUMN base_version text;

-- Retention may delete old entries.
DROP TRIGGER append_only ON console_log;
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON console_log
    FOR EACH STATEMENT EXECUTE FUNCTION onceword_refuse_change();

-- `migrate` refuses beside the release that needed level 0, so no feature has to wait for `--finish`.
UPDATE upgrades SET finished_level = 1 WHERE finished_level = 0;

-- Every application's switches are in one table. Release 0.1.0 finds those of `default` through the view.
LOCK TABLE switches;
INSERT INTO app_switches SELECT 'default', signups_paused, resends_paused, admitted_percent FROM switches;
DROP TABLE switches;
CREATE VIEW switches AS SELECT signups_paused, resends_paused, admitted_percent FROM app_switches WHERE app = 'default';
DO $$
DECLARE
    reader regrole;
BEGIN
    FOR reader IN SELECT grantee FROM pg_class, aclexplode(relacl)
        WHERE oid = 'app_switches'::regclass AND privilege_type = 'SELECT' AND grantee <> 0
    LOOP
        EXECUTE format('GRANT SELECT ON switches TO %s', reader);
    END LOOP;
END $$;

-- Leads erasure from an address to those of its +tags that were used.
CREATE TABLE tagged_addresses (
    recipient_hash bytea PRIMARY KEY,
    mailbox_hash   bytea NOT NULL,
    used_at        timestamptz NOT NULL
);
CREATE INDEX tagged_addresses_age ON tagged_addresses (used_at);

-- The id of each key that an api has written with. A process must hold those that are not retired.
CREATE TABLE known_keys (
    setting    text,
    id         bytea,
    is_retired boolean NOT NULL DEFAULT false,
    PRIMARY KEY (setting, id)
);

-- The senders' account of each provider, or From domain at one, that has failed since it last worked.
CREATE TABLE provider_health (
    provider      text,
    -- Empty for the provider as a whole.
    sender_domain text,
    state         text NOT NULL,
    reason        text NOT NULL,
    provider_code text,
    is_risky      boolean NOT NULL,
    renewed_at    timestamptz NOT NULL,
    PRIMARY KEY (provider, sender_domain)
);

-- When an idle provider last passed a check, and was last given a mail to `mail.canary_to`.
CREATE TABLE provider_checks (
    provider  text PRIMARY KEY,
    passed_at timestamptz,
    mailed_at timestamptz
);

-- How the mail of each minute stood five minutes later. A minute without mail has no row.
CREATE TABLE arrival_counts (
    minute    timestamptz,
    app       text,
    kind      text,
    provider  text,
    mailbox   text,
    sent      bigint NOT NULL,
    delivered bigint NOT NULL,
    used      bigint NOT NULL,
    PRIMARY KEY (minute, app, kind, provider, mailbox)
);

-- Each time in which far less of a provider's mail was delivered, or used, than usual.
CREATE TABLE arrival_troubles (
    provider text,
    -- Empty for all of the provider's mail.
    mailbox  text,
    measure  text,
    since    timestamptz,
    until    timestamptz,
    PRIMARY KEY (provider, mailbox, measure, since)
);

-- One row: where and when the services last saw this database. A copy carries the row to another place.
--
-- `written_by` is the transaction that wrote the row. It matches the row's own xmin through VACUUM FULL, and no
-- longer once a dump has been loaded, even into the same table. So every write must set it, and no migration may
-- rewrite this table. It has no key, because pg_repack leaves such a table alone.
CREATE TABLE last_seen (
    server     bigint,
    database   bigint,
    timeline   text,
    written_by bigint,
    -- When the server had started, and this table's file, whose path names the database.
    started_at timestamptz,
    file       text,
    at         timestamptz NOT NULL,
    -- When a service last found the disk full.
    full_at    timestamptz
);
ALTER TABLE last_seen REPLICA IDENTITY FULL;
INSERT INTO last_seen (at) VALUES ('epoch');

-- Each restore or failover after which nobody has yet checked the API keys.
CREATE TABLE unchecked_restores (
    noticed_at timestamptz PRIMARY KEY
);

-- Some hosted servers hide the first or the last of these. What is hidden is null, and is not compared.
CREATE FUNCTION onceword_place(OUT server bigint, OUT database bigint, OUT timeline text) LANGUAGE plpgsql AS $$
BEGIN
    SELECT oid INTO database FROM pg_database WHERE datname = current_database();
    BEGIN
        SELECT system_identifier INTO server FROM pg_control_system();
    EXCEPTION WHEN insufficient_privilege OR feature_not_supported THEN
    END;
    BEGIN
        timeline := left(pg_walfile_name(pg_current_wal_lsn()), 8);
    EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR object_not_in_prerequisite_state THEN
    END;
END $$;

-- Null while the database is where it was last seen. A promotion and a point-in-time recovery both begin a timeline.
CREATE FUNCTION onceword_change() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    place  record := onceword_place();
    change text;
BEGIN
    SELECT CASE
        WHEN xmin::text::bigint <> written_by % 4294967296 OR server <> place.server OR database <> place.database
            THEN 'copy'
        WHEN timeline <> place.timeline THEN 'timeline'
    END INTO change FROM last_seen ORDER BY 1 LIMIT 1;
    RETURN CASE WHEN FOUND THEN change ELSE 'copy' END;
END $$;

-- Every write calls this. A server keeps its identity and timeline while it takes writes, so those are read again
-- only once it has restarted.
CREATE FUNCTION onceword_refuse_if_changed() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM last_seen WHERE xmin::text::bigint = written_by % 4294967296
        AND started_at = pg_postmaster_start_time() AND file = pg_relation_filepath(tableoid);
    IF FOUND THEN
        RETURN;
    ELSIF onceword_change() IS NOT NULL THEN
        RAISE EXCEPTION 'the database was restored, copied or failed over' USING ERRCODE = 'OW001';
    END IF;
END $$;
