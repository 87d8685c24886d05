DROP FUNCTION onceword_refuse_if_changed, onceword_change, onceword_place;
DROP TABLE unchecked_restores, last_seen, provider_health, known_keys, tagged_addresses;
DROP TABLE provider_checks, arrival_counts, arrival_troubles;
DROP VIEW switches;
CREATE TABLE switches (
    only_row         boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    signups_paused   boolean NOT NULL DEFAULT false,
    resends_paused   boolean NOT NULL DEFAULT false,
    admitted_percent integer NOT NULL DEFAULT 100 CHECK (admitted_percent BETWEEN 0 AND 100)
);
INSERT INTO switches SELECT true, signups_paused, resends_paused, admitted_percent FROM app_switches WHERE app = 'default';
DELETE FROM app_switches WHERE app = 'default';
DROP TRIGGER append_only ON console_log;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON console_log
    FOR EACH STATEMENT EXECUTE FUNCTION onceword_refuse_change();
ALTER TABLE event_feeds DROP COLUMN is_gone, DROP COLUMN paused_until;
ALTER TABLE events DROP COLUMN recipient_hash, DROP COLUMN is_given_up;
ALTER TABLE new_events DROP COLUMN recipient_hash;
ALTER TABLE refusals DROP COLUMN quota_subject, DROP COLUMN wait_seconds;
ALTER TABLE messages DROP COLUMN used_at, DROP COLUMN mailbox;
ALTER TABLE quota_counters DROP COLUMN hour_tagged, DROP COLUMN day_tagged;
ALTER TABLE rollout_steps DROP COLUMN is_start;
ALTER TABLE template_drafts DROP COLUMN unapproved;
ALTER TABLE template_versions DROP COLUMN base_version;
