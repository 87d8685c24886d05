//! Send quotas hold exactly, under races and across replicas.

use anyhow::Result;
use onceword_testkit::{Request, Service, at_once};
use serde_json::json;

use super::*;

const HOUR: Duration = Duration::from_hours(1);

/// An anonymous start for an address that has not been used.
fn stranger(stack: &Stack) -> Request {
    stack.api().start(&format!("{}@example.com", onceword_testkit::random_key())).anonymous()
}

fn open_to_browsers() -> StackBuilder {
    replicated().set("signup.allow_anonymous", true)
}

#[track_caller]
fn assert_limited(answer: Answer, setting: &str) -> Answer {
    assert_eq!((answer.status, answer["limit"].as_str()), (429, Some(setting)), "{}", answer.text);
    answer
}

#[tokio::test]
async fn one_mailbox_gets_five_mails_an_hour_whatever_the_spelling_or_ip() -> Result<()> {
    let stack = frozen(open_to_browsers().set("api.trusted_proxies", "127.0.0.1")).await?;
    let burst = async |spellings: fn(usize) -> [String; 2]| {
        let starts = (0..20).map(|n| {
            let start = stack.api().start(&spellings(n)[n % 2]).anonymous();
            start.header("X-Forwarded-For", &format!("198.51.100.{n}"))
        });
        anyhow::Ok(tally(&at_once(starts).await?))
    };
    let tagged = |n| [format!("ana+{n}@example.com"), format!(" Ana+{n}@example.com")];
    assert_eq!(burst(|_| [ANA.into(), "ANA@Example.COM".into()]).await?, "5 202, 15 SIGNUP_LIMITED");
    assert_eq!(burst(tagged).await?, "20 SIGNUP_LIMITED");
    assert_eq!(mail_count(&stack).await?, 5);

    // Strangers have used up neither the backend's quota for it nor that of a like address.
    stack.api().start(ANA).await?.assert_status(202);
    stack.api().start("a.na@example.com").anonymous().await?.assert_status(202);
    Ok(())
}

#[tokio::test]
async fn mail_to_its_tags_never_uses_up_the_quota_of_an_address() -> Result<()> {
    let stack = frozen(open_to_browsers()).await?;
    let tagged = |n| stack.api().start(&format!("ana+{n}@example.com")).anonymous();
    for hour in 0..4 {
        pass(&stack, HOUR * hour.min(1)).await?;
        assert_eq!(tally(&at_once((0..7).map(tagged)).await?), "5 202, 2 SIGNUP_LIMITED");
    }
    assert_limited(tagged(0).await?, "signup.address_sends_per_day");
    let explained = stack.cli(&["explain", ANA]).await?.success()?;
    assert!(explained.contains("never_requested") && !explained.contains("reached"), "{explained}");

    let own = || stack.api().start(ANA).anonymous();
    assert_eq!(own().await?.assert_status(202)["retry_after_seconds"], 60);
    assert_eq!(tally(&at_once((0..7).map(|_| own())).await?), "4 202, 3 SIGNUP_LIMITED");
    Ok(())
}

#[tokio::test]
async fn each_signed_in_purpose_has_a_quota_of_its_own() -> Result<()> {
    let stack = frozen(replicated()).await?;
    for purpose in ["signup", "change_email", "confirm_email"] {
        let start =
            |_| stack.api().start_with(json!({ "email": ANA, "purpose": purpose, "reference": "42" }));
        assert_eq!(tally(&at_once((0..7).map(start)).await?), "5 202, 2 SIGNUP_LIMITED", "{purpose}");
    }
    Ok(())
}

#[tokio::test]
async fn address_quotas_outlast_a_restart_and_end_with_their_hour_and_day() -> Result<()> {
    let stack = frozen(replicated().set("signup.address_sends_per_day", 7)).await?;
    let burst = async || anyhow::Ok(tally(&at_once((0..10).map(|_| stack.api().start(ANA))).await?));
    assert_eq!(burst().await?, "5 202, 5 SIGNUP_LIMITED");
    // A killed `serve` may leave mail behind, which is rescued only when the clock moves.
    stack.wait_until_settled().await?;
    for replica in stack.replicas(Service::Api) {
        replica.kill()?;
        replica.start().await?;
    }

    pass(&stack, HOUR - SECOND).await?;
    let start = stack.api().start(ANA);
    let refused = assert_limited(start.clone().await?, "signup.address_sends_per_hour");
    assert_fields(&refused, json!({ "retryable": true, "retry_after_seconds": 1, "layer": "policy" }));
    pass(&stack, SECOND).await?;
    assert!(!start.await?.assert_status(202).is_replay());
    assert_eq!(burst().await?, "1 202, 9 SIGNUP_LIMITED");

    let refused = assert_limited(stack.api().start(ANA).await?, "signup.address_sends_per_day");
    assert_eq!(refused["retry_after_seconds"], 23 * 3600);
    pass(&stack, HOUR * 23).await?;
    assert_eq!(burst().await?, "5 202, 5 SIGNUP_LIMITED");
    Ok(())
}

