//! Sends a version or a draft to the editor's own address, on synthetic data and straight through a provider.

use actix_web::HttpResponse;
use chrono::TimeDelta;
use onceword_contracts::{AttemptId, Mailbox, SubmitOutcome};
use onceword_providers::Provider;
use onceword_store::console::log;
use onceword_templates::check_draft;
use uuid::Uuid;

use super::document::{Document, sample};
use super::editor::with_query;
use super::findings::check_fails;
use super::versions::compiled;
use crate::page_error::{PageError, Result};
use crate::pages::see_other;
use crate::visit::Visit;

const ACTION: &str = "asked for a test mail of";
const MAX_PER_HOUR: i64 = 30;

pub async fn send(visit: Visit) -> Result<HttpResponse> {
    let document = Document::load(&visit).await?;
    let asked = visit.clone();
    let (mail, locale, document) = visit
        .console
        .compute(move |_| {
            let template = compiled(&document)?;
            let locale = document.locale(&asked, &template);
            if document.draft.is_some() {
                check_draft(&document.source, Some(&locale)).map_err(check_fails)?;
            }
            let mail = Mailbox::parse(&asked.person.address).map_err(anyhow::Error::from);
            let mail = mail.and_then(|to| sample(&asked).test_mail(&template, &locale, &document.app, &to));
            Ok((
                mail.map_err(|error| PageError::Conflict(format!("No test was sent: {error}.")))?,
                locale,
                document,
            ))
        })
        .await?;

    let first = visit.console.settings.providers_of(&document.app).into_iter().next();
    let (name, table) =
        first.ok_or_else(|| PageError::Conflict("The console's settings have no provider.".into()))?;
    // Its credentials are read only now, so a console that is never to send needs none.
    let provider = Provider::new(name, table).await;
    let provider =
        provider.map_err(|error| PageError::Conflict(format!("The console cannot use {name}: {error}.")))?;
    let log_entry = document.log_entry(&visit, ACTION, &format!(" in {locale}"));
    let allowed = visit.transaction("log test mail", move |_, conn| {
        let since = onceword_store::now(conn)? - TimeDelta::hours(1);
        if log::count_since(conn, &log_entry.person, ACTION, since)? >= MAX_PER_HOUR {
            return Err(PageError::Conflict(format!(
                "You have had {MAX_PER_HOUR} test mails within an hour. Try again later."
            )));
        }
        Ok(log::append(conn, &log_entry)?)
    });
    allowed.await?;

    let failure = match provider
        .submit(&mail, AttemptId { message_id: Uuid::now_v7(), number: 1 })
        .await
        .outcome
    {
        SubmitOutcome::Accepted { .. } => {
            return Ok(see_other(
                &(with_query(&document.path(), &visit, &["locale", "width", "case", "file"]) + "&done=sent"),
            ));
        }
        SubmitOutcome::Unknown(reason) => {
            format!("{name} may or may not have taken the test mail: {reason}.")
        }
        SubmitOutcome::Rejected(reason) => format!("The provider {name} refused the test mail: {reason}."),
        SubmitOutcome::AccountRefused(reason) | SubmitOutcome::NotTaken { reason, .. } => format!(
            "The provider {name} cannot take mail now ({reason}). That is no fault of your template. Try again later."
        ),
    };
    Err(PageError::OtherServer(failure))
}
