//! The Mailpit adapter against Mailpit itself, which parses each mail as a mail program would.

use onceword_contracts::Reason;
use onceword_testkit::{Inbox, Mailpit, Scratch};

use super::*;

async fn connect(mailpit: &Mailpit) -> Result<(Provider, Inbox)> {
    let settings = read_table(json!({ "kind": "mailpit", "url": mailpit.url(), "timeout": "2m" }))?;
    Ok((Provider::new("main", &settings).await?, Inbox::new(&mailpit.url())))
}

#[tokio::test]
async fn a_mail_arrives_as_it_was_rendered_and_is_found_by_its_attempt() -> Result<()> {
    let logs = Scratch::new()?;
    let mailpit = Mailpit::start(logs.path()).await?;
    let (provider, inbox) = connect(&mailpit).await?;
    let (sent, attempt) = (mail(), new_attempt());
    assert_eq!(look_up(&provider, attempt).await, LookupOutcome::NotFound);
    let outcome = provider.submit(&sent, attempt).await.outcome;

    let got = inbox.all().await?.pop().with_context(|| format!("not taken: {outcome:?}"))?;
    let id = got.raw["ID"].as_str().context("no id")?;
    assert_eq!(outcome, accepted_as(id));
    assert_eq!([got.from, got.to], [sent.from.address.expose(), sent.to.address.expose()]);
    assert_eq!(got.raw["ReplyTo"], json!([{ "Name": "Help", "Address": "help@example.com" }]));
    assert_eq!(
        [&*got.subject, got.text.trim_end(), got.html.trim_end()],
        [sent.subject.expose(), sent.text.expose(), sent.html.expose()]
    );
    assert_eq!(
        look_up(&provider, attempt).await,
        LookupOutcome::Found { provider_message_id: Some(id.into()) }
    );
    assert_eq!(look_up(&provider, AttemptId { number: 2, ..attempt }).await, LookupOutcome::NotFound);
    Ok(())
}

#[tokio::test]
async fn a_display_name_stays_a_name() -> Result<()> {
    let logs = Scratch::new()?;
    let mailpit = Mailpit::start(logs.path()).await?;
    let (provider, inbox) = connect(&mailpit).await?;
    for (number, name) in awkward_names().iter().enumerate() {
        let address = format!("ana{number}@example.com");
        let outcome = provider
            .submit(&RenderedMail { to: named(name, &address), ..mail() }, new_attempt())
            .await
            .outcome;
        let got = inbox.mails_to(&address).await?.pop().with_context(|| format!("{name}: {outcome:?}"))?.raw;
        assert_eq!(got["To"], json!([{ "Name": name, "Address": address }]));
        assert_eq!(got["Bcc"], json!([]));
    }
    Ok(())
}

#[tokio::test]
async fn a_mail_that_it_cannot_build_is_rejected() -> Result<()> {
    let logs = Scratch::new()?;
    let mailpit = Mailpit::start(logs.path()).await?;
    let (provider, inbox) = connect(&mailpit).await?;
    // Reading an address back from storage does not check it again.
    let from = serde_json::from_value(json!({ "name": null, "address": "" }))?;
    let outcome = provider.submit(&RenderedMail { from, ..mail() }, new_attempt()).await.outcome;
    assert_eq!((outcome, inbox.count().await?), (SubmitOutcome::Rejected(Reason::InvalidMessage), 0));
    Ok(())
}
