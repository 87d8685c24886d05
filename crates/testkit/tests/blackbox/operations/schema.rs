use std::time::Duration;

use super::*;

#[tokio::test]
async fn running_services_survive_a_new_column_in_every_table() -> Result<()> {
    // One connection each, so that the second round meets the statements that the first prepared.
    let builder = reset::builder().set("database.pool_size", 1).set("database.timeout", "30s");
    let reporting = Reporting::start(builder).await?;
    let (stack, api) = (&reporting.stack, reporting.stack.api());
    let use_every_table = async |address: &str| {
        let (session, _) = reporting.leave_every_trace(address).await?;
        stack.database().advance_clock(Duration::from_mins(1)).await?;
        api.resend(&session).await?.assert_status(202);
        api.status(&session).await?.assert_status(200);
        api.post("/v1/messages/search").json(json!({ "email": address })).await?.assert_status(200);
        let inspected = reset::post(stack, "links/inspect", json!({ "token": "unknown" })).await?;
        inspected.assert_refused(410, "TOKEN_INVALID");
        api.cancel(&session).await?.assert_status(204);
        stack.wait_until_settled().await
    };
    use_every_table(ANA).await?;
    let traffic_tables = traffic_rows(stack).await?;
    for table in traffic_tables.keys().map(String::as_str).chain(CONFIGURATION_TABLES) {
        stack
            .database()
            .execute(&format!("ALTER TABLE {table} ADD COLUMN from_a_newer_release text"))
            .await?;
    }
    use_every_table(BOB).await
}
