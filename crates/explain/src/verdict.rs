//! Chooses the one fact that answers "where is my mail?".

use onceword_contracts::{Layer, text_enum};

use crate::case::Case;
use crate::{arrival, mail, refusal, show_time};

text_enum! {
    /// Scripts and runbooks match on these names.
    pub enum Cause {
        NeverRequested = "never_requested",
        Refused = "refused",
        HandedOver = "handed_over",
        InProgress = "in_progress",
        RelayStopped = "relay_stopped",
        BrokerDown = "broker_down",
        BrokerAlarm = "broker_alarm",
        DatabaseReadOnly = "database_read_only",
        NoSender = "no_sender",
        Backlog = "backlog",
        Held = "held",
        ProviderKeyRefused = "provider_key_refused",
        ProviderAccountRefused = "provider_account_refused",
        ProviderDown = "provider_down",
        RateLimited = "rate_limited",
        UnknownOutcome = "unknown_outcome",
        Rejected = "rejected",
        Bounced = "bounced",
        Complained = "complained",
        Suppressed = "suppressed",
        Expired = "expired",
        Replaced = "replaced",
        Withdrawn = "withdrawn",
        Accepted = "accepted",
        Delivered = "delivered",
        DomainTakesNoMail = "domain_takes_no_mail",
        MailboxTrouble = "mailbox_trouble",
        NoKnownTrouble = "no_known_trouble",
    }
}

#[derive(serde::Serialize)]
pub struct Verdict {
    pub cause: Cause,
    pub summary: String,
    pub remedy: String,
}

impl Cause {
    pub fn verdict(self, summary: impl Into<String>, remedy: impl Into<String>) -> Verdict {
        Verdict { cause: self, summary: summary.into(), remedy: remedy.into() }
    }

    fn is_trouble(self) -> bool {
        !matches!(
            self,
            Self::Accepted | Self::Delivered | Self::Replaced | Self::Withdrawn | Self::InProgress
        )
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {} Remedy: {}", self.cause, self.summary, self.remedy)
    }
}

pub fn of(case: &Case) -> Verdict {
    if let Some(host) = case.host {
        return arrival::of_host(case, host);
    }
    let mut verdict = of_database_and_records(case);
    let app = &case.app;
    if verdict.cause == Cause::NeverRequested || case.signups.iter().any(|signup| signup.anonymous) {
        case.proxy_faults.iter().for_each(|fault| verdict.summary += &format!(" {fault}"));
    }
    let mentions = |words: &[&str]| words.iter().any(|word| verdict.remedy.contains(word));
    if !app.is_default()
        && mentions(&["limits ", "switches ", "suppressions ", "templates ", "identity.", "signup."])
    {
        verdict.remedy +=
            &format!(" For {app}, give commands `--app {app}`, and find settings under apps.{app}.");
    }
    verdict
}

/// A read-only database stops every waiting mail, and records neither a request nor its refusal.
fn of_database_and_records(case: &Case) -> Verdict {
    const READ_ONLY: &str = "The database is read-only, so requests get 503 and no mail moves.";
    let mut verdict = of_records(case);
    if !case.is_database_read_only {
        return verdict;
    }
    if verdict.cause == Cause::NeverRequested || case.newest().is_some_and(|message| message.state.is_open())
    {
        return Cause::DatabaseReadOnly.verdict(
            READ_ONLY,
            "Finish the failover, or point database.url at the primary; waiting mail then goes out by itself.",
        );
    }
    verdict.summary += &format!(" {READ_ONLY}");
    verdict
}

/// The newest fact decides, with one exception: someone whose mail is in trouble asks again until a
/// limit stops them, and that limit is not the cause.
fn of_records(case: &Case) -> Verdict {
    let mail = case.newest().map(|message| (message, mail::verdict(case, message)));
    let mailed_at = case.newest().map(|message| message.created_at);
    let hand_over = case.signups.iter().find(|code| code.message_id.is_none());
    let hand_over = hand_over.filter(|code| Some(code.code_issued_at) > mailed_at);
    let served_at = mailed_at.max(hand_over.map(|code| code.code_issued_at));
    let troubled =
        mail.as_ref().filter(|(_, verdict)| verdict.cause.is_trouble()).map(|(message, _)| *message);
    let is_symptom = |at| troubled.is_some_and(|message| message.state.is_open() || at < message.expires_at);

    let recorded = case.report.refusals.first().filter(|refusal| {
        Some(refusal.at) >= served_at && !(refusal.layer == Layer::Policy && is_symptom(refusal.at))
    });
    let has_live_code =
        hand_over.map(|code| code.code_expires_at).or(case.newest().map(|m| m.expires_at)) > Some(case.now);
    let inferred = case
        .start_block
        .as_ref()
        .filter(|start_block| !is_symptom(case.now) && (start_block.is_own() || !has_live_code));
    if let Some(mut verdict) = recorded.map(refusal::recorded).or(inferred.map(refusal::inferred)) {
        if let Some(limit) = case.limit.as_ref().filter(|_| recorded.is_some()) {
            verdict.summary += &format!(" That limit is in force until {}.", show_time(limit.until));
        }
        if let Some((message, _)) = mail {
            verdict.summary +=
                &format!(" The last mail, of {}, is {}.", show_time(message.created_at), message.state);
        }
        return verdict;
    }
    if hand_over.is_some() {
        return Cause::HandedOver.verdict(
            "Another system mailed this code, so Onceword sent nothing.",
            "Look for the mail in that system, or have the person ask for a new code.",
        );
    }
    mail.map(|(_, verdict)| verdict).unwrap_or_else(|| {
        Cause::NeverRequested.verdict(
            "No mail and no refusal is on record within the retention period.",
            "Check the spelling, +tag included, and whether the application called the api. A wrong API key \
             and a refused anonymous start leave no record. That may be a blocked domain, a failed challenge or a quota: try `onceword limits show IP`.",
        )
    })
}
