//! Puts all that is recorded in order of time.

use onceword_contracts::lookup::{EventReport, MessageReport, RefusalReport, TimelineEntry};
use onceword_contracts::{Disposition, MessageState, Timestamp};
use onceword_store::signups::SignupSummary;

use crate::case::Case;
use crate::show_time;

type DatedText = (Timestamp, String);

pub fn of(case: &Case) -> Vec<TimelineEntry> {
    let report = &case.report;
    let suppression = report.suppression.iter().map(|suppression| {
        let until = show_time(suppression.expires_at);
        (suppression.created_at, format!("address suppressed after a {}, until {until}", suppression.reason))
    });
    let lines = (report.messages.iter().rev().zip(1..).flat_map(of_message))
        .chain(report.refusals.iter().rev().map(of_refusal))
        .chain(case.signups.iter().rev().flat_map(of_signup))
        .chain(suppression);
    let mut entries = Vec::from_iter(lines.map(|(at, event)| TimelineEntry { at, event }));
    entries.sort_by_key(|entry| entry.at);
    entries
}

/// Such as `, trace 4bf9…`, or nothing.
fn labelled(label: &str, value: Option<impl std::fmt::Display>) -> String {
    value.map(|value| format!(", {label} {value}")).unwrap_or_default()
}

/// Its first line gives its id, and the others only its place among the mails shown.
fn of_message((message, place): (&MessageReport, u32)) -> Vec<DatedText> {
    let id = message.message_id;
    let requested = [
        format!(
            "mail {place} requested: id {id}, kind {}, template {}",
            message.kind, message.template_version
        ),
        labelled("label", message.code_label.as_ref()),
        labelled("mailbox", message.mailbox),
        labelled("signup", message.signup_id),
        labelled("command", message.command_id.as_ref()),
        labelled("correlation", message.correlation_id.as_ref()),
        labelled("expires", Some(show_time(message.expires_at))),
        labelled("trace", message.trace_id.as_ref()),
    ];
    let attempts = message.attempts.iter().map(|attempt| {
        (
            attempt.started_at,
            format!("mail {place} submitted to {}: attempt {}", attempt.provider, attempt.number),
        )
    });
    let events =
        message.events.iter().map(|event| (event.at, format!("mail {place} {}", describe(message, event))));
    let used = message.used_at.map(|at| (at, format!("mail {place} used")));
    [(message.created_at, requested.concat())].into_iter().chain(attempts).chain(used).chain(events).collect()
}

fn describe(message: &MessageReport, event: &EventReport) -> String {
    let attempt = message.attempts.iter().find(|attempt| Some(attempt.number) == event.attempt_number);
    let is_taken = event.disposition == Some(Disposition::Accepted);
    [
        event.state.to_string(),
        labelled(
            "attempt",
            event.disposition.filter(|ended| !is_taken && ended.as_str() != event.state.as_str()),
        ),
        labelled("reason", event.reason),
        labelled(
            "provider_code",
            event.provider_code.as_ref().filter(|_| !is_taken || event.state == MessageState::Bounced),
        ),
        labelled("provider's id", attempt.and_then(|attempt| attempt.provider_message_id.as_ref())),
    ]
    .concat()
}

fn of_refusal(refusal: &RefusalReport) -> DatedText {
    let parts = [
        format!("{} refused: {}, layer {}", refusal.route, refusal.code, refusal.layer),
        labelled("limit", refusal.limit.as_ref()),
        labelled("field", refusal.field.as_ref()),
        labelled("command", refusal.command_id.as_ref()),
        labelled("trace", refusal.trace_id.as_ref()),
    ];
    (refusal.at, parts.concat())
}

fn of_signup(signup: &SignupSummary) -> impl Iterator<Item = DatedText> {
    let handed_over = signup.message_id.is_none().then_some((signup.code_issued_at, "handed over"));
    let verified = signup.verified_at.map(|at| (at, "verified"));
    handed_over.into_iter().chain(verified).map(|(at, what)| (at, format!("signup {} {what}", signup.id)))
}
