//! The tables as diesel sees them. The migrations explain the columns, and a test fails when the two differ.
//!
//! PostgreSQL lets any array hold nulls. Onceword writes none, so elements are not `Nullable` here.

use diesel::{allow_tables_to_appear_in_same_query, table};

macro_rules! tables {
    ($($name:ident $key:tt $columns:tt)+) => {
        $(table! { $name $key $columns })+

        /// With the view `switches`. Onceword may share a schema with other tables, and must leave those alone.
        pub const NAMES: &[&str] = &["__diesel_schema_migrations", "switches", $(stringify!($name)),+];
    };
}

tables! {
    api_keys (name) {
        name -> Text,
        digest -> Bytea,
        scopes -> Array<Text>,
        created_at -> Timestamptz,
        app -> Text,
    }

    app_switches (app) {
        app -> Text,
        signups_paused -> Bool,
        resends_paused -> Bool,
        admitted_percent -> Int4,
    }

    arrival_counts (minute, app, kind, provider, mailbox) {
        minute -> Timestamptz,
        app -> Text,
        kind -> Text,
        provider -> Text,
        mailbox -> Text,
        sent -> Int8,
        delivered -> Int8,
        used -> Int8,
    }

    arrival_troubles (provider, mailbox, measure, since) {
        provider -> Text,
        mailbox -> Text,
        measure -> Text,
        since -> Timestamptz,
        until -> Nullable<Timestamptz>,
    }

    console_keys (digest) {
        digest -> Bytea,
        person -> Text,
        roles -> Array<Text>,
        apps -> Nullable<Array<Text>>,
        expires_at -> Timestamptz,
    }

    console_log (id) {
        id -> Int8,
        at -> Timestamptz,
        person -> Text,
        role -> Nullable<Text>,
        app -> Nullable<Text>,
        action -> Text,
        detail -> Text,
    }

    console_sessions (digest) {
        digest -> Bytea,
        person -> Text,
        key_digest -> Nullable<Bytea>,
        account -> Nullable<Text>,
        groups -> Array<Text>,
        expires_at -> Timestamptz,
    }

    counted_hours (hour) {
        hour -> Timestamptz,
        counted_at -> Timestamptz,
    }

    event_feeds (app) {
        app -> Text,
        epoch -> Uuid,
        last_position -> Int8,
        has_webhook -> Bool,
        declared_at -> Nullable<Timestamptz>,
        failing_since -> Nullable<Timestamptz>,
        failure -> Nullable<Text>,
        is_gone -> Bool,
        paused_until -> Nullable<Timestamptz>,
    }

    events (app, position) {
        app -> Text,
        position -> Int8,
        placed_at -> Timestamptz,
        at -> Timestamptz,
        name -> Text,
        subject_id -> Uuid,
        data -> Jsonb,
        post_due_at -> Nullable<Timestamptz>,
        posts -> Int4,
        recipient_hash -> Nullable<Bytea>,
        is_given_up -> Bool,
    }

    idempotency_keys (key_digest) {
        key_digest -> Bytea,
        fingerprint -> Bytea,
        subject_id -> Nullable<Uuid>,
        outcome -> Text,
        created_at -> Timestamptz,
        expires_at -> Timestamptz,
    }

    known_keys (setting, id) {
        setting -> Text,
        id -> Bytea,
        is_retired -> Bool,
    }

    labelled_counts (hour, app, figure, label) {
        hour -> Timestamptz,
        app -> Text,
        figure -> Text,
        label -> Text,
        amount -> Int8,
    }

    // Diesel asks for a key. The table has none.
    last_seen (at) {
        server -> Nullable<Int8>,
        database -> Nullable<Int8>,
        timeline -> Nullable<Text>,
        written_by -> Nullable<Int8>,
        started_at -> Nullable<Timestamptz>,
        file -> Nullable<Text>,
        at -> Timestamptz,
        full_at -> Nullable<Timestamptz>,
    }

    mail_counts (hour, app, kind, template_version) {
        hour -> Timestamptz,
        app -> Text,
        kind -> Text,
        template_version -> Text,
        requested -> Int8,
        sent -> Int8,
        sent_within_1s -> Int8,
        sent_within_10s -> Int8,
        sent_within_1m -> Int8,
        delivered -> Int8,
        bounced -> Int8,
        complained -> Int8,
        failed -> Int8,
        codes -> Int8,
        codes_decided -> Int8,
        codes_pending -> Int8,
        verified -> Int8,
        resends -> Int8,
        verified_after_resend -> Int8,
    }

    message_events (message_id, revision) {
        message_id -> Uuid,
        revision -> Int4,
        at -> Timestamptz,
        state -> Text,
        reason -> Nullable<Text>,
        attempt_number -> Nullable<Int4>,
        provider -> Nullable<Text>,
        attempt_started_at -> Nullable<Timestamptz>,
        disposition -> Nullable<Text>,
        provider_message_id -> Nullable<Text>,
        provider_code -> Nullable<Text>,
    }

    messages (id) {
        id -> Uuid,
        kind -> Text,
        signup_id -> Nullable<Uuid>,
        command_id -> Nullable<Text>,
        code_label -> Nullable<Text>,
        schema_version -> Nullable<Text>,
        policy_version -> Text,
        template_version -> Text,
        sender_domain -> Text,
        recipient_hash -> Bytea,
        is_resend -> Bool,
        trace_id -> Nullable<Text>,
        created_at -> Timestamptz,
        expires_at -> Timestamptz,
        payload -> Nullable<Bytea>,
        withdrawn -> Nullable<Text>,
        revision -> Int4,
        state -> Text,
        reason -> Nullable<Text>,
        due_at -> Nullable<Timestamptz>,
        setbacks -> Int4,
        attempt_number -> Int4,
        provider -> Nullable<Text>,
        attempt_started_at -> Nullable<Timestamptz>,
        lease_id -> Nullable<Int8>,
        unknown_since -> Nullable<Timestamptz>,
        ruled_out -> Array<Text>,
        has_failed_over -> Bool,
        searched_at -> Nullable<Timestamptz>,
        is_in_line -> Bool,
        app -> Text,
        correlation_id -> Nullable<Text>,
        // `has_events`, `used_at` and `mailbox` are left out, and named as text: a 33rd column would double diesel's build.
    }

    new_events (app, id) {
        app -> Text,
        id -> Int8,
        at -> Timestamptz,
        name -> Text,
        subject_id -> Uuid,
        data -> Jsonb,
        recipient_hash -> Nullable<Bytea>,
    }

    outbox (message_id) {
        message_id -> Uuid,
        queue -> Text,
        traceparent -> Nullable<Text>,
        created_at -> Timestamptz,
        due_at -> Timestamptz,
        published_at -> Nullable<Timestamptz>,
        callable_at -> Nullable<Timestamptz>,
        app -> Text,
    }

    provider_doubts (provider) {
        provider -> Text,
        reason -> Nullable<Text>,
        since -> Timestamptz,
        renewed_at -> Timestamptz,
        rest_until -> Timestamptz,
        has_failed_again -> Bool,
        is_down -> Bool,
        cannot_search -> Bool,
        has_failed_check -> Bool,
        lifted_at -> Nullable<Timestamptz>,
    }

    provider_checks (provider) {
        provider -> Text,
        passed_at -> Nullable<Timestamptz>,
        mailed_at -> Nullable<Timestamptz>,
    }

    provider_health (provider, sender_domain) {
        provider -> Text,
        sender_domain -> Text,
        state -> Text,
        reason -> Text,
        provider_code -> Nullable<Text>,
        is_risky -> Bool,
        renewed_at -> Timestamptz,
    }

    provider_paces (provider) {
        provider -> Text,
        next_turn_at -> Timestamptz,
    }

    quota_counters (subject, counter) {
        counter -> Text,
        subject -> Bytea,
        hour_sends -> Int4,
        hour_ends_at -> Timestamptz,
        day_sends -> Int4,
        day_ends_at -> Timestamptz,
        hour_tagged -> Int4,
        day_tagged -> Int4,
    }

    refusals (id) {
        id -> Int8,
        at -> Timestamptz,
        route -> Text,
        layer -> Text,
        code -> Text,
        field -> Nullable<Text>,
        limit_setting -> Nullable<Text>,
        command_id -> Nullable<Text>,
        schema_version -> Nullable<Text>,
        policy_version -> Text,
        template_version -> Nullable<Text>,
        sender_domain -> Nullable<Text>,
        link_domain -> Nullable<Text>,
        recipient_hash -> Nullable<Bytea>,
        expires_at -> Nullable<Timestamptz>,
        render_result -> Nullable<Text>,
        trace_id -> Nullable<Text>,
        app -> Text,
        quota_subject -> Nullable<Bytea>,
        wait_seconds -> Nullable<Int4>,
    }

    reset_links (user_hash) {
        user_hash -> Bytea,
        token_digest -> Bytea,
        sealed_user_id -> Bytea,
        recipient_hash -> Bytea,
        message_id -> Uuid,
        expires_at -> Timestamptz,
        redeemed -> Bool,
        is_test -> Bool,
    }

    rollout_steps (id) {
        id -> Int8,
        kind -> Text,
        version -> Text,
        percent -> Int4,
        created_at -> Timestamptz,
        rolled_back_at -> Nullable<Timestamptz>,
        is_start -> Bool,
    }

    signups (id) {
        id -> Uuid,
        sealed -> Bytea,
        recipient_hash -> Bytea,
        anonymous -> Bool,
        locale -> Text,
        token_key_id -> Bytea,
        session_expires_at -> Timestamptz,
        keep_until -> Timestamptz,
        cancelled -> Bool,
        generation -> Int4,
        code_digest -> Nullable<Bytea>,
        code_length -> Int4,
        code_label -> Text,
        code_issued_at -> Timestamptz,
        code_expires_at -> Timestamptz,
        message_id -> Nullable<Uuid>,
        replaced_digests -> Array<Bytea>,
        code_guesses -> Int4,
        signup_guesses -> Int4,
        remembered_refusals -> Int4,
        verified_at -> Nullable<Timestamptz>,
        proof_expires_at -> Nullable<Timestamptz>,
        redeemed -> Bool,
        app -> Text,
    }

    suppressions (recipient_hash, blocks_recovery) {
        recipient_hash -> Bytea,
        blocks_recovery -> Bool,
        reason -> Text,
        created_at -> Timestamptz,
        expires_at -> Timestamptz,
    }

    tagged_addresses (recipient_hash) {
        recipient_hash -> Bytea,
        mailbox_hash -> Bytea,
        used_at -> Timestamptz,
    }

    template_drafts (id) {
        id -> Uuid,
        app -> Text,
        kind -> Text,
        version -> Text,
        base_version -> Text,
        files -> Jsonb,
        revision -> Int4,
        saved_in_tab -> Nullable<Uuid>,
        authors -> Array<Text>,
        author_accounts -> Array<Text>,
        approved_by -> Nullable<Text>,
        approved_digest -> Nullable<Text>,
        changed_at -> Timestamptz,
        unapproved -> Jsonb,
    }

    template_versions (kind, version) {
        kind -> Text,
        version -> Text,
        digest -> Text,
        files -> Jsonb,
        published_at -> Timestamptz,
        base_version -> Nullable<Text>,
    }

    unchecked_restores (noticed_at) {
        noticed_at -> Timestamptz,
    }

    upgrades (only_row) {
        only_row -> Bool,
        finished_level -> Int4,
    }
}

allow_tables_to_appear_in_same_query!(message_events, messages, outbox, reset_links, signups, suppressions);
allow_tables_to_appear_in_same_query!(event_feeds, events);