#[tokio::test]
async fn a_signup_has_ten_sends_and_its_last_code_still_works() -> Result<()> {
    let builder = replicated().set("signup.resend_cooldown", "0s").set("signup.address_sends_per_hour", 100);
    let stack = frozen(builder).await?;
    let (api, signup) = (stack.api(), stack.signup(ANA).await?);
    assert_eq!(
        tally(&at_once((0..20).map(|_| api.resend(&signup.session))).await?),
        "9 202, 11 RESEND_LIMITED"
    );
    assert_limited(api.resend(&signup.session).await?, "signup.max_sends");

    stack.wait_until_settled().await?;
    let status = api.status(&signup.session).await?;
    assert_fields(&status, json!({ "status": "pending", "next_action": "confirm", "sends_left": 0 }));
    let mails = stack.inbox().all().await?;
    let newest = mails.iter().find(|mail| mail.subject.contains(&status.string("code_label"))).unwrap();
    api.confirm(&signup.session, &newest.code()?).await?.assert_status(200);
    Ok(())
}

#[tokio::test]
async fn the_ip_quota_holds_and_a_refusal_uses_up_no_other() -> Result<()> {
    let stack = frozen(replicated().set("signup.ip_sends_per_hour", 3)).await?;
    let from = |ip: &str, email: &str| stack.api().start_with(json!({ "email": email, "client_ip": ip }));
    let crowd = (0..20).map(|n| from("203.0.113.7", &format!("user{n}@example.com")));
    assert_eq!(tally(&at_once(crowd).await?), "3 202, 17 SIGNUP_LIMITED");

    for _ in 0..6 {
        assert_limited(from("203.0.113.7", ANA).await?, "signup.ip_sends_per_hour");
    }
    // Without `client_ip`, a backend's start counts against no IP.
    assert_eq!(tally(&at_once((0..5).map(|_| stack.api().start(ANA))).await?), "5 202");

    for _ in 0..4 {
        assert_limited(from("203.0.113.8", ANA).await?, "signup.address_sends_per_hour");
    }
    from("203.0.113.8", "bruno@example.com").await?.assert_status(202);
    Ok(())
}

#[tokio::test]
async fn ipv6_counts_by_64_and_a_range_can_have_its_own_quota() -> Result<()> {
    let builder =
        replicated().set("signup.ip_sends_per_hour", 2).set("signup.ip_overrides", "192.0.2.0/24=4");
    let stack = frozen(builder).await?;
    let mut people = (0..).map(|n| format!("user{n}@example.com"));
    for (ips, expected) in [
        (["2001:db8:0:1::1", "2001:db8:0:1::2", "2001:DB8:0:1:ffff::3"], "2 202, 4 SIGNUP_LIMITED"),
        (["2001:db8:0:2::1", "2001:db8:0:3::1", "2001:db8:0:4::1"], "6 202"),
        (["203.0.113.7", "::ffff:203.0.113.7", "203.0.113.7"], "2 202, 4 SIGNUP_LIMITED"),
        (["192.0.2.9"; 3], "4 202, 2 SIGNUP_LIMITED"),
    ] {
        let bodies = ips.repeat(2).into_iter().map(|ip| json!({ "email": people.next(), "client_ip": ip }));
        assert_eq!(
            tally(&at_once(bodies.map(|body| stack.api().start_with(body))).await?),
            expected,
            "{ips:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_resend_counts_where_its_start_did() -> Result<()> {
    let stack = frozen(replicated().set("signup.ip_sends_per_hour", 2)).await?;
    let start = |email| stack.api().start_with(json!({ "email": email, "client_ip": "203.0.113.7" }));
    let session = start(ANA).await?.assert_status(202).string("session_token");
    pass(&stack, COOLDOWN).await?;
    stack.api().resend(&session).await?.assert_status(202);
    assert_limited(start("bruno@example.com").await?, "signup.ip_sends_per_hour");

    pass(&stack, COOLDOWN).await?;
    assert_limited(stack.api().resend(&session).await?, "signup.ip_sends_per_hour");
    let code = stack.inbox().wait_for_mail(ANA, 2).await?.code()?;
    stack.api().confirm(&session, &code).await?.assert_status(200);
    Ok(())
}

#[tokio::test]
async fn anonymous_sends_have_a_ceiling_that_spares_the_backend() -> Result<()> {
    let stack = frozen(open_to_browsers().set("signup.anonymous_sends_per_hour", 3)).await?;
    let mut answers = Vec::new();
    for _ in 0..20 {
        answers.push(stranger(&stack).await?);
    }
    // This one quota may be approximate.
    let accepted = answers.iter().filter(|answer| answer.status == 202).count();
    assert!((1..=6).contains(&accepted), "{}", tally(&answers));
    assert_limited(answers.pop().unwrap(), "signup.anonymous_sends_per_hour");
    stack.api().start(ANA).await?.assert_status(202);
    Ok(())
}
