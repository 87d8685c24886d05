//! "My mail never came." What is pasted travels in a form's body, and is logged masked.
//!
//! Each form leads on to a page that can be loaded again, and does nothing then. Its URL holds the search, sealed for
//! this sign-in alone.

mod results;
mod subject;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use onceword_contracts::Secret;
use onceword_explain::Case;
use onceword_keys::SealedIn;
use onceword_settings::AppSettings;
use onceword_settings::ConsoleRole::Support;
use onceword_store::console::log;
use onceword_store::suppressions::{self, LiftOutcome};
use onceword_store::{Connection, quotas};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::subject::{MAX_SUBJECT_BYTES, Subject, masked_ip};
use crate::page_error::{PageError, Result};
use crate::pages::{self, see_other};
use crate::visit::Visit;

/// A search that has been logged, and what was then done.
#[derive(Serialize, Deserialize)]
struct Search {
    typed: Secret,
    done: Option<Action>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Action {
    Lift,
    Clear,
}

impl Search {
    fn of(typed: impl Into<String>) -> Self {
        Self { typed: Secret::new(typed), done: None }
    }

    /// `None` also for a search of another sign-in.
    fn open(visit: &Visit) -> Option<Self> {
        visit.person.pages.open(SealedIn::Page, &hex::decode(visit.field("search")).ok()?).ok()
    }

    fn seal(&self, visit: &Visit) -> String {
        hex::encode(visit.person.pages.seal(SealedIn::Page, self))
    }

    fn go_to(&self, visit: &Visit) -> HttpResponse {
        see_other(&format!("/find?search={}", self.seal(visit)))
    }
}

pub async fn show(visit: Visit) -> Result<HttpResponse> {
    let apps = visit.apps(Support)?.len();
    let Some(search) = Search::open(&visit) else { return Ok(visit.show("find.html", json!({}))) };
    let subject = match Subject::of(&visit, search.typed.expose()) {
        Err(PageError::Invalid(refusal)) => {
            let values = json!({ "refusal": refusal });
            return Ok(pages::render(
                StatusCode::UNPROCESSABLE_ENTITY,
                "find.html",
                Some(&visit.person),
                values,
            ));
        }
        subject => subject?,
    };
    let mut values = visit.transaction("find", move |visit, conn| results::of(visit, conn, &subject)).await?;
    let all_apps = &visit.console.settings.apps;
    values["is_limited"] = json!(apps < all_apps.iter().count());
    values["names_apps"] = json!(all_apps.are_several());
    values["done"] = json!(search.done.map(|action| match action {
        Action::Lift => {
            "The suppression is lifted. The person can ask for a new mail. The provider may keep a list of its own."
        }
        Action::Clear => "The limits are cleared. The person can ask for a new mail.",
    }));
    Ok(visit.show("find.html", values))
}

pub async fn search(visit: Visit) -> Result<HttpResponse> {
    let typed =
        Some(visit.field("subject")).filter(|typed| typed.len() <= MAX_SUBJECT_BYTES).unwrap_or_default();
    match Subject::of(&visit, typed) {
        Ok(subject) => {
            visit.transaction("find", move |visit, conn| log_search(visit, conn, &subject)).await?
        }
        Err(PageError::Invalid(_)) => {}
        Err(error) => return Err(error),
    }
    Ok(Search::of(typed).go_to(&visit))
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

fn is_known(case: &Case) -> bool {
    case.last_asked_at().is_some() || case.report.suppression.is_some()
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
        let app = visit.app(Support, visit.field("app"))?;
        let search = Search::open(visit).ok_or(PageError::NotFound)?;
        let what = match action {
            Action::Lift => "lifted the suppression of",
            Action::Clear => "cleared the limits of",
        };
        if let Some(shown) = change(visit, conn, app, &Subject::of(visit, search.typed.expose())?)? {
            log::append(conn, &visit.log_entry(Support, Some(&app.name), what, shown))?;
        }
        Ok(Search { done: Some(action), ..search })
    });
    Ok(answer.await?.go_to(&visit))
}
