//! Which provider a mail takes, when one may lose it.

use super::*;

async fn provider_of_newest(hosted: &Hosted, to: &str) -> Result<Value> {
    hosted.stack.wait_until_settled().await?;
    let found = hosted.search(to).await?;
    Ok(found["messages"][0]["attempts"].as_array().and_then(|all| all.last()).unwrap()["provider"].clone())
}

#[tokio::test]
async fn whoever_asks_again_gets_another_provider_unless_the_last_mail_arrived() -> Result<()> {
    let (hosted, _spare) = start_two(|builder| builder.set("signup.resend_cooldown", "0s")).await?;
    let api = hosted.stack.api();
    let lost = hosted.signup("lost@example.org").await?;
    hosted.sent(&lost.message).await?;
    for provider in ["spare", "main"] {
        api.resend(&lost.session).await?.assert_status(202);
        assert_eq!(provider_of_newest(&hosted, "lost@example.org").await?, provider);
    }
    for provider in ["main", "spare"] {
        hosted.reset("lost@example.org").await?;
        assert_eq!(provider_of_newest(&hosted, "lost@example.org").await?, provider);
    }

    let delivered = hosted.signup("delivered@example.org").await?;
    hosted.report(&hosted.sent(&delivered.message).await?, Feedback::Delivered).await?;
    hosted.verify(&hosted.signup("used@example.org").await?).await?;
    hosted.sent(&hosted.signup("old@example.org").await?.message).await?;
    for (to, wait) in [("delivered@example.org", 0), ("used@example.org", 0), ("old@example.org", 61)] {
        hosted.stack.database().advance_clock(MINUTE * wait).await?;
        hosted.signup(to).await?;
        assert_eq!(provider_of_newest(&hosted, to).await?, "main", "{to}");
    }
    Ok(())
}

#[tokio::test]
async fn an_avoided_host_takes_another_provider_while_one_is_usable() -> Result<()> {
    let (hosted, spare) =
        start_two(|builder| builder.set("providers.main.avoid_mailboxes", "Microsoft, apple")).await?;
    for (to, provider) in
        [("ana@Hotmail.com", "spare"), ("ana@Hotmail.com", "spare"), ("ana@gmail.com", "main")]
    {
        hosted.signup(to).await?;
        assert_eq!(provider_of_newest(&hosted, to).await?, provider, "{to}");
    }
    spare.fail_all(Fault::KeyRefused);
    hosted.signup("bo@outlook.com").await?;
    assert_eq!(provider_of_newest(&hosted, "bo@outlook.com").await?, "main");
    Ok(())
}
