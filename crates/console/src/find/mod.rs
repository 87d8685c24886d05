//! "My mail never came." What is pasted travels in a form's body, and is logged masked.
//!
//! Each form leads on to a page that can be loaded again, and does nothing then. Its URL holds the search, sealed for
//! this sign-in alone.

mod results;
mod search;
mod subject;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use askama::Template;
use onceword_contracts::Secret;
use onceword_settings::AppSettings;
use onceword_settings::ConsoleRole::Support;
use onceword_store::console::log;
use onceword_store::suppressions::{self, LiftOutcome};
use onceword_store::{Connection, quotas};
use serde::Deserialize;

use self::results::{Results, is_known};
use self::search::{Action, Search};
use self::subject::{MAX_SUBJECT_BYTES, Subject, masked_ip};
use crate::error::{PageError, Result};
use crate::format::{Number, Text, Time};
use crate::page::{self, Frame, see_other};
use crate::visit::Visit;

#[derive(Deserialize)]
struct SearchForm {
    subject: Secret,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResultForm {
    /// Sealed.
    search: String,
    app: String,
}

#[derive(Template)]
#[template(path = "find.html")]
struct FindPage {
    frame: Frame,
    results: Results,
    refusal: Option<String>,
    done: Option<&'static str>,
    names_apps: bool,
    /// Some applications are outside the person's reach.
    is_limited: bool,
}

pub async fn show(visit: Visit) -> Result<HttpResponse> {
    let all_apps = &visit.console.settings.apps;
    let mut page = FindPage {
        frame: visit.frame("find"),
        results: Results::default(),
        refusal: None,
        done: None,
        names_apps: all_apps.are_several(),
        is_limited: visit.apps(Support)?.len() < all_apps.iter().count(),
    };
    let Some(search) = Search::open(&visit.person, &visit.form::<ResultForm>()?.search) else {
        return page::show(&page);
    };
    let subject = match Subject::of(&visit, search.typed.expose()) {
        Err(PageError::Invalid(refusal)) => {
            return page::show_with(
                StatusCode::UNPROCESSABLE_ENTITY,
                &FindPage { refusal: Some(refusal), ..page },
            );
        }
        subject => subject?,
    };
    page.results = visit.transaction("find", move |visit, conn| Results::of(visit, conn, &subject)).await?;
    page.done = search.done.map(|action| match action {
        Action::Lift => {
            "The suppression is lifted. The person can ask for a new mail. The provider may keep a list of its own."
        }
        Action::Clear => "The limits are cleared. The person can ask for a new mail.",
    });
    page::show(&page)
}

fn go_to(visit: &Visit, search: &Search) -> HttpResponse {
    see_other(&format!("/find?search={}", search.seal(&visit.person)))
}

pub async fn search(visit: Visit) -> Result<HttpResponse> {
    let SearchForm { subject } = visit.form()?;
    let typed =
        Some(subject.expose().trim()).filter(|typed| typed.len() <= MAX_SUBJECT_BYTES).unwrap_or_default();
    match Subject::of(&visit, typed) {
        Ok(subject) => {
            visit.transaction("find", move |visit, conn| log_search(visit, conn, &subject)).await?
        }
        Err(PageError::Invalid(_)) => {}
        Err(error) => return Err(error),
    }
    Ok(go_to(&visit, &Search::of(typed)))
}

fn log_search(visit: &Visit, conn: &mut Connection, subject: &Subject) -> Result<()> {
    let apps = visit.apps(Support)?;
    let only_app = Some(&apps[0].name).filter(|_| apps.len() == 1);
    if let Subject::Ip(ip) = subject {
        log::append(conn, &visit.log_entry(Support, only_app, "searched for", masked_ip(*ip)))?;
    }
    for case in subject.cases(visit, conn, &apps)? {
        // An address that no application knows is the business only of those who could have searched all these.
        let app = if is_known(&case) { Some(&case.app) } else { only_app };
        log::append(conn, &visit.log_entry(Support, app, "searched for", subject.for_log(&case)))?;
    }
    Ok(())
}

pub async fn lift(visit: Visit) -> Result<HttpResponse> {
    act(visit, Action::Lift, |visit, conn, app, subject| {
        let case = subject.cases(visit, conn, &[app])?.pop().ok_or(PageError::NotFound)?;
        let recipient = match subject {
            Subject::Address(address) => Some(visit.console.index.for_app(&app.name).recipient(address)),
            _ => case.newest().and_then(|message| hex::decode(&message.recipient_hash).ok()),
        };
        let outcome = suppressions::lift(conn, &recipient.ok_or(PageError::NotFound)?)?;
        Ok((outcome == LiftOutcome::Lifted).then(|| subject.for_log(&case)))
    })
    .await
}

pub async fn clear(visit: Visit) -> Result<HttpResponse> {
    act(visit, Action::Clear, |visit, conn, app, subject| {
        let index = visit.console.index.for_app(&app.name);
        let case = subject.cases(visit, conn, &[app])?.pop();
        let (own, shown) = match subject {
            Subject::Address(address) => (Some(index.mailbox(address)), address.masked()),
            Subject::Ip(ip) => (Some(index.network(*ip)), masked_ip(*ip)),
            Subject::Id(_) => (None, subject.for_log(case.as_ref().ok_or(PageError::NotFound)?)),
        };
        let refusing = case.and_then(|case| case.limit).map(|limit| limit.subject);
        Ok((quotas::clear(conn, &Vec::from_iter(own.into_iter().chain(refusing)))? > 0).then_some(shown))
    })
    .await
}

/// `change` gives what to log, or nothing if it was done already. Either way, the same page follows.
async fn act(
    visit: Visit,
    action: Action,
    change: fn(&Visit, &mut Connection, &AppSettings, &Subject) -> Result<Option<String>>,
) -> Result<HttpResponse> {
    let answer = visit.transaction("act on a search", move |visit, conn| {
        let form: ResultForm = visit.form()?;
        let app = visit.app(Support, &form.app)?;
        let search = Search::open(&visit.person, &form.search).ok_or(PageError::NotFound)?;
        let what = match action {
            Action::Lift => "lifted the suppression of",
            Action::Clear => "cleared the limits of",
        };
        if let Some(shown) = change(visit, conn, app, &Subject::of(visit, search.typed.expose())?)? {
            log::append(conn, &visit.log_entry(Support, Some(&app.name), what, shown))?;
        }
        Ok(Search { done: Some(action), ..search })
    });
    Ok(go_to(&visit, &answer.await?))
}
