//! The SMTP adapter: against Postfix and Mailpit, and against the fake for what those cannot be made to do.

mod connections;
mod dialects;
mod logins;
mod oauth;
mod reading;
mod refusals;

use onceword_contracts::SubmitOutcome::{AccountRefused, NotTaken, Rejected, Unknown};
use onceword_contracts::{Disposition, Reason};
use onceword_providers::Submitted;
use onceword_testkit::fake_provider::SmtpHabits;
use onceword_testkit::{Postfix, tls};

use super::*;

const ANA: &str = "ana@example.org";

async fn postfix(changes: &[&str]) -> Result<Postfix> {
    Postfix::start("PLAIN LOGIN", changes).await
}

/// With STARTTLS and a login, and `changes` on top. A `null` takes a setting out.
async fn client_of(postfix: &Postfix, changes: Value) -> Result<Provider> {
    let mut table = json!({
        "kind": "smtp",
        "url": format!("smtp://{}", postfix.address()),
        "ca_cert": tls::CA,
        "username": Postfix::USERNAME,
        "password": Postfix::PASSWORD,
        "timeout": "2m",
    });
    table.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    Ok(Provider::new("main", &read_table(table)?).await?)
}

fn mail_to(address: &str) -> RenderedMail {
    RenderedMail { to: mailbox(address), ..mail() }
}

async fn submit(provider: &Provider, mail: &RenderedMail) -> Submitted {
    provider.submit(mail, new_attempt()).await
}

/// The file that Postfix made of the mail.
async fn deliver(postfix: &Postfix, provider: &Provider, mail: &RenderedMail) -> Result<std::path::PathBuf> {
    match submit(provider, mail).await {
        Submitted { outcome: SubmitOutcome::Accepted { provider_message_id: Some(id) }, .. } => {
            postfix.wait_for_mail(&id).await
        }
        other => anyhow::bail!("{other:?}\n{}", postfix.log()?),
    }
}

fn not_taken(reason: Reason) -> SubmitOutcome {
    NotTaken { reason, retry_after: None }
}

/// Both a mail and the probe of `doctor` must fail in this way, and give advice with these words.
async fn assert_fails(provider: &Provider, outcome: SubmitOutcome, words: &str) {
    let submitted = submit(provider, &mail_to("ana@example.net")).await;
    let probed = provider.probe(&mail().from).await;
    assert_eq!((&submitted.outcome, probed.result.err()), (&outcome, outcome.reason()), "{submitted:?}");
    for advice in [submitted.advice, probed.advice] {
        assert!(advice.as_ref().is_some_and(|advice| advice.contains(words)), "{advice:?} lacks {words}");
    }
}
