use onceword_testkit::Service;

use super::*;

#[tokio::test]
async fn erase_removes_one_person_from_every_table_and_nobody_else() -> Result<()> {
    let reporting = Reporting::start(reset::builder()).await?;
    let (stack, api) = (&reporting.stack, reporting.stack.api());
    let (bobs_session, bobs_code) = reporting.leave_every_trace(BOB).await?;
    let only_bob = traffic_rows(stack).await?;

    let (session, code) = reporting.leave_every_trace(ANA).await?;
    let sender = stack.replica(Service::Sender);
    sender.stop().await?;
    let waiting = api.start(ANA);
    waiting.clone().await?.assert_status(202);
    reset::issue(stack, "ana at the shop", "ana+shop@example.org").await?.assert_status(202);
    let with_ana = traffic_rows(stack).await?;
    assert!(with_ana.iter().all(|(table, rows)| *rows > only_bob[table]), "{with_ana:?}");
    let search = api.post("/v1/messages/search").json(json!({ "email": ANA })).await?;
    let hash = search["messages"][0]["recipient_hash"].as_str().unwrap();
    assert!(stack.database().dump().await?.contains(hash));

    let erased = stack.cli(&["erase", " Ana Lima <ANA@Example.org> "]).await?.success()?;
    assert_says(&erased, &["Erased A***@example.org", "will not be sent: 2"]);
    assert_eq!(traffic_rows(stack).await?, only_bob);
    assert!(!stack.database().dump().await?.contains(hash));
    api.confirm(&session, &code).await?.assert_refused(401, "SESSION_INVALID");
    api.confirm(&bobs_session, &bobs_code).await?.assert_status(200);
    assert_says(&run(stack, &format!("erase {ANA}")).await?, &["Nothing is stored"]);
    assert_says(&refused(stack, "erase ana").await?, &["not an e-mail address"]);

    // Neither a late report nor the delivery that is still in the queue brings anything back.
    let earlier = reporting.provider.received_by(ANA);
    reporting.report(&earlier[1], Feedback::Complaint).await?;
    sender.start().await?;
    assert!(!waiting.await?.assert_status(202).is_replay());
    stack.wait_until_settled().await?;
    assert_eq!(reporting.provider.received_by(ANA).len(), earlier.len() + 1);
    Ok(())
}

#[tokio::test]
async fn erasing_an_address_covers_its_tags_and_erasing_a_tag_only_that_one() -> Result<()> {
    let reporting = Reporting::start(reset::builder().set("reset.address_sends_per_hour", 20)).await?;
    let stack = &reporting.stack;
    reporting.leave_every_trace("bob+shop@example.org").await?;
    let only_bob = traffic_rows(stack).await?;
    let (session, _) = reporting.leave_every_trace("ana+shop@example.org").await?;
    reporting.leave_every_trace("ana+news@example.org").await?;
    let refused = reset::command(json!({ "to": "ana+refused@example.org", "from": "security@example.net" }));
    reset::send(stack, &refused).await?.assert_status(403);
    let code = json!({ "code": "042517", "expires_at": Utc::now() + chrono::TimeDelta::hours(1) });
    let handed_over = json!({ "email": "ana+old@example.org", "existing_code": code });
    stack.api().start_with(handed_over).await?.assert_status(202);

    run(stack, "erase ana+news@example.org").await?;
    stack.api().status(&session).await?.assert_status(200);
    assert_says(&run(stack, &format!("erase {ANA}")).await?, &["3 addresses with a +tag"]);
    assert_eq!(traffic_rows(stack).await?, only_bob);
    Ok(())
}
