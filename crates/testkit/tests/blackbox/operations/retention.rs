use std::time::Duration;

use onceword_testkit::{Service, wait_until};

use super::*;

#[tokio::test]
async fn every_table_empties_at_its_time_and_no_sooner() -> Result<()> {
    let reporting = Reporting::start(reset::builder().set("retention.refusals", "20d")).await?;
    let (stack, database) = (&reporting.stack, reporting.stack.database());
    reporting.leave_every_trace("ana+shop@example.org").await?;
    let more_than_two_batches = "
        INSERT INTO refusals (route, layer, code, policy_version)
        SELECT route, layer, code, policy_version FROM refusals, generate_series(1, 1200)";
    database.execute(more_than_two_batches).await?;
    let sender = stack.replica(Service::Sender);
    sender.stop().await?;
    stack.api().start(BOB).await?.assert_status(202);

    let mut expected = traffic_rows(stack).await?;
    assert!(expected.values().all(|rows| *rows > 0), "{expected:?}");
    let (began, relay) = (database.freeze_clock().await?, stack.replica(Service::Relay));
    for (hours, changes) in [
        (23, &[("reset_links", 0)][..]),
        (26, &[("idempotency_keys", 0), ("quota_counters", 0), ("signups", 0)]),
        (7 * 24 + 1, &[("suppressions", 0)]),
        (29 * 24, &[("refusals", 0)]),
        // Bob's mail is not final, so it stays.
        (30 * 24 + 1, &[("messages", 1), ("message_events", 0), ("tagged_addresses", 0)]),
    ] {
        database.freeze_clock_at(began + Duration::from_hours(hours)).await?;
        expected.extend(changes.iter().map(|(table, rows)| (table.to_string(), *rows)));
        // A relay begins with a round, which saves waiting for the next.
        relay.restart().await?;
        wait_until(&format!("{changes:?} after {hours} hours"), async || {
            let rows = traffic_rows(stack).await?;
            assert!(rows.iter().all(|(table, rows)| *rows >= expected[table]), "{hours} hours: {rows:?}");
            Ok(rows == expected)
        })
        .await?;
    }

    sender.start().await?;
    wait_until("the last mail to expire and go", async || {
        Ok(traffic_rows(stack).await?.values().all(|rows| *rows == 0))
    })
    .await?;
    assert!(reporting.provider.received_by(BOB).is_empty());
    assert!(!relay.log()?.contains("retention failed"));
    Ok(())
}
