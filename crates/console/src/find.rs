//! "My mail never came." What is pasted travels in a form's body, never in a URL, and is logged masked.

use std::net::IpAddr;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use onceword_contracts::lookup::QuotaReport;
use onceword_contracts::{Address, Mailbox};
use onceword_domain::quotas::is_reached;
use onceword_explain::reports::{QuotaSubject, running_quotas};
use onceword_explain::{Case, every_app, looks_like_address};
use onceword_settings::AppSettings;
use onceword_settings::ConsoleRole::Support;
use onceword_store::console::log;
use onceword_store::suppressions::{self, LiftOutcome};
use onceword_store::{Connection, quotas};
use serde_json::{Value, json};

use crate::page_error::{PageError, Result};
use crate::pages;
use crate::visit::Visit;

const MAX_SUBJECT_BYTES: usize = 1000;

enum Subject {
    Address(Address),
    /// For its quota of anonymous signups.
    Ip(IpAddr),
    Id(String),
}

impl Subject {
    fn of(visit: &Visit) -> Result<Self> {
        let typed = visit.field("subject");
        let apps = visit.apps(Support)?;
        if typed.is_empty() || typed.len() > MAX_SUBJECT_BYTES {
            return Err(PageError::Invalid("Paste one e-mail address, IP address or id.".into()));
        }
        if !looks_like_address(typed) {
            let id = || Self::Id(without_punctuation(typed).to_owned());
            return Ok(typed.parse().map_or_else(|_| id(), |ip: IpAddr| Self::Ip(ip.to_canonical())));
        }
        let parse =
            |text| Mailbox::parse_pasted(text, apps.iter().any(|app| app.mail.allow_non_ascii_local_part));
        // A line from a ticket will do, if it has just one address.
        let words = Vec::from_iter(typed.split_whitespace().filter(|word| looks_like_address(word)));
        let mailbox = parse(typed).or_else(|cause| match words[..] {
            [word] => parse(without_punctuation(word)),
            _ => Err(cause),
        });
        let mailbox = mailbox
            .map_err(|cause| PageError::Invalid(format!("That is not an e-mail address: {cause}.")))?;
        Ok(Self::Address(mailbox.address))
    }

    /// A caller's id may name a person, and erasure does not reach the log. So an id is logged as what it led to.
    fn for_log(&self, case: &Case) -> String {
        match (self, case.newest(), case.signups.first()) {
            (Self::Id(_), Some(mail), _) => mail.message_id.to_string(),
            (Self::Id(_), None, Some(signup)) => signup.id.to_string(),
            (Self::Id(_), None, None) if !case.report.refusals.is_empty() => "a refused command".into(),
            _ => case.subject.clone(),
        }
    }

    fn cases(&self, visit: &Visit, conn: &mut Connection, apps: &[&AppSettings]) -> Result<Vec<Case>> {
        let cases = match self {
            Self::Address(address) => every_app::of_address(conn, apps, &visit.console.index, address)?,
            Self::Id(id) => every_app::of_id(conn, apps, id)?,
            Self::Ip(_) => Vec::new(),
        };
        Ok(cases.into_iter().map(|case| case.with_stall_on_record(conn)).collect::<Result<_, _>>()?)
    }
}

/// What clings to a word that is copied from a sentence or from JSON.
fn without_punctuation(word: &str) -> &str {
    word.trim_matches(|c: char| "\"'`“”‘’()[]<>#,;!?".contains(c)).trim_end_matches('.')
}

pub async fn form(visit: Visit) -> Result<HttpResponse> {
    visit.apps(Support)?;
    Ok(visit.show("find.html", json!({})))
}

pub async fn search(visit: Visit) -> Result<HttpResponse> {
    answer(visit, |_, _, _| Ok(None)).await
}

pub async fn lift(visit: Visit) -> Result<HttpResponse> {
    answer(visit, |visit, conn, subject| {
        let app = visit.app(Support, visit.field("app"))?;
        let case = subject.cases(visit, conn, &[app])?.pop().ok_or(PageError::NotFound)?;
        let recipient = match subject {
            Subject::Address(address) => Some(visit.console.index.for_app(&app.name).recipient(address)),
            _ => case.newest().and_then(|message| hex::decode(&message.recipient_hash).ok()),
        };
        if suppressions::lift(conn, &recipient.ok_or(PageError::NotFound)?)? == LiftOutcome::NotSuppressed {
            return Ok(Some("This address is not suppressed."));
        }
        log::append(conn, &visit.log_entry(Support, Some(&app.name), "lifted the suppression of", subject.for_log(&case)))?;
        Ok(Some("The suppression is lifted. The person can ask for a new mail. The provider may keep a list of its own."))
    })
    .await
}

