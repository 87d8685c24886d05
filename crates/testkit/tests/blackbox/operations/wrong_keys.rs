//! The database knows its keys and applications. A process or command with others refuses.

use std::fs;

use onceword_testkit::{CliOutput, Replica, Service, variable, wait_until};

use super::*;

async fn run_with(stack: &Stack, setting: &str, value: &str, line: &str) -> Result<CliOutput> {
    CliOutput::of(stack.cli_command().await?.env(variable(setting), value).args(line.split(' '))).await
}

async fn assert_does_not_start(replica: &Replica, phrases: &[&str]) {
    let error = replica.start().await.expect_err("it became ready");
    assert_says(&format!("{error:#}"), phrases);
}

async fn id_of(stack: &Stack, name: &str) -> Result<String> {
    let list = run(stack, "keys list").await?;
    let line = list.lines().find(|line| line.starts_with(name)).unwrap();
    Ok(line.split_whitespace().nth(1).unwrap().to_owned())
}

#[tokio::test]
async fn a_process_with_another_key_refuses_to_start_and_says_which() -> Result<()> {
    let stack = &reset::builder().start().await?;
    let (signup, other) = (stack.signup(ANA).await?, run(stack, "keys generate").await?);
    for (service, name) in [
        (Service::Api, "index"),
        (Service::Api, "code"),
        (Service::Api, "payload"),
        (Service::Sender, "payload"),
        (Service::Console, "index"),
    ] {
        let (setting, id) = (format!("keys.{name}"), id_of(stack, name).await?);
        let phrases = [&setting[..], &id, "keys replace"];
        assert_does_not_start(stack.prepare(service).await?.set(&setting, &other), &phrases).await;
        assert_does_not_start(stack.prepare_serve().await?.set(&setting, &other), &phrases).await;
    }
    let api = onceword_testkit::Api::new(vec![stack.replica(Service::Api).url()], stack.api_key());
    api.confirm(&signup.session, &signup.code).await?.assert_status(200);
    Ok(())
}

#[tokio::test]
async fn a_command_with_another_index_key_refuses_and_changes_nothing() -> Result<()> {
    let stack = &reset::api_only().start().await?;
    stack.api().start(ANA).await?.assert_status(202);
    let other = run(stack, "keys generate").await?;
    for command in ["erase", "explain", "limits clear", "suppressions lift"] {
        let output = run_with(stack, "keys.index", &other, &format!("{command} {ANA}")).await?;
        assert!(!output.status.success() && output.stderr.contains("keys.index"), "{command}: {output:?}");
    }
    let doctor = run_with(stack, "keys.index", &other, "doctor").await?;
    assert_says(&doctor.stdout, &["failed   keys.index"]);
    assert_says(&run(stack, &format!("erase {ANA}")).await?, &["Erased"]);
    Ok(())
}

#[tokio::test]
async fn replacing_a_key_is_a_command_and_stops_each_process_that_has_the_old_one() -> Result<()> {
    let stack = &reset::builder().start().await?;
    let api = stack.replica(Service::Api);
    reset::issue(stack, "ana", ANA).await?.assert_status(202);
    let token = reset::token_in(&stack.inbox().wait_for_mail(ANA, 1).await?)?;
    let old_key = fs::read_to_string(stack.folder().join("keys/index"))?;
    api.set("keys.index", old_key).restart().await?;
    fs::write(stack.folder().join("keys/index"), run(stack, "keys generate").await?)?;
    // A link that is filed under the old key could not be revoked any more.
    assert_says(&run(stack, "keys replace index").await?, &["keys.index"]);
    wait_until("the api to stop", async || Ok(api.ensure_running().is_err())).await?;
    api.set("keys.index", "").start().await?;
    reset::post(stack, "links/redeem", json!({ "token": token })).await?.assert_refused(410, "TOKEN_INVALID");

    for name in ["code", "payload"] {
        fs::write(stack.folder().join("keys").join(name), run(stack, "keys generate").await?)?;
    }
    run(stack, "keys replace code payload").await?;
    // These have the new keys in their files.
    for replica in [api, stack.replica(Service::Sender)] {
        wait_until("the service to reload", async || {
            Ok(crate::deploy::reloads(&replica, "applied").await? > 0.0)
        })
        .await?;
    }
    crate::deploy::verify_a_signup(stack.api(), stack.inbox(), BOB).await?;
    run(stack, "doctor").await.map(drop)
}

#[tokio::test]
async fn a_ring_must_keep_each_key_that_was_active_until_it_is_retired() -> Result<()> {
    let stack = &reset::api_only().start().await?;
    let (api, file) = (stack.replica(Service::Api), stack.folder().join("keys/code"));
    let (old_ring, old) = (fs::read_to_string(&file)?, id_of(stack, "code").await?);
    let new = run(stack, "keys add code").await?;
    run(stack, &format!("keys activate code {}", new.trim())).await?;
    api.restart().await?;

    let new_alone = fs::read_to_string(&file)?.replace(&old_ring, "");
    assert_does_not_start(stack.prepare(Service::Api).await?.set("keys.code", &old_ring), &[new.trim()])
        .await;
    assert_does_not_start(stack.prepare(Service::Api).await?.set("keys.code", &new_alone), &[&old]).await;
    run(stack, &format!("keys retire code {old}")).await?;
    api.restart().await
}

#[tokio::test]
async fn a_database_of_the_last_release_learns_its_keys_from_its_rows() -> Result<()> {
    let stack = &reset::api_only().start().await?;
    stack.api().start(ANA).await?.assert_status(202);
    stack.replica(Service::Api).stop().await?;
    stack.database().execute("DELETE FROM known_keys").await?;
    run(stack, "migrate").await?;
    let other = run(stack, "keys generate").await?;
    for setting in ["keys.index", "keys.code", "keys.payload"] {
        assert_does_not_start(stack.prepare(Service::Api).await?.set(setting, &other), &[setting]).await;
    }
    stack.replica(Service::Api).start().await
}

#[tokio::test]
async fn a_renamed_application_stops_start_up_until_its_keys_are_revoked() -> Result<()> {
    let stack = &reset::api_only().app("zephir").start().await?;
    let mut create = stack.cli_command().await?;
    create.env(variable("apps.zephyr.brand.name"), "Zephyr");
    CliOutput::of(create.args("api-keys create backend --scopes signup --app zephyr".split(' ')))
        .await?
        .success()?;
    let copy = stack.prepare(Service::Api).await?;
    assert_does_not_start(&copy, &["apps.zephyr", "api-keys revoke backend --app zephyr"]).await;
    run(stack, "api-keys revoke backend --app zephyr").await?;
    copy.start().await
}
