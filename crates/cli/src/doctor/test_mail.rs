//! `doctor --send-to`. The mail holds no secret, so the provider's whole answer can be shown.

use onceword_contracts::{AttemptId, Mailbox, RenderedMail, Secret};
use onceword_providers::{Provider, Submitted};
use onceword_settings::{AppSettings, ProviderSettings};
use uuid::Uuid;

use super::{Outcome, Status};

pub async fn send(settings: &AppSettings, name: &str, table: &ProviderSettings, to: &Mailbox) -> Outcome {
    settings.require_allowed(&to.address)?;
    // A provider's name has no character that HTML gives a meaning.
    let text = format!(
        "This test came from onceword doctor, through the provider {name}. You need not do anything."
    );
    let mail = RenderedMail {
        from: settings.sender()?.clone(),
        to: to.clone(),
        reply_to: settings.mail.reply_to.clone(),
        subject: Secret::new(format!("Onceword test mail through {name}")),
        html: Secret::new(format!("<p>{text}</p>")),
        text: Secret::new(text),
    };
    let attempt = AttemptId { message_id: Uuid::now_v7(), number: 1 };
    let Submitted { outcome, reply, advice, .. } =
        Provider::new(name, table).await?.submit(&mail, attempt).await;
    let answer = reply.map(|reply| match reply.body.expose().trim() {
        "" => format!("provider_code {}; the answer has no body", reply.code.as_str()),
        body => format!("provider_code {}; the answer: {body}", reply.code.as_str()),
    });
    let details = match (advice, answer) {
        (Some(advice), Some(answer)) => format!("{advice}; {answer}"),
        (advice, answer) => advice.or(answer).unwrap_or("no answer came".into()),
    };
    Ok(match outcome.reason() {
        None => (Status::Ok, format!("accepted; {details}")),
        Some(reason) => (Status::Failed, format!("{} with {reason}; {details}", outcome.disposition())),
    })
}
