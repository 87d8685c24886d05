//! Dumps, copies and point-in-time recoveries: everything that was live in them ends.

use onceword_testkit::PgBouncer;

use super::*;

/// What a backup holds, and what has happened since.
struct Overtaken {
    used: Secrets,
    cursor: String,
}

/// Takes a backup that has a live link, a proof and a waiting reset. Then all three are used or sent.
async fn overtake(site: &Site, back_up: impl Future<Output = Result<()>>) -> Result<Overtaken> {
    let serve = site.serve().await?;
    let (used, cursor) = (site.secrets(&serve).await?, serve.cursor().await?);
    serve.stop().await?;
    let api = site.api_alone().await?;
    api.issue("waiting").await?;
    api.stop().await?;
    back_up.await?;
    let serve = site.serve().await?;
    assert_eq!(serve.redeem_both(&used).await?, [200; 2]);
    site.wait_until_settled().await?;
    serve.stop().await.map(|()| Overtaken { used, cursor })
}

/// Two copies start together. One of them cleans up, and neither is told to.
async fn assert_cleaned_up_once(site: &Site, Overtaken { used, cursor }: &Overtaken) -> Result<()> {
    let foreseen = site.doctor_on_restores().await?.unwrap_or_default();
    let (first, second) = tokio::try_join!(site.serve(), site.serve())?;
    assert_eq!(first.redeem_both(used).await?, [410; 2]);
    assert_says(&foreseen, &["warning", "has not started"]);
    assert_eq!(second.redeem_link(&site.token("waiting", 1).await?).await?, 410);
    first.api.get(&format!("/v1/events?after={cursor}")).await?.assert_refused(410, "CURSOR_EXPIRED");
    let new = site.secrets(&second).await?;
    assert_eq!(site.copies("waiting"), 1);

    wait_until("the log to say so", async || Ok(first.clean_ups()? + second.clean_ups()? > 0)).await?;
    assert_eq!(first.clean_ups()? + second.clean_ups()?, 1);
    tokio::try_join!(first.stop(), second.stop())?;
    assert_eq!(site.serve().await?.redeem_both(&new).await?, [200; 2]);
    Ok(())
}

#[tokio::test]
async fn a_restored_dump_is_cleaned_up_and_doctor_lists_its_keys_until_they_are_confirmed() -> Result<()> {
    let site = Site::start().await?;
    site.run(&["api-keys", "create", "leaked", "--scopes", "reset"]).await?.success()?;
    site.run(&["console", "keys", "create", "staff@example.com", "--roles", "support"]).await?.success()?;
    let overtaken = overtake(&site, site.dump()).await?;
    assert_eq!(site.doctor_on_restores().await?, None);
    site.administer(&site.postgres, &format!("DROP DATABASE {DATABASE} WITH (FORCE)")).await?;
    site.administer(&site.postgres, &format!("CREATE DATABASE {DATABASE} OWNER onceword")).await?;
    site.load_dump(&["--single-transaction"]).await?;
    assert_cleaned_up_once(&site, &overtaken).await?;

    site.run(&["api-keys", "create", "newer", "--scopes", "reset"]).await?.success()?;
    let found = site.doctor_on_restores().await?.unwrap_or_default();
    assert_says(&found, &["warning", "backend", "leaked", "staff@example.com", "api-keys confirm"]);
    assert!(!found.contains("newer"), "{found}");
    site.run(&["api-keys", "confirm"]).await?.success()?;
    assert_eq!(site.doctor_on_restores().await?, None);
    Ok(())
}

#[tokio::test]
async fn staging_on_a_copy_with_the_same_keys_mails_nobody_and_leaves_production_alone() -> Result<()> {
    let site = Site::start().await?;
    let copy = format!("CREATE DATABASE staging OWNER onceword TEMPLATE {DATABASE}");
    let overtaken = overtake(&site, async { site.administer(&site.postgres, &copy).await.map(drop) }).await?;
    site.use_database(site.postgres.address(), "staging");
    assert_cleaned_up_once(&site, &overtaken).await?;

    site.use_database(site.postgres.address(), DATABASE);
    assert_eq!(site.serve().await?.redeem_link(&site.token("waiting", 1).await?).await?, 200);
    Ok(())
}

