//! What each database role and broker user is denied. Every other test shows that they have enough.

use anyhow::Result;
use lapin::options::{BasicGetOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Connection, ConnectionProperties, ExchangeKind};
use onceword_testkit::{DEAD_QUEUE, RabbitMq, Role, SIGNUP_QUEUE, Service, Stack};
use url::Url;

use super::assert_fails;

/// Each statement, and the only roles of a deployment besides the owner that may run it.
const ALLOWED: &[(&str, &[Role])] = &[
    ("SELECT code_digest FROM signups", &[Role::Api]),
    ("SELECT replaced_digests FROM signups", &[Role::Api]),
    ("SELECT sealed FROM signups", &[Role::Api]),
    ("SELECT token_digest FROM reset_links", &[Role::Api]),
    ("SELECT sealed_user_id FROM reset_links", &[Role::Api]),
    ("SELECT digest FROM api_keys", &[Role::Api]),
    ("SELECT fingerprint FROM idempotency_keys", &[Role::Api]),
    ("SELECT outcome FROM idempotency_keys", &[Role::Api]),
    ("SELECT recipient_hash FROM refusals", &[Role::Api, Role::Console]),
    ("SELECT payload FROM messages", &[Role::Api, Role::Sender]),
    ("SELECT recipient_hash FROM messages", &[Role::Api, Role::Sender, Role::Console]),
    ("SELECT message_id FROM outbox", &[Role::Api, Role::Relay, Role::Sender, Role::Console]),
    ("SELECT files FROM template_versions", &[Role::Api, Role::Sender, Role::Publisher, Role::Console]),
    ("UPDATE signups SET verified_at = now()", &[Role::Api]),
    ("UPDATE messages SET payload = NULL", &[Role::Api, Role::Sender]),
    ("UPDATE messages SET withdrawn = NULL", &[Role::Api]),
    ("UPDATE messages SET used_at = NULL", &[Role::Api]),
    ("SELECT used_at FROM messages", &[Role::Api, Role::Relay, Role::Sender, Role::Console]),
    ("UPDATE messages SET kind = 'sign_in'", &[]),
    ("UPDATE messages SET expires_at = now()", &[]),
    ("UPDATE message_events SET reason = NULL", &[]),
    ("DELETE FROM message_events", &[Role::Relay]),
    ("DELETE FROM refusals", &[Role::Relay]),
    ("INSERT INTO api_keys (name, digest, scopes) VALUES ('mine', 'x', '{}')", &[]),
    ("UPDATE app_switches SET signups_paused = true", &[]),
    ("UPDATE switches SET signups_paused = true", &[]),
    (
        "INSERT INTO template_versions (kind, version, digest, files) VALUES ('signup', 'x', '', '{}')",
        &[Role::Publisher, Role::Console],
    ),
    (
        "INSERT INTO rollout_steps (kind, version, percent) VALUES ('signup', 'v1', 5)",
        &[Role::Publisher, Role::Console],
    ),
    ("TRUNCATE messages", &[]),
    ("INSERT INTO messages (id) SELECT NULL WHERE false", &[Role::Api]),
    ("DELETE FROM messages", &[Role::Relay]),
    ("UPDATE template_versions SET files = '{}'", &[]),
    ("SELECT digest FROM console_keys", &[Role::Console]),
    ("INSERT INTO console_keys (digest, person, roles, expires_at) VALUES ('x', 'me', '{}', now())", &[]),
    ("UPDATE console_keys SET roles = '{}'", &[]),
    ("SELECT digest FROM console_sessions", &[Role::Console]),
    ("INSERT INTO console_log (person, action, detail) VALUES ('me', 'looked', '')", &[Role::Console]),
    ("UPDATE console_log SET person = 'another'", &[]),
    ("DELETE FROM console_log", &[Role::Relay]),
    ("SELECT detail FROM console_log", &[Role::Console]),
    ("SELECT recipient_hash FROM signups", &[Role::Api, Role::Console]),
    ("DELETE FROM arrival_troubles", &[Role::Relay]),
    ("DELETE FROM known_keys", &[]),
    ("TRUNCATE console_log", &[]),
];

