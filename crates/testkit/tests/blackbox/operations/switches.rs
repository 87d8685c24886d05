use std::collections::BTreeSet;
use std::time::Duration;

use onceword_testkit::{Service, at_once};

use super::*;

#[tokio::test]
async fn a_pause_holds_on_every_replica_while_issued_codes_verify() -> Result<()> {
    let stack = reset::builder().replicas_of(Service::Api, 2).start().await?;
    let (api, ana, bob) = (stack.api(), stack.signup(ANA).await?, stack.signup(BOB).await?);
    stack.wait_until_settled().await?;
    stack.database().advance_clock(Duration::from_mins(1)).await?;

    assert_says(&run(&stack, "switches pause resends").await?, &["signups   running", "resends   paused"]);
    let resend = api.resend(&bob.session);
    for answer in at_once([resend.clone(), api.resend(&ana.session)]).await? {
        assert_eq!(answer.assert_refused(503, "RESEND_PAUSED").header("Retry-After"), Some("60"));
    }
    let accepted = api.start("cy@example.org");
    accepted.clone().await?.assert_status(202);

    run(&stack, "switches pause signups").await?;
    assert_says(&run(&stack, "switches").await?, &["signups   paused", "resends   paused"]);
    let start = api.start("di@example.org");
    for _each_replica in 0..2 {
        assert_eq!(start.clone().await?.assert_refused(503, "SIGNUP_PAUSED")["retryable"], true);
    }
    assert!(accepted.await?.assert_status(202).is_replay());
    let proof = api.confirm(&ana.session, &ana.code).await?.assert_status(200).string("proof");
    api.redeem(&proof).await?.assert_status(200);
    reset::issue(&stack, "user-1", ANA).await?.assert_status(202);
    stack.wait_until_settled().await?;
    assert_eq!(stack.inbox().count().await?, 4);

    run(&stack, "switches resume signups").await?;
    assert!(!start.await?.assert_status(202).is_replay());
    resend.clone().await?.assert_refused(503, "RESEND_PAUSED");
    run(&stack, "switches resume resends").await?;
    resend.await?.assert_status(202);
    api.confirm(&bob.session, &stack.inbox().wait_for_mail(BOB, 2).await?.code()?).await?.assert_status(200);
    Ok(())
}

const PEOPLE: usize = 200;

/// The people whose start is taken.
async fn admitted(stack: &Stack, spell: fn(usize) -> String) -> Result<BTreeSet<usize>> {
    let mut admitted = BTreeSet::new();
    for people in Vec::from_iter(0..PEOPLE).chunks(25) {
        let answers = at_once(people.iter().map(|person| stack.api().start(&spell(*person)))).await?;
        for (person, answer) in people.iter().zip(answers) {
            match answer.status {
                202 => drop(admitted.insert(*person)),
                _ => assert_eq!(answer.assert_refused(409, "SIGNUP_NOT_ADMITTED")["retryable"], false),
            }
        }
    }
    Ok(admitted)
}

#[tokio::test]
async fn the_cohort_is_stable_and_only_grows() -> Result<()> {
    // The index key seeds the cohort.
    let seeded = reset::api_only().set("keys.index", format!("{}=", "A".repeat(43)));
    let stack = seeded.replicas_of(Service::Api, 2).start().await?;
    let plain = |person| format!("person{person}@example.org");

    assert_says(&run(&stack, "switches admit 5%").await?, &["admitted  5%"]);
    let few = admitted(&stack, plain).await?;
    assert!((4..=18).contains(&few.len()), "{few:?}");
    assert_eq!(traffic_rows(&stack).await?["messages"], few.len() as u64);
    assert_eq!(admitted(&stack, |person| format!(" Person{person}@EXAMPLE.org")).await?, few);

    run(&stack, "switches admit 25").await?;
    let more = admitted(&stack, plain).await?;
    assert!(more.is_superset(&few) && (35..=65).contains(&more.len()), "{more:?}");

    run(&stack, "switches admit 100").await?;
    assert_eq!(admitted(&stack, plain).await?.len(), PEOPLE);

    let pending = stack.api().start(ANA).await?.string("session_token");
    run(&stack, "switches admit 0").await?;
    stack.api().start(BOB).await?.assert_refused(409, "SIGNUP_NOT_ADMITTED");
    stack.database().advance_clock(Duration::from_mins(1)).await?;
    stack.api().resend(&pending).await?.assert_status(202);
    assert_says(&refused(&stack, "switches admit 101").await?, &["0 to 100"]);
    Ok(())
}
