//! A promoted standby may lack the last commits, and looks the same as one that has them all.

use super::*;

/// Promotes the standby, and gives a service on it: `api` itself if that is to keep running.
async fn fail_over(
    site: &Site,
    standby: &Postgres,
    mut api: Running,
    keeps_running: bool,
) -> Result<Running> {
    site.postgres.kill().await?;
    if !keeps_running {
        api.process.signal(Signal::SIGKILL)?;
    }
    standby.promote().await?;
    site.use_database(standby.address(), DATABASE);
    if !keeps_running {
        return site.api_alone().await;
    }
    api.wait_until_ready().await.map(|()| api)
}

async fn lose_the_last_commits(keeps_running: bool) -> Result<()> {
    let site = Site::start().await?;
    let standby = site.postgres.start_standby().await?;
    site.list_both(&standby);
    let (api, serve) = tokio::try_join!(site.api_alone(), site.serve())?;
    let used = site.secrets(&serve).await?;
    serve.issue("revoked").await?;
    let pending = serve.start("pending").await?;
    site.wait_until_settled().await?;
    serve.stop().await?;
    api.issue("queued").await?;
    let queued = api.start("queued-signup").await?;
    standby.catch_up_with(&site.postgres).await?;
    standby.stop_following().await?;

    let serve = site.serve().await?;
    assert_eq!(api.redeem_both(&used).await?, [200; 2]);
    api.reset("links/revoke", json!({ "user_id": "revoked" })).await?.assert_status(204);
    assert_eq!(api.redeem_link(&site.token("queued", 1).await?).await?, 200);
    let mut used_codes = Vec::new();
    for (session, name) in [(pending, "pending"), (queued, "queued-signup")] {
        let mail = site.mail(name, 1).await?;
        api.api.redeem(&api.prove(&session, &mail).await?).await?.assert_status(200);
        used_codes.push(api.api.confirm(&session, &code_in(&mail)?).save());
    }
    let cursor = api.cursor().await?;
    serve.stop().await?;

    let api = fail_over(&site, &standby, api, keeps_running).await?;
    assert_eq!(api.redeem_both(&used).await?, [410; 2]);
    for name in ["revoked", "queued"] {
        assert_eq!(api.redeem_link(&site.token(name, 1).await?).await?, 410, "{name}");
    }
    for confirm in &used_codes {
        assert_ne!(api.api.restore(confirm)?.await?.status, 200);
    }
    // These give out again the positions that the cursor has passed.
    let serve = site.serve().await?;
    for _ in 0..3 {
        site.secrets(&serve).await?;
    }
    api.api.get(&format!("/v1/events?after={cursor}")).await?.assert_refused(410, "CURSOR_EXPIRED");
    assert_says(&site.doctor_on_restores().await?.unwrap_or_default(), &["warning", "backend"]);
    Ok(())
}

#[tokio::test]
async fn a_standby_that_lacks_the_last_commits_revives_nothing_for_a_service_that_kept_running() -> Result<()>
{
    lose_the_last_commits(true).await
}

#[tokio::test]
async fn a_standby_that_lacks_the_last_commits_revives_nothing_for_a_new_process() -> Result<()> {
    lose_the_last_commits(false).await
}

#[tokio::test]
async fn a_failover_that_lost_nothing_sends_all_waiting_mail_once_and_its_secrets_work() -> Result<()> {
    for keeps_running in [true, false] {
        let site = Site::start().await?;
        let standby = site.postgres.start_standby().await?;
        site.administer(&site.postgres, "ALTER SYSTEM SET synchronous_standby_names = '*'").await?;
        site.administer(&site.postgres, "SELECT pg_reload_conf()").await?;
        site.list_both(&standby);
        let api = site.api_alone().await?;
        api.issue("link").await?;
        let session = api.start("code").await?;
        let changed = json!({ "user_id": "notice", "to": address("notice") });
        api.reset("completions", changed).await?.assert_status(202);
        api.reset("emails", crate::reset::command(json!({ "to": address("command") })))
            .await?
            .assert_status(202);
        standby.catch_up_with(&site.postgres).await?;

        let api = fail_over(&site, &standby, api, keeps_running).await?;
        let _serve = site.serve().await?;
        site.wait_until_settled().await?;
        assert_eq!(["link", "code", "notice", "command"].map(|name| site.copies(name)), [1; 4]);
        assert_eq!(api.redeem_link(&site.token("link", 1).await?).await?, 200);
        api.prove(&session, &site.mail("code", 1).await?).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_standby_that_lacks_only_the_services_own_notes_sends_the_waiting_mail() -> Result<()> {
    let site = Site::start().await?;
    let standby = site.postgres.start_standby().await?;
    site.list_both(&standby);
    let api = site.api_alone().await?;
    api.issue("waiting").await?;
    standby.catch_up_with(&site.postgres).await?;
    standby.stop_following().await?;
    let last_seen = async || site.query("SELECT at FROM last_seen").await;
    // After two more notes, the api surely remembers one that the standby lacks.
    for _ in 0..2 {
        let before = last_seen().await?;
        wait_until("another note", async || Ok(last_seen().await? != before)).await?;
    }

    let api = fail_over(&site, &standby, api, true).await?;
    let _serve = site.serve().await?;
    assert_eq!(api.redeem_link(&site.token("waiting", 1).await?).await?, 200);
    Ok(())
}