#[tokio::test]
async fn a_point_in_time_recovery_is_cleaned_up() -> Result<()> {
    let site = Site::start().await?;
    let recovered = site.postgres.base_backup().await?;
    let overtaken = overtake(&site, site.postgres.name_this_moment("earlier")).await?;
    recovered.recover(&site.postgres, "earlier").await?;
    site.use_database(recovered.address(), DATABASE);
    assert_cleaned_up_once(&site, &overtaken).await
}

#[tokio::test]
async fn a_recovery_that_began_before_the_services_last_wrote_is_no_standby() -> Result<()> {
    let site = Site::start().await?;
    let recovered = site.postgres.base_backup().await?;
    let overtaken = overtake(&site, site.postgres.name_this_moment("earlier")).await?;
    recovered.recover(&site.postgres, "earlier").await?;
    site.use_database(recovered.address(), DATABASE);
    // As if it had replayed notes that production wrote while it was recovering.
    site.query("UPDATE last_seen SET at = now(), written_by = txid_current()").await?;
    assert_cleaned_up_once(&site, &overtaken).await
}

#[tokio::test]
async fn a_restore_under_a_running_service_revives_nothing_even_behind_a_pooler() -> Result<()> {
    let site = Site::start().await?;
    let pooler = PgBouncer::start(&site.postgres).await?;
    let pooled = site.postgres.url(Role::Owner, pooler.address(), DATABASE);
    for settings in [&[][..], &[("database.url", &pooled[..]), ("database.transaction_pooler", "true")]] {
        let serve = site.launch("onceword", &["serve"], settings).await?;
        let used = site.secrets(&serve).await?;
        site.dump().await?;
        assert_eq!(serve.redeem_both(&used).await?, [200; 2]);
        // Its locks may meet those of the service in another order.
        let restore = async || Ok(site.load_dump(&["--clean", "--single-transaction"]).await.is_ok());
        wait_until("the restore", restore).await?;
        assert_eq!(status_of(serve.reset("links/inspect", json!({ "token": used.token }))).await?, 410);
        assert_eq!(serve.redeem_both(&used).await?, [410; 2]);
        assert_eq!(serve.redeem_both(&site.secrets(&serve).await?).await?, [200; 2]);
    }
    Ok(())
}

#[tokio::test]
async fn the_clean_up_waits_until_the_whole_dump_is_loaded() -> Result<()> {
    let site = Site::start().await?;
    let Overtaken { used, .. } = overtake(&site, site.dump()).await?;
    site.administer(&site.postgres, "CREATE DATABASE loading OWNER onceword").await?;
    site.use_database(site.postgres.address(), "loading");
    let entries = site.tool("pg_restore", &["--list", "onceword.dump"]).await?;
    let (first, rest) =
        entries.split_at(entries.find(" TABLE DATA public reset_links ").context("no links")?);
    let (first, begun_line) = first.rsplit_once('\n').context("no earlier entry")?;
    fs::write(site.at.folder().join("first"), first)?;
    fs::write(site.at.folder().join("rest"), [begun_line, rest].concat())?;

    site.load_dump(&["--use-list=first"]).await?;
    assert_says(&site.run(&["after-restore"]).await?.stderr, &["still being loaded"]);
    site.load_dump(&["--use-list=rest"]).await?;
    assert_eq!(site.serve().await?.redeem_both(&used).await?, [410; 2]);
    Ok(())
}

#[tokio::test]
async fn after_restore_refuses_beside_a_running_service_and_cleans_up_a_disk_snapshot() -> Result<()> {
    let site = Site::start().await?;
    let serve = site.serve().await?;
    let used = site.secrets(&serve).await?;
    let refused = site.run(&["after-restore"]).await?;
    assert!(!refused.status.success() && refused.stderr.contains("is running"), "{refused:?}");
    let snapshot = site.postgres.base_backup().await?;
    assert_eq!(serve.redeem_both(&used).await?, [200; 2]);
    serve.stop().await?;
    // The previous release writes no notes, and is known by its connections.
    let url = format!("{}?application_name=onceword", site.url());
    let _previous = <diesel::PgConnection as diesel::Connection>::establish(&url)?;
    assert_says(&site.run(&["after-restore"]).await?.stderr, &["is running"]);

    snapshot.start().await?;
    site.use_database(snapshot.address(), DATABASE);
    assert_says(&site.run(&["after-restore"]).await?.success()?, &["links ended: 1", "backend"]);
    let serve = site.serve().await?;
    assert_eq!((serve.redeem_both(&used).await?, serve.clean_ups()?), ([410; 2], 0));
    Ok(())
}
