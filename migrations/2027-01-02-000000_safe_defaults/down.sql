DROP FUNCTION onceword_refuse_if_changed, onceword_change, onceword_place;
DROP TABLE unchecked_restores, last_seen, known_keys, tagged_addresses;
DROP TRIGGER append_only ON console_log;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON console_log
    FOR EACH STATEMENT EXECUTE FUNCTION onceword_refuse_change();
ALTER TABLE events DROP COLUMN recipient_hash;
ALTER TABLE new_events DROP COLUMN recipient_hash;
ALTER TABLE quota_counters DROP COLUMN hour_tagged, DROP COLUMN day_tagged;
