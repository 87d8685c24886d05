//! What must not be taken for a restore, and the way to move a database with everything in it.

use onceword_testkit::PgBouncer;

use super::*;

#[tokio::test]
async fn restarts_crashes_vacuum_a_pooler_and_copies_that_start_together_end_nothing() -> Result<()> {
    let site = Site::start().await?;
    let (mut serve, second, third) = tokio::try_join!(site.serve(), site.serve(), site.serve())?;
    let live = site.secrets(&serve).await?;
    drop((second, third));

    site.postgres.stop().await?;
    site.postgres.start().await?;
    serve.wait_until_ready().await?;
    site.postgres.kill().await?;
    site.postgres.start().await?;
    serve.wait_until_ready().await?;
    for maintenance in ["VACUUM FULL", "VACUUM (FULL, FREEZE)", "VACUUM FREEZE", "REINDEX SCHEMA public"] {
        site.query(maintenance).await?;
    }
    site.secrets(&serve).await?;
    assert_eq!(serve.clean_ups()?, 0);
    drop(serve);

    // Also while no service runs, and under another name.
    site.query("VACUUM (FULL, FREEZE)").await?;
    site.postgres.kill().await?;
    site.postgres.start().await?;
    site.administer(&site.postgres, &format!("ALTER DATABASE {DATABASE} RENAME TO renamed")).await?;
    let pooler = PgBouncer::start(&site.postgres).await?;
    site.use_database(pooler.address(), "renamed");
    let pooled =
        || site.launch("onceword", &["serve", "--migrate"], &[("database.transaction_pooler", "true")]);
    let (first, second) = tokio::try_join!(pooled(), pooled())?;
    site.secrets(&second).await?;
    assert_eq!(first.redeem_both(&live).await?, [200; 2]);
    site.use_database(site.postgres.address(), "renamed");
    assert_eq!(site.doctor_on_restores().await?, None);
    Ok(())
}

#[tokio::test]
async fn after_move_keeps_everything_across_pg_upgrade_and_a_planned_dump() -> Result<()> {
    let site = Site::start().await?;
    let serve = site.serve().await?;
    let (live, cursor) = (site.secrets(&serve).await?, serve.cursor().await?);
    serve.stop().await?;
    let api = site.api_alone().await?;
    api.issue("waiting").await?;
    api.stop().await?;

    let upgraded = site.postgres.upgrade().await?;
    site.use_database(upgraded.address(), DATABASE);
    assert_says(&site.doctor_on_restores().await?.unwrap_or_default(), &["after-move"]);
    assert_says(&site.run(&["after-move"]).await?.success()?, &["kept"]);
    site.dump().await?;
    site.administer(&upgraded, "CREATE DATABASE moved OWNER onceword").await?;
    site.use_database(upgraded.address(), "moved");
    site.load_dump(&[]).await?;
    site.run(&["after-move"]).await?.success()?;

    let serve = site.serve().await?;
    assert_eq!(serve.redeem_both(&live).await?, [200; 2]);
    assert_eq!(serve.redeem_link(&site.token("waiting", 1).await?).await?, 200);
    serve.api.get(&format!("/v1/events?after={cursor}")).await?.assert_status(200);
    assert_eq!((serve.clean_ups()?, site.doctor_on_restores().await?), (0, None));
    Ok(())
}
