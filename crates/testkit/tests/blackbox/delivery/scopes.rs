//! Over SMTP, a fault slows nothing outside its scope, and a refusal of everybody is held against nobody.

use onceword_testkit::fake_provider::{SmtpAnswers, SmtpHabits};

use super::one_server::{answering, serve};
use super::*;

impl Hosted {
    /// One signup at each of `count` domains.
    async fn signups_at_domains(&self, name: &str, count: usize) -> Result<()> {
        let emails = Vec::from_iter((0..count).map(|number| format!("{name}@{name}{number}.example")));
        try_join_all(emails.iter().map(|email| self.signup(email))).await.map(drop)
    }

    async fn has_paused_provider(&self) -> Result<bool> {
        Ok(self.stack.replica(Service::Sender).log()?.contains("circuit opened"))
    }
}

#[tokio::test]
async fn domains_whose_look_up_hangs_hold_up_no_other_mail() -> Result<()> {
    let hangs = answering(|line| (line.starts_with("RCPT") && line.contains("@dead")).then(Vec::new));
    // No call ends by itself, so the other mail leaves only if the hanging calls give way.
    let hosted = serve(hangs, |builder| builder.set("providers.main.timeout", "5m")).await?;
    for number in 0..8 {
        hosted.signup(&format!("user{number}@dead.example")).await?;
    }
    hosted.signups_at_domains("dead", 6).await?;
    hosted.signups("user", 20).await?;
    hosted.wait_for_count("state = 'accepted'", 20).await?;
    assert_eq!(hosted.count("state IN ('unknown', 'unresolved')").await?, 0);
    hosted
        .explains("user0@dead.example", "in_progress", &["recipient's domain", "recipient_domain_failing"])
        .await?;
    assert!(!hosted.has_paused_provider().await?);
    Ok(())
}

#[tokio::test]
async fn a_call_that_hangs_before_its_claim_is_not_taken_for_a_dead_process() -> Result<()> {
    let hangs = SmtpHabits { silent_at: Some("RCPT"), ..Default::default() };
    let hosted = serve(hangs, |builder| builder.set("providers.main.timeout", "5m")).await?;
    hosted.stack.database().freeze_clock().await?;
    hosted.signup(ANA).await?;
    let is_published = "SELECT count(*) > 0 FROM outbox WHERE published_at IS NOT NULL";
    wait_until("a sender to have it", async || hosted.stack.database().value(is_published).await).await?;
    hosted.stack.database().advance_clock(Duration::from_secs(15)).await?;
    hosted.explains(ANA, "in_progress", &["on its way"]).await
}

#[tokio::test]
async fn a_recipient_for_whom_the_server_hangs_at_data_pauses_nothing() -> Result<()> {
    let hosted = serve(SmtpHabits { silent_at: Some("DATA"), ..Default::default() }, |builder| {
        builder.set("providers.main.timeout", "2s").set("sender.circuit_cooldown", "1h")
    })
    .await?;
    hosted.signup("ana@dead.example").await?;
    hosted.wait_for_count("attempt_number >= 3", 1).await?;
    hosted.fake.heal();
    hosted.sent(&hosted.signup(ANA).await?.message).await?;
    assert!(!hosted.has_paused_provider().await?);
    Ok(())
}

#[tokio::test]
async fn domains_that_do_not_exist_are_told_from_a_server_that_finds_no_domain() -> Result<()> {
    const UNROUTEABLE: &[u8] = b"550 Unrouteable address";
    let only_typos = answering(|line| {
        (line.starts_with("RCPT") && !line.contains("@example.")).then(|| UNROUTEABLE.into())
    });
    let hosted = serve(only_typos, |builder| builder).await?;
    hosted.sent(&hosted.signup("ana@example.org").await?.message).await?;
    hosted.signups_at_domains("typo", 6).await?;
    hosted.wait_for_count("state = 'rejected'", 6).await?;
    assert!(!hosted.has_paused_provider().await?);

    let refusals: [SmtpAnswers; 2] = [
        |line| (line.starts_with("RCPT") && !line.contains("@example.com")).then(|| UNROUTEABLE.into()),
        |line| {
            let is_postmaster = line.contains("postmaster@");
            (line.starts_with("RCPT") && !is_postmaster).then(|| "550 Sender verify failed".into())
        },
    ];
    for (round, refusal) in (1..).zip(refusals) {
        hosted.fake.set_smtp_habits(answering(refusal));
        hosted.signups_at_domains(&format!("round{round}-"), 6).await?;
        hosted.wait_for_count("state = 'queued' AND reason IS NOT NULL", 6).await?;
        hosted.fake.heal();
        hosted.wait_for_count("state = 'accepted'", 1 + 6 * round).await?;
    }
    Ok(())
}

