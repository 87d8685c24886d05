//! Each invariant, with requests racing through two replicas of each service.

use std::iter::repeat_n;

use anyhow::Result;
use onceword_testkit::{at_once, random_key};

use super::*;

#[tokio::test]
async fn of_fifty_confirms_with_the_right_code_one_succeeds() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let signup = stack.signup(ANA).await?;
    let answers = at_once(repeat_n(stack.api().confirm(&signup.session, &signup.code), 50)).await?;
    assert_eq!(tally(&answers), "1 200, 49 ALREADY_VERIFIED");
    Ok(())
}

#[tokio::test]
async fn of_fifty_wrong_codes_only_five_are_compared() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let (api, signup) = (stack.api(), stack.signup(ANA).await?);
    let answers = at_once((1..=50).map(|n| api.confirm(&signup.session, &wrong(&signup.code, n)))).await?;
    assert_eq!(tally(&answers), "45 ATTEMPTS_EXHAUSTED, 5 CODE_INVALID");

    let compared = answers.iter().filter(|answer| answer.status == 422);
    let mut left: Vec<_> = compared.filter_map(|answer| answer["attempts_left"].as_u64()).collect();
    left.sort_unstable();
    assert_eq!(left, [0, 1, 2, 3, 4]);
    api.confirm(&signup.session, &signup.code).await?.assert_refused(429, "ATTEMPTS_EXHAUSTED");
    Ok(())
}

#[tokio::test]
async fn of_thirty_redeems_one_succeeds() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let redeem = stack.api().redeem(&verify(&stack, &stack.signup(ANA).await?).await?);
    let with_keys = (0..15).map(|_| redeem.clone().key(&random_key()));
    let answers = at_once(with_keys.flat_map(|keyed| [keyed, redeem.clone()])).await?;
    assert_eq!(tally(&answers), "1 200, 29 PROOF_INVALID");
    Ok(())
}

#[tokio::test]
async fn of_twenty_resends_one_passes_the_cooldown() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let signup = stack.signup(ANA).await?;
    pass(&stack, COOLDOWN).await?;
    let answers = at_once((0..20).map(|_| stack.api().resend(&signup.session))).await?;
    assert_eq!(tally(&answers), "1 202, 19 RESEND_LIMITED");
    assert_eq!(mail_count(&stack).await?, 2);
    Ok(())
}

#[tokio::test]
async fn racing_resends_leave_one_live_code_and_no_replaced_code_returns() -> Result<()> {
    let builder = replicated().set("signup.resend_cooldown", "0s").set("signup.address_sends_per_hour", 100);
    let stack =
        frozen(builder.set("signup.max_guesses_per_code", 50).set("signup.max_guesses_per_signup", 50))
            .await?;
    let (api, signup) = (stack.api(), stack.signup(ANA).await?);
    // Settling between rounds makes sure that several of the replaced codes were mailed.
    for _ in 0..3 {
        assert_eq!(tally(&at_once((0..3).map(|_| api.resend(&signup.session))).await?), "3 202");
        stack.wait_until_settled().await?;
    }

    let label = api.status(&signup.session).await?.string("code_label");
    let mails = stack.inbox().all().await?;
    let (live, replaced): (Vec<_>, Vec<_>) = mails.iter().partition(|mail| mail.subject.contains(&label));
    assert!(live.len() == 1 && replaced.len() >= 3, "{} live, {} replaced", live.len(), replaced.len());
    let tries = replaced.iter().map(|mail| api.confirm(&signup.session, &mail.code().unwrap()));
    assert_eq!(tally(&at_once(tries).await?), format!("{} CODE_SUPERSEDED", replaced.len()));
    api.confirm(&signup.session, &live[0].code()?).await?.assert_status(200);
    Ok(())
}

#[tokio::test]
async fn a_confirm_and_a_resend_never_both_succeed() -> Result<()> {
    let stack = frozen(replicated()).await?;
    let addresses: Vec<_> = (0..20).map(|n| format!("user{n}@example.com")).collect();
    let signups = futures_util::future::try_join_all(addresses.iter().map(|to| stack.signup(to))).await?;
    pass(&stack, COOLDOWN).await?;

    let api = stack.api();
    let pairs = signups.iter().enumerate().flat_map(|(n, signup)| {
        let mut pair = [api.confirm(&signup.session, &signup.code), api.resend(&signup.session)];
        pair.rotate_left(n % 2);
        pair
    });
    let mut resent = 0;
    for pair in at_once(pairs).await?.chunks(2) {
        match tally(pair).as_str() {
            "1 200, 1 ALREADY_VERIFIED" => {}
            "1 202, 1 CODE_SUPERSEDED" => resent += 1,
            both => panic!("{both}"),
        }
    }
    assert_eq!(mail_count(&stack).await?, signups.len() + resent);
    Ok(())
}

#[tokio::test]
async fn one_key_repeated_at_once_and_later_sends_one_mail() -> Result<()> {
    let stack = frozen(replicated().set("signup.allow_anonymous", true)).await?;
    let api = stack.api();
    let repeat = async |request: onceword_testkit::Request| {
        let mut answers = at_once(repeat_n(request.clone(), 10)).await?;
        answers.push(request.await?);
        assert_eq!(tally(&answers), "11 202");
        assert!(answers.iter().all(|answer| answer.body == answers[0].body));
        assert_eq!(answers.iter().filter(|answer| answer.is_replay()).count(), 10);
        anyhow::Ok(answers.remove(0))
    };

    repeat(api.start("bruno@example.com")).await?;
    let session = repeat(api.start(ANA).anonymous()).await?.string("session_token");
    assert_eq!(mail_count(&stack).await?, 2);

    pass(&stack, COOLDOWN).await?;
    repeat(api.resend(&session)).await?;
    assert_eq!(mail_count(&stack).await?, 3);
    api.confirm(&session, &stack.inbox().wait_for_mail(ANA, 2).await?.code()?).await?.assert_status(200);
    Ok(())
}

#[tokio::test]
async fn resends_that_share_a_quota_are_counted_exactly_and_a_refused_one_keeps_its_code() -> Result<()> {
    let builder = Stack::builder().set("signup.ip_sends_per_hour", 30).set("signup.resend_cooldown", "0s");
    let stack = builder.start().await?;
    let api = stack.api();
    let emails = Vec::from_iter((0..20).map(|number| format!("person{number}@example.com")));
    let start = |email| api.start_with(serde_json::json!({ "email": email, "client_ip": "203.0.113.9" }));
    let sessions =
        Vec::from_iter(at_once(emails.iter().map(start)).await?.iter().map(|it| it.string("session_token")));
    assert_eq!(mail_count(&stack).await?, 20);

    let resent = at_once(sessions.iter().map(|session| api.resend(session))).await?;
    assert_eq!(tally(&resent), "10 202, 10 RESEND_LIMITED");
    assert_eq!(mail_count(&stack).await?, 30);
    let mut confirms = Vec::new();
    for ((email, session), answer) in emails.iter().zip(&sessions).zip(&resent) {
        let newest = stack.inbox().wait_for_mail(email, 1 + usize::from(answer.status == 202)).await?;
        confirms.push(api.confirm(session, &newest.code()?));
    }
    assert_eq!(tally(&at_once(confirms).await?), "20 200");
    Ok(())
}
