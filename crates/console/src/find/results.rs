//! What the page shows of a search.

use std::net::IpAddr;

use onceword_contracts::lookup::{Explanation, QuotaReport};
use onceword_domain::quotas::is_reached;
use onceword_explain::Case;
use onceword_explain::reports::{QuotaSubject, running_quotas};
use onceword_explain::verdict::{self, Cause};
use onceword_settings::ConsoleRole::Support;
use onceword_store::Connection;
use onceword_store::refusals::LimitInForce;

use super::search::Search;
use super::subject::{Subject, masked_ip};
use crate::error::Result;
use crate::format::Text;
use crate::visit::Visit;

/// A remedy names a command, and the page has a button or a field for it.
const INSTEAD_OF_COMMANDS: [(&str, &str); 5] = [
    ("run `onceword suppressions lift ADDRESS`", "lift the suppression below"),
    ("run `onceword limits clear ADDRESS`", "clear the limits of the address here"),
    ("`onceword stats --by mailbox` gives", "The overview gives"),
    ("try `onceword limits show IP`", "search for the person’s IP address here"),
    ("run `onceword explain ADDRESS`", "search for the address"),
];

#[derive(Default)]
pub struct Results {
    pub cases: Vec<ShownCase>,
    pub is_id: bool,
    /// Masked, if that is what was searched for.
    pub ip: Option<String>,
    pub networks: Vec<Limits>,
}

pub struct ShownCase {
    pub explanation: Explanation,
    /// `None` for an id that nothing has, which may be a code or a token.
    pub subject: Option<String>,
    pub is_known: bool,
    pub is_host: bool,
    pub tone: &'static str,
    pub headline: String,
    pub remedy: String,
    pub limits: Limits,
}

pub struct Limits {
    pub app: String,
    /// Sealed.
    pub search: String,
    /// The one that refused the last request, unless it is among the quotas.
    pub refusing: Option<LimitInForce>,
    /// Each with whether it is reached.
    pub quotas: Vec<(QuotaReport, bool)>,
}

impl Limits {
    pub fn are_in_use(&self) -> bool {
        self.refusing.is_some() || !self.quotas.is_empty()
    }
}

pub fn is_known(case: &Case) -> bool {
    case.last_asked_at().is_some() || case.report.suppression.is_some()
}

impl Results {
    pub fn of(visit: &Visit, conn: &mut Connection, subject: &Subject) -> Result<Self> {
        if let Subject::Ip(ip) = subject {
            return Ok(Self {
                ip: Some(masked_ip(*ip)),
                networks: of_ip(visit, conn, *ip)?,
                ..Self::default()
            });
        }
        let cases = subject.cases(visit, conn, &visit.apps(Support)?)?;
        let cases = cases.into_iter().map(|case| of_case(visit, subject, case)).collect();
        Ok(Self { cases, is_id: matches!(subject, Subject::Id(_)), ..Self::default() })
    }
}

fn of_case(visit: &Visit, subject: &Subject, mut case: Case) -> ShownCase {
    let cause = verdict::of(&case).cause;
    let tone = tone(&case, cause);
    let explanation = case.explanation();
    let (shown, again) = match subject {
        Subject::Address(address) => (Some(address.expose().to_owned()), address.expose().to_owned()),
        // A correlation id may come to stand for a newer mail to somebody else.
        _ => (
            Some(case.subject.clone()).filter(|_| is_known(&case) || case.host.is_some()),
            case.newest().map_or(case.subject.clone(), |mail| mail.message_id.to_string()),
        ),
    };
    let quotas = with_reached(case.report.quotas.clone());
    let is_listed =
        |setting: &String| quotas.iter().any(|(it, is_reached)| it.limit == *setting && *is_reached);
    let refusing = case.limit.take().filter(|limit| !is_listed(&limit.setting));
    let for_ip = match refusing {
        Some(_) => "Clear the limits below",
        None => "Search for the IP address here and clear its limit",
    };
    let remedy = explanation.verdict.remedy.replace("Run `onceword limits clear IP`", for_ip);
    ShownCase {
        subject: shown,
        is_known: is_known(&case),
        is_host: case.host.is_some(),
        tone,
        headline: match cause {
            Cause::Accepted => "Sent".to_owned(),
            Cause::InProgress if tone == "warn" => "Delayed".to_owned(),
            _ => explanation.verdict.cause.words(),
        },
        remedy: INSTEAD_OF_COMMANDS
            .iter()
            .fold(remedy, |remedy, (command, here)| remedy.replace(command, here)),
        limits: Limits {
            app: case.app.to_string(),
            search: Search::of(again).seal(&visit.person),
            refusing,
            quotas,
        },
        explanation,
    }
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

fn of_ip(visit: &Visit, conn: &mut Connection, ip: IpAddr) -> Result<Vec<Limits>> {
    let search = Search::of(ip.to_string()).seal(&visit.person);
    let mut networks = Vec::new();
    for app in visit.apps(Support)? {
        let network = QuotaSubject::network(&visit.console.index.for_app(&app.name), ip);
        let quotas = with_reached(running_quotas(conn, app, &network)?);
        networks.push(Limits { app: app.name.to_string(), search: search.clone(), refusing: None, quotas });
    }
    networks.retain(Limits::are_in_use);
    Ok(networks)
}

fn with_reached(quotas: Vec<QuotaReport>) -> Vec<(QuotaReport, bool)> {
    quotas.into_iter().map(|quota| (quota.clone(), is_reached(&quota))).collect()
}