pub async fn clear(visit: Visit) -> Result<HttpResponse> {
    answer(visit, |visit, conn, subject| {
        let app = visit.app(Support, visit.field("app"))?;
        let index = visit.console.index.for_app(&app.name);
        let (hash, shown) = match subject {
            Subject::Address(address) => (index.mailbox(address), address.masked()),
            Subject::Ip(ip) => (index.network(*ip), masked_ip(*ip)),
            Subject::Id(_) => return Err(PageError::NotFound),
        };
        if quotas::clear(conn, &[hash])? > 0 {
            log::append(conn, &visit.log_entry(Support, Some(&app.name), "cleared the limits of", shown))?;
        }
        Ok(Some("The limits are cleared. The person can ask for a new mail."))
    })
    .await
}

/// Takes an action, which may have something to say, and then shows all that is known of the subject.
async fn answer(
    visit: Visit,
    act: fn(&Visit, &mut Connection, &Subject) -> Result<Option<&'static str>>,
) -> Result<HttpResponse> {
    let subject = match Subject::of(&visit) {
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
    let found = visit.transaction("find", move |visit, conn| {
        let done = act(visit, conn, &subject)?;
        let mut values = match &subject {
            Subject::Ip(ip) => of_ip(visit, conn, *ip)?,
            _ => of_cases(visit, conn, &subject)?,
        };
        values["is_limited"] = json!(visit.apps(Support)?.len() < visit.console.settings.apps.iter().count());
        values["done"] = json!(done);
        values["names_apps"] = json!(visit.console.settings.apps.are_several());
        Ok(values)
    });
    Ok(visit.show("find.html", found.await?))
}

fn of_cases(visit: &Visit, conn: &mut Connection, subject: &Subject) -> Result<Value> {
    let apps = visit.apps(Support)?;
    let mut shown = Vec::new();
    for case in subject.cases(visit, conn, &apps)? {
        let is_known = case.last_asked_at().is_some() || case.report.suppression.is_some();
        // An address that no application knows is the business only of those who could have searched all these.
        let app = Some(&case.app).filter(|_| is_known || apps.len() == 1);
        log::append(conn, &visit.log_entry(Support, app, "searched for", subject.for_log(&case)))?;
        let mut values = json!(case.explanation());
        values["is_known"] = json!(is_known);
        values["quotas"] = with_reached(&case.report.quotas);
        // What was pasted may hold a code or a token, so it is not written back as it came.
        if case.report.suppression.is_some() || !case.report.quotas.is_empty() {
            values["typed"] = match subject {
                Subject::Address(address) => json!(address),
                // A correlation id may come to stand for a newer mail to somebody else.
                _ => json!(case.newest().map(|mail| mail.message_id)),
            };
        }
        shown.push(values);
    }
    Ok(json!({ "cases": shown, "is_id": matches!(subject, Subject::Id(_)) }))
}

fn of_ip(visit: &Visit, conn: &mut Connection, ip: IpAddr) -> Result<Value> {
    let apps = visit.apps(Support)?;
    let mut networks = Vec::new();
    for app in &apps {
        let quotas =
            running_quotas(conn, app, &QuotaSubject::network(&visit.console.index.for_app(&app.name), ip))?;
        if !quotas.is_empty() {
            networks.push(json!({ "app": app.name, "typed": ip, "quotas": with_reached(&quotas) }));
        }
    }
    let app = Some(&apps[0].name).filter(|_| apps.len() == 1);
    log::append(conn, &visit.log_entry(Support, app, "searched for", masked_ip(ip)))?;
    Ok(json!({ "ip": masked_ip(ip), "networks": networks }))
}

fn with_reached(quotas: &[QuotaReport]) -> Value {
    quotas.iter().map(|quota| json!({ "report": quota, "is_reached": is_reached(quota) })).collect()
}

fn masked_ip(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => format!("{}.{}.*.*", ip.octets()[0], ip.octets()[1]),
        IpAddr::V6(ip) => format!("{:x}:{:x}:*", ip.segments()[0], ip.segments()[1]),
    }
}
