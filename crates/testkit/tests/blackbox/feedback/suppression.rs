//! Codes are withheld after a hard bounce or a complaint, and the caller cannot tell. Resets still leave.

use std::time::Duration;

use super::*;

const ANA: &str = "Ana+shop@example.com";
const DAY: Duration = Duration::from_hours(24);

impl Hosted {
    /// What becomes of a new signup mail and a new reset mail. Both requests must get their 202.
    async fn outcomes(&self, email: &str) -> Result<[String; 2]> {
        let ids = [self.signup(email).await?.message, self.reset(email).await?];
        let outcomes = [self.outcome(&ids[0]).await?, self.outcome(&ids[1]).await?];
        for (id, outcome) in ids.iter().zip(&outcomes) {
            assert_eq!(self.copies(id).len(), usize::from(outcome == "accepted"), "{outcome}");
        }
        Ok(outcomes)
    }

    async fn suppressions(&self, verb: &str, email: &str) -> Result<String> {
        self.stack.cli(&["suppressions", verb, email]).await?.success()
    }
}

async fn start() -> Result<Hosted> {
    let roomy = |builder: StackBuilder| {
        builder.set("signup.address_sends_per_hour", 20).set("reset.address_sends_per_hour", 20)
    };
    Hosted::start_with(FakeProvider::start(ProviderKind::Postmark).await, roomy).await
}

#[tokio::test]
async fn a_hard_bounce_suppresses_that_very_address_until_it_expires() -> Result<()> {
    let hosted = start().await?;
    hosted.report(&hosted.sent(&hosted.signup(ANA).await?.message).await?, Feedback::HardBounce).await?;
    let suppression = &hosted.search(ANA).await?["suppression"];
    assert_eq!(
        (&suppression["reason"], &suppression["blocks_recovery"]),
        (&json!("hard_bounce"), &json!(true))
    );

    assert_eq!(hosted.outcomes("ANA+SHOP@Example.com").await?, ["suppressed", "accepted"]);
    assert_eq!(hosted.outcomes("ana@example.com").await?, ["accepted"; 2]);
    assert_eq!(hosted.outcomes("ana+other@example.com").await?, ["accepted"; 2]);

    hosted.stack.database().advance_clock(7 * DAY - Duration::from_hours(1)).await?;
    let signup = hosted.signup(ANA).await?;
    hosted.outcome(&signup.message).await?;
    assert_eq!(
        state_and_reason(&hosted.message(&signup.message).await?),
        json!(["suppressed", "hard_bounce"])
    );
    assert_eq!(hosted.delivery(&signup).await?, "failed");

    hosted.stack.database().advance_clock(Duration::from_hours(1)).await?;
    assert_eq!(hosted.search(ANA).await?["suppression"], Value::Null);
    assert_eq!(hosted.outcomes(ANA).await?, ["accepted"; 2]);
    Ok(())
}

#[tokio::test]
async fn an_operator_lifts_the_suppression_of_a_repaired_mailbox_and_a_replay_does_not_bring_it_back()
-> Result<()> {
    let hosted = start().await?;
    let bounce = hosted.report(&hosted.sent(&hosted.reset(ANA).await?).await?, Feedback::HardBounce).await?;
    let shown = hosted.suppressions("show", " ana+shop@EXAMPLE.com").await?;
    assert!(shown.contains("hard_bounce"), "{shown}");
    hosted.suppressions("lift", "ana@example.com").await?;
    assert_eq!(hosted.outcomes(ANA).await?, ["suppressed", "accepted"]);

    hosted.suppressions("lift", "ana+shop@example.com").await?;
    hosted.post(&bounce).await?.assert_status(200);
    let shown = hosted.suppressions("show", ANA).await?;
    assert!(!shown.contains("hard_bounce"), "{shown}");
    assert_eq!(hosted.outcomes(ANA).await?, ["accepted"; 2]);
    Ok(())
}

#[tokio::test]
async fn a_complaint_about_signup_mail_never_slows_recovery() -> Result<()> {
    let hosted = start().await?;
    hosted.report(&hosted.sent(&hosted.signup(ANA).await?.message).await?, Feedback::Complaint).await?;
    assert_eq!(hosted.outcomes(ANA).await?, ["suppressed", "accepted"]);
    hosted.report(&hosted.sent(&hosted.reset("bo@example.com").await?).await?, Feedback::Complaint).await?;
    assert_eq!(hosted.outcomes("bo@example.com").await?, ["suppressed", "accepted"]);
    for (email, is_slowed) in [(ANA, false), ("bo@example.com", true)] {
        assert_eq!(hosted.search(email).await?["suppression"]["blocks_recovery"], is_slowed);
    }

    hosted.stack.database().advance_clock(29 * DAY).await?;
    assert_eq!(hosted.outcomes(ANA).await?, ["suppressed", "accepted"]);
    hosted.stack.database().advance_clock(DAY).await?;
    assert_eq!(hosted.outcomes(ANA).await?, ["accepted"; 2]);
    Ok(())
}

#[tokio::test]
async fn the_order_of_reports_does_not_change_what_is_suppressed() -> Result<()> {
    use Feedback::{Complaint, Dropped, HardBounce, SoftBounce};
    let hosted = start().await?;
    for (reports, outcome) in [
        ([SoftBounce, Dropped], "accepted"),
        ([SoftBounce, HardBounce], "suppressed"),
        ([HardBounce, SoftBounce], "suppressed"),
        ([Complaint, HardBounce], "suppressed"),
        ([HardBounce, Complaint], "suppressed"),
    ] {
        let email = format!("{}@example.com", random_key());
        let mail = hosted.sent(&hosted.signup(&email).await?.message).await?;
        for feedback in reports {
            hosted.report(&mail, feedback).await?;
        }
        assert_eq!(hosted.outcomes(&email).await?, [outcome, "accepted"], "{reports:?}");
        let is_slowed = hosted.search(&email).await?["suppression"]["blocks_recovery"] == true;
        assert_eq!(is_slowed, outcome == "suppressed", "{reports:?}");
    }
    Ok(())
}
