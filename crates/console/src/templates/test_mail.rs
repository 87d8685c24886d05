//! Sends a version or a draft to the editor's own address, on synthetic data and straight through a provider.

use actix_web::HttpResponse;
use actix_web::web::Path;
use chrono::TimeDelta;
use onceword_contracts::{AttemptId, Mailbox, SubmitOutcome};
use onceword_providers::Provider;
use onceword_settings::AppSettings;
use onceword_settings::ConsoleRole::Editor;
use onceword_store::console::log;
use onceword_templates::{TemplateSource, check_draft};
use uuid::Uuid;

use super::draft::Draft;
use super::published::{Published, VersionPath, compiled};
use super::view::{Done, View};
use crate::error::{PageError, Result};
use crate::page::see_other;
use crate::visit::Visit;

const ACTION: &str = "asked for a test mail of";
const MAX_PER_HOUR: i64 = 30;

pub async fn of_version(visit: Visit, path: Path<VersionPath>) -> Result<HttpResponse> {
    let published = Published::load(&visit, path.into_inner()).await?;
    send(&visit, &published.path(), published.source, &published.app).await
}

pub async fn of_draft(visit: Visit, id: Path<String>) -> Result<HttpResponse> {
    let draft = Draft::load(&visit, &id).await?;
    let checked = visit.compute(move |visit| {
        let view: View = visit.form()?;
        let mail = draft.mail(view.kind);
        let source = mail.completed();
        if mail.changed.is_some() {
            let checked = check_draft(&source, Some(&view.of(&source, &draft.app).locale));
            checked.map_err(|faults| PageError::Conflict(format!("The check fails: {faults}")))?;
        }
        Ok((draft, source))
    });
    let (draft, source) = checked.await?;
    send(&visit, &draft.path(), source, &draft.app).await
}

async fn send(visit: &Visit, path: &str, source: TemplateSource, app: &AppSettings) -> Result<HttpResponse> {
    // Anyone can type another's address into their profile at the sign-in provider.
    let unverified = "A test goes to your own address, and your sign-in provider vouches for none.";
    let to = Mailbox::parse(&visit.person.name).ok().filter(|_| !visit.person.name.contains(' '));
    let to = to.ok_or_else(|| PageError::Conflict(unverified.into()))?;
    let version = format!("{} {}", source.kind, source.version);
    let settings = app.clone();
    let rendered = visit.compute(move |visit| {
        let view = visit.form::<View>()?.of(&source, &settings);
        let mail = view.sample().test_mail(&compiled(&source)?, &view.locale, &settings, &to);
        Ok((mail.map_err(|error| PageError::Conflict(format!("No test was sent: {error}.")))?, view))
    });
    let (mail, view) = rendered.await?;

    let first = visit.console.settings.providers_of(app).into_iter().next();
    let (name, table) =
        first.ok_or_else(|| PageError::Conflict("The console's settings have no provider.".into()))?;
    // Its credentials are read only now, so a console that is never to send needs none.
    let provider = Provider::new(name, table).await;
    let provider =
        provider.map_err(|error| PageError::Conflict(format!("The console cannot use {name}: {error}.")))?;
    let log_entry = visit.log_entry(Editor, Some(&app.name), ACTION, format!("{version} in {}", view.locale));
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
            return Ok(see_other(&View { done: Some(Done::Sent), ..view }.at(path)));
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
