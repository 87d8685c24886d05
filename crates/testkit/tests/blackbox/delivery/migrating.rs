//! `onceword migrate` beside live traffic and other migrators, and the step that ends the way back.

use std::process::Stdio;

use diesel::{Connection, PgConnection};
use onceword_contracts::MailKind;
use onceword_publishing::built_in_templates::{Deployment, publish};
use onceword_templates::{TemplateSource, built_in};
use onceword_testkit::{Role, Stack};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use super::symptoms::{assert_doctor_blames, wait_until_unready_for};
use super::upgrade::BACK_TO_FIRST_SCHEMA;
use super::*;
use crate::signup::locks::hold;

async fn without_services() -> Result<Stack> {
    crate::reset::api_only().replicas(0).start().await
}

async fn spawn_migrate(stack: &Stack) -> Result<Child> {
    Ok(stack.cli_command().await?.arg("migrate").stderr(Stdio::piped()).stdout(Stdio::null()).spawn()?)
}

async fn assert_first_says(migrate: &mut Child, words: &str) -> Result<()> {
    let line = BufReader::new(migrate.stderr.as_mut().unwrap()).lines().next_line().await?;
    assert!(line.as_ref().is_some_and(|line| line.contains(words)), "{line:?}");
    Ok(())
}

async fn finished_level(stack: &Stack) -> Result<i32> {
    stack.database().value("SELECT finished_level FROM upgrades").await
}

#[tokio::test]
async fn migrate_waits_for_a_backup_without_holding_up_other_statements() -> Result<()> {
    let stack = &without_services().await?;
    stack.database().execute(BACK_TO_FIRST_SCHEMA).await?;
    let backup = hold(stack, "LOCK TABLE messages IN ACCESS SHARE MODE")?;
    let mut migrate = spawn_migrate(stack).await?;
    let is_queued = "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'messages'::regclass AND NOT granted";
    wait_until("migrate to ask for the table", async || stack.database().value(is_queued).await).await?;
    stack.database().execute("SET lock_timeout = '1min'; SELECT FROM messages").await?;
    assert_first_says(&mut migrate, "Waiting for a table").await?;

    drop(backup);
    assert!(migrate.wait().await?.success());
    Ok(())
}

#[tokio::test]
async fn an_index_is_built_beside_writers_and_again_after_an_interruption() -> Result<()> {
    let stack = &without_services().await?;
    let database = stack.database();
    let undo =
        "DROP INDEX outbox_line; DELETE FROM __diesel_schema_migrations WHERE version = '20261226000002'";
    database.execute(undo).await?;
    let writer = hold(stack, "LOCK TABLE outbox IN ROW EXCLUSIVE MODE")?;
    let mut first = spawn_migrate(stack).await?;
    let is_valid = "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('outbox_line')";
    wait_until("the build to begin", async || Ok(database.value::<Option<bool>>(is_valid).await?.is_some()))
        .await?;
    database.execute("BEGIN; LOCK TABLE outbox IN ROW EXCLUSIVE MODE NOWAIT; COMMIT").await?;

    let mut second = spawn_migrate(stack).await?;
    assert_first_says(&mut second, "Waiting for another").await?;
    let interrupt = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND query LIKE 'CREATE INDEX CONCURRENTLY%'";
    database.execute(interrupt).await?;
    assert!(!first.wait().await?.success());
    assert!(!database.value::<bool>(is_valid).await?);

    drop(writer);
    assert!(second.wait().await?.success());
    assert!(database.value::<bool>(is_valid).await?);
    Ok(())
}

#[tokio::test]
async fn migrate_refuses_beside_a_release_that_is_too_old_to_run_beside_it() -> Result<()> {
    let stack = &without_services().await?;
    stack.database().execute(BACK_TO_FIRST_SCHEMA).await?;
    for role in [Role::Sender, Role::Owner] {
        // That release gives its connections no application name.
        let _oldest = PgConnection::establish(&stack.database().url(role))?;
        let refused = stack.cli(&["migrate"]).await?;
        assert!(
            refused.stderr.contains("still connected as") && refused.stderr.contains(role.name()),
            "{refused:?}"
        );
        assert!(!refused.status.success() && refused.stdout.is_empty(), "{refused:?}");
    }
    let _script = PgConnection::establish(&stack.database().url(Role::Owner))?;
    stack.cli(&["migrate", "--force"]).await?.success()?;
    stack.cli(&["migrate"]).await?.success().map(drop)
}

#[tokio::test]
async fn a_new_database_starts_finished_and_an_upgraded_one_waits_for_the_previous_release_to_leave()
-> Result<()> {
    let stack = &crate::reset::api_only().start().await?;
    assert_eq!(finished_level(stack).await?, 2);
    stack.database().execute("UPDATE upgrades SET finished_level = 1").await?;
    let url = stack.database().url(Role::Sender);
    let previous = PgConnection::establish(&format!("{url}?application_name=onceword"))?;
    assert!(stack.cli(&["migrate"]).await?.success()?.contains("can still roll back"));
    let refused = stack.cli(&["migrate", "--finish"]).await?;
    assert!(refused.stderr.contains("still connected as onceword_sender."), "{}", refused.stderr);
    assert_eq!((refused.status.success(), finished_level(stack).await?), (false, 1));

    assert!(stack.cli(&["migrate", "--finish", "--force"]).await?.success()?.contains("upgrade is finished"));
    assert_eq!(finished_level(stack).await?, 2);
    drop(previous);
    assert!(stack.cli(&["migrate", "--finish"]).await?.success()?.contains("finished already"));
    Ok(())
}

#[tokio::test]
async fn a_release_that_a_newer_one_has_left_behind_says_so() -> Result<()> {
    let stack = &crate::reset::api_only().start().await?;
    stack.database().execute("UPDATE upgrades SET finished_level = finished_level + 1").await?;
    wait_until_unready_for(&stack.replica(Service::Api), "a newer release").await?;
    assert_doctor_blames(stack, "upgrade", "a newer release").await?;
    assert!(stack.cli(&["migrate", "--finish"]).await?.stderr.contains("a newer release"));
    assert_eq!(finished_level(stack).await?, 3);
    Ok(())
}

#[tokio::test]
async fn a_later_built_in_version_is_chosen_only_by_a_new_deployment() -> Result<()> {
    let stack = &without_services().await?;
    let conn = &mut PgConnection::establish(&stack.database().url(Role::Owner))?;
    // Back to `v1`, as in an old deployment.
    stack.cli(&["templates", "rollback", "signup"]).await?.success()?;
    let signup = built_in().into_iter().find(|source| source.kind == MailKind::SIGNUP).unwrap();
    let shipped = [built_in(), vec![signup.renamed("onceword-99").unwrap()]].concat();
    let shares = async || {
        let list = stack.cli(&["templates", "list"]).await?.success()?;
        let rows = list.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        let ours = rows.filter(|row| row[0] == "signup" && ["v1", "onceword-99"].contains(&row[1]));
        anyhow::Ok(Vec::from_iter(ours.map(|row| row[1..3].join(" "))))
    };
    for (deployment, expected) in
        [(Deployment::Upgraded, vec!["v1 100%"]), (Deployment::New, vec!["v1 -", "onceword-99 100%"])]
    {
        assert!(publish(conn, &shipped, deployment)?.is_empty());
        assert_eq!(shares().await?, expected, "{deployment:?}");
    }

    let same_name = [TemplateSource { files: Default::default(), ..shipped.last().unwrap().clone() }];
    assert_eq!(publish(conn, &same_name, Deployment::Upgraded)?, [&same_name[0]]);
    Ok(())
}
