//! A provider whose search may lag for longer than a code or link lives.

use super::*;

#[tokio::test]
async fn a_mail_that_mailgun_never_took_is_sent_again_after_half_of_its_life() -> Result<()> {
    let hosted = Hosted::start(ProviderKind::Mailgun).await?;
    hosted.fake.fail_next(1, Fault::ServerError { taken: false });
    let id = hosted.signup(ANA).await?.message;
    hosted.message_when(&id, |message| message["reason"] == "not_found").await?;
    hosted.stack.database().advance_clock(4 * MINUTE).await?;
    let searches = hosted.fake.request_count();
    wait_until("another search", async || Ok(hosted.fake.request_count() > searches)).await?;
    assert_eq!(hosted.copies(&id), []);

    hosted.stack.database().advance_clock(MINUTE).await?;
    hosted.message_in(&id, "accepted").await?;
    assert_eq!(hosted.copies(&id).len(), 1);
    Ok(())
}
