//! What the page shows of a search.

use std::net::IpAddr;

use onceword_contracts::lookup::QuotaReport;
use onceword_domain::quotas::is_reached;
use onceword_explain::Case;
use onceword_explain::reports::{QuotaSubject, running_quotas};
use onceword_explain::verdict::{self, Cause};
use onceword_settings::ConsoleRole::Support;
use onceword_store::Connection;
use serde_json::{Value, json};

use super::subject::{Subject, masked_ip};
use super::{Search, is_known};
use crate::page_error::Result;
use crate::visit::Visit;

pub fn of(visit: &Visit, conn: &mut Connection, subject: &Subject) -> Result<Value> {
    if let Subject::Ip(ip) = subject {
        return of_ip(visit, conn, *ip);
    }
    let cases = subject.cases(visit, conn, &visit.apps(Support)?)?;
    let cases = Vec::from_iter(cases.iter().map(|case| of_case(visit, subject, case)));
    Ok(json!({ "cases": cases, "is_id": matches!(subject, Subject::Id(_)) }))
}

fn of_case(visit: &Visit, subject: &Subject, case: &Case) -> Value {
    let cause = verdict::of(case).cause;
    let mut values = json!(case.explanation());
    // An id that nothing has may be a code or a token, so only an address is written back as it came.
    let again = match subject {
        Subject::Address(address) => {
            values["subject"] = json!(address);
            address.expose().to_owned()
        }
        // A correlation id may come to stand for a newer mail to somebody else.
        _ => case.newest().map_or(case.subject.clone(), |mail| mail.message_id.to_string()),
    };
    values["search"] = json!(Search::of(again).seal(visit));
    values["is_known"] = json!(is_known(case));
    values["is_host"] = json!(case.host.is_some());
    values["tone"] = json!(tone(case, cause));
    values["quotas"] = with_reached(&case.report.quotas);
    let is_listed =
        |setting: &String| case.report.quotas.iter().any(|it| it.limit == *setting && is_reached(it));
    let limit = case.limit.as_ref().filter(|limit| !is_listed(&limit.setting));
    values["limit"] = json!(limit.map(|limit| json!({ "setting": limit.setting, "until": limit.until })));
    values
}

fn tone(case: &Case, cause: Cause) -> &'static str {
    use Cause::*;
    match cause {
        Accepted | Delivered => "good",
        InProgress if case.newest().is_some_and(|mail| mail.reason.is_some()) => "warn",
        NeverRequested | InProgress | HandedOver | Replaced | Withdrawn | NoKnownTrouble => "quiet",
        Refused | Backlog | RateLimited | UnknownOutcome => "warn",
        _ => "bad",
    }
}

fn of_ip(visit: &Visit, conn: &mut Connection, ip: IpAddr) -> Result<Value> {
    let search = Search::of(ip.to_string()).seal(visit);
    let mut networks = Vec::new();
    for app in visit.apps(Support)? {
        let quotas =
            running_quotas(conn, app, &QuotaSubject::network(&visit.console.index.for_app(&app.name), ip))?;
        if !quotas.is_empty() {
            networks.push(json!({ "app": app.name, "search": search, "quotas": with_reached(&quotas) }));
        }
    }
    Ok(json!({ "ip": masked_ip(ip), "networks": networks }))
}

fn with_reached(quotas: &[QuotaReport]) -> Value {
    quotas.iter().map(|quota| json!({ "report": quota, "is_reached": is_reached(quota) })).collect()
}