#[tokio::test]
async fn each_role_and_broker_user_is_denied_what_it_does_not_need() -> Result<()> {
    let stack = Stack::builder().without_mailpit().replicas(0).replicas_of(Service::Relay, 1).start().await?;
    for role in [Role::Api, Role::Relay, Role::Sender, Role::Publisher, Role::Console] {
        for (statement, allowed) in ALLOWED {
            let outcome = stack.database().execute_as(role, &format!("BEGIN; {statement}; ROLLBACK")).await;
            let is_denied =
                outcome.as_ref().is_err_and(|error| error.to_string().contains("permission denied"));
            let is_right = if allowed.contains(&role) { outcome.is_ok() } else { is_denied };
            assert!(is_right, "{role:?}: {statement}: {outcome:?}");
        }
        assert_fails(
            stack.database().execute_as(role, "DROP FUNCTION onceword_now CASCADE").await,
            "must be owner",
        );
    }

    for user in [RabbitMq::RELAY, RabbitMq::SENDER] {
        let (get, durable) = (BasicGetOptions::default(), QueueDeclareOptions::durable());
        let connection = connect_as(&stack, user).await?;
        let channel = async || -> Result<Channel> { Ok(connection.create_channel().await?) };
        channel().await?.basic_get(SIGNUP_QUEUE.into(), get).await?;
        assert_refused(channel().await?.basic_get(DEAD_QUEUE.into(), get).await);
        assert_refused(channel().await?.queue_declare("mine".into(), durable, FieldTable::default()).await);
        let (kind, options) = (ExchangeKind::Fanout, ExchangeDeclareOptions::default());
        assert_refused(
            channel().await?.exchange_declare("mine".into(), kind, options, FieldTable::default()).await,
        );
    }
    Ok(())
}

#[tokio::test]
async fn migrate_takes_from_other_roles_what_lets_them_write() -> Result<()> {
    let stack = Stack::builder().without_mailpit().provision().await?;
    let (database, id) = (stack.database(), &onceword_testkit::random_key()[..8]);
    let as_role = async |role: &str, statement: &str| {
        database.execute_as(Role::Superuser, &format!("SET ROLE {role}_{id}; {statement}")).await
    };
    database.execute_as(Role::Superuser, &format!("CREATE ROLE anon_{id}; CREATE ROLE backup_{id}")).await?;
    let defaults = format!(
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO anon_{id}, PUBLIC;
         ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO anon_{id};
         ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO backup_{id};
         CREATE TABLE the_products_own (id int)"
    );
    database.execute(&defaults).await?;
    stack.cli(&["init"]).await?.success()?;
    stack.cli(&["migrate"]).await?.success()?;

    let add_key = "INSERT INTO api_keys (name, digest, scopes) VALUES ('mine', 'x', '{}')";
    for statement in [
        add_key,
        "SELECT payload FROM messages",
        "DELETE FROM __diesel_schema_migrations",
        "SELECT setval('refusals_id_seq', 1)",
    ] {
        assert_fails(as_role("anon", statement).await, "permission denied");
    }
    assert_fails(
        database.execute_as(Role::Console, "SELECT payload FROM messages").await,
        "permission denied",
    );
    as_role("anon", "INSERT INTO the_products_own VALUES (1)").await?;
    as_role("backup", "SELECT FROM messages").await?;

    // As an earlier release, or a restore, leaves them.
    let earlier = format!(
        "GRANT INSERT (name, digest, scopes) ON api_keys TO anon_{id}; GRANT SELECT ON signups TO onceword_console"
    );
    database.execute(&earlier).await?;
    let doctor = stack.cli(&["doctor"]).await?.stdout;
    assert!(
        doctor.lines().any(|line| line.starts_with("failed") && line.contains(&format!("anon_{id}"))),
        "{doctor}"
    );
    stack.cli(&["migrate"]).await?.success()?;
    assert_fails(as_role("anon", add_key).await, "permission denied");
    assert_fails(database.execute_as(Role::Console, "SELECT sealed FROM signups").await, "permission denied");
    Ok(())
}

async fn connect_as(stack: &Stack, user: &str) -> Result<Connection> {
    let mut url = Url::parse(stack.broker().url())?;
    url.set_username(user).expect("the URL has a host");
    Ok(Connection::connect(url.as_str(), ConnectionProperties::default()).await?)
}

#[track_caller]
fn assert_refused<T>(outcome: lapin::Result<T>) {
    assert_fails(outcome.map_err(Into::into), "ACCESS_REFUSED");
}