#[tokio::test]
async fn recipients_that_are_deferred_pause_nothing_whatever_the_words() -> Result<()> {
    const DAILY: &str = "4.2.2 over the daily receiving limit";
    let at_rcpt = answering(|line| line.starts_with("RCPT TO:<early").then(|| format!("452 {DAILY}").into()));
    let hosted = serve(at_rcpt, |builder| builder).await?;
    hosted.fake.fail_when(|to| to.starts_with("late"), Fault::answer(452, DAILY));
    hosted.signups_at_domains("early", 6).await?;
    for number in 0..6 {
        hosted.signup(&format!("late@late{number}.example")).await?;
        hosted.wait_for_count("reason = 'deferred'", 7 + number).await?;
        hosted.sent(&hosted.signup(&format!("user{number}@example.org")).await?.message).await?;
    }
    let retries = async || {
        hosted
            .stack
            .database()
            .value::<usize>("SELECT min(attempt_number) FROM messages WHERE reason = 'deferred'")
            .await
    };
    let before = retries().await?;
    hosted.stack.database().advance_clock(MINUTE).await?;
    wait_until("all to be tried again", async || Ok(retries().await? > before)).await?;
    hosted.wait_for_count("reason = 'deferred'", 12).await?;
    hosted.explains("late@late0.example", "in_progress", &["452 4.2.2"]).await?;
    hosted.sent(&hosted.signup("ana@late0.example").await?.message).await?;
    assert!(!hosted.has_paused_provider().await?);
    Ok(())
}

#[tokio::test]
async fn after_a_refusal_of_everybody_the_provider_is_down_and_all_mail_waits() -> Result<()> {
    const REFUSAL: &str = "5.1.1 this client is not welcome";
    let hosted = serve(SmtpHabits::default(), |builder| builder.set("sender.circuit_cooldown", "1s")).await?;
    let stages: [(_, fn(&FakeProvider)); 3] = [
        ("rcpt", |fake| {
            fake.set_smtp_habits(answering(|line| {
                line.starts_with("RCPT").then(|| format!("550 {REFUSAL}").into())
            }))
        }),
        ("later", |fake| {
            fake.set_smtp_habits(answering(|line| {
                line.starts_with("RCPT").then(|| "450 4.7.1 Not now".into())
            }))
        }),
        ("dot", |fake| fake.fail_all(Fault::answer(550, REFUSAL))),
    ];
    for (round, (name, refuse)) in (1..).zip(stages) {
        refuse(&hosted.fake);
        hosted.signups_at_domains(name, 6).await?;
        hosted.doctor_finds("providers.main", "failed", &[]).await?;
        wait_until("a pause", async || Ok(hosted.sender_metric("onceword_circuit_open").await? == 1.0))
            .await?;
        hosted.fake.heal();
        hosted.wait_for_count("state = 'accepted'", 6 * round).await?;
    }
    assert_eq!(hosted.stack.database().value::<usize>("SELECT count(*) FROM suppressions").await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_refusal_after_the_mail_is_believed_once_other_mail_has_gone() -> Result<()> {
    let hosted = serve(SmtpHabits::default(), |builder| builder).await?;
    hosted.fake.fail_when(|to| to.starts_with("dead"), Fault::answer(550, "5.7.1 No such user!"));
    hosted.signups("dead", 2).await?;
    hosted.wait_for_count("reason = 'deferred'", 2).await?;
    let mut others = 0..;
    wait_until("both to be rejected", async || {
        hosted
            .sent(&hosted.signup(&format!("user{}@example.com", others.next().unwrap())).await?.message)
            .await?;
        Ok(hosted.count("state = 'rejected' AND reason = 'hard_bounce'").await? == 2)
    })
    .await?;
    assert!(hosted.search("dead0@example.com").await?["suppression"].is_object());
    Ok(())
}

#[tokio::test]
async fn dead_addresses_at_a_domain_do_not_hold_up_its_other_people() -> Result<()> {
    let hosted = serve(SmtpHabits::default(), |builder| builder.set("sender.circuit_cooldown", "1h")).await?;
    hosted.fake.fail_when(|to| to.starts_with("dead"), Fault::answer(550, "5.1.1 No such user"));
    hosted.signups("dead", 8).await?;
    hosted.wait_for_count("reason IS NULL", 0).await?;
    hosted.sent(&hosted.signup(ANA).await?.message).await.map(drop)
}
