//! A verdict in words for the person who waits for the mail. They name no provider, setting or command.

use onceword_contracts::{ErrorCode, Layer, Reason, Timestamp};
use onceword_domain::quotas::is_reached;

use crate::case::Case;
use crate::mail::awaits_its_turn;
use crate::verdict::Cause;

const ASK_AGAIN: &str = "Please ask for a new email.";
const OUR_FAULT: &str = "This is a problem on our side, and nothing is wrong with your address.";
const CHECK_ADDRESS: &str = "Please check its spelling, or use another address.";

pub fn reply(case: &Case, cause: Cause) -> String {
    let newest = case.newest();
    let reason = newest.and_then(|message| message.reason);
    let is_expired = newest.is_some_and(|message| message.expires_at <= case.now);
    let signup = case.signups.iter().find(|signup| newest.is_some_and(|it| it.signup_id == Some(signup.id)));
    if let Some(at) = signup.and_then(|signup| signup.verified_at).filter(|_| cause != Cause::Refused) {
        return format!("Your address was confirmed {}. There is nothing more to do.", on(at));
    }
    let sent = newest
        .and_then(|message| message.attempts.last())
        .map_or(String::new(), |it| format!(" {}", on(it.started_at)));
    let look_for_it = match is_expired {
        true => "It has expired since, so please ask for a new one, and look in your spam folder too.",
        false => "Please look in your spam folder. At work or school, a mail filter may be holding it.",
    };
    match cause {
        // The address's +tags share its limits.
        Cause::NeverRequested if case.report.quotas.iter().any(is_reached) => refusal(case),
        Cause::NeverRequested => {
            "We have no recent request for this address. Please check its spelling, and ask for the email again.".into()
        }
        Cause::Refused => refusal(case),
        Cause::HandedOver | Cause::Withdrawn => format!("That code or link can no longer be sent. {ASK_AGAIN}"),
        Cause::Replaced => "You asked for a newer email. Please use the newest one; older ones no longer work.".into(),
        Cause::InProgress => "Your email is on its way. Please wait a minute, and look in your spam folder too.".into(),
        Cause::Accepted => format!("We sent your email{sent}. {look_for_it}"),
        Cause::Delivered => format!("We sent your email{sent}, and your mail provider received it. {look_for_it}"),
        Cause::UnknownOutcome => format!("We cannot tell whether your email was sent. {OUR_FAULT} {ASK_AGAIN}"),
        Cause::Expired => format!("We could not send your email in time. {OUR_FAULT} {ASK_AGAIN}"),
        Cause::Suppressed if newest.is_some_and(|message| awaits_its_turn(case, message)) => {
            "An earlier email bounced or was marked as spam, so we send to this address slowly. Yours will follow.".into()
        }
        Cause::Complained => reported_as_spam(),
        Cause::Bounced | Cause::Rejected | Cause::Suppressed => undeliverable(reason),
        Cause::RelayStopped
        | Cause::BrokerDown
        | Cause::BrokerAlarm
        | Cause::DatabaseReadOnly
        | Cause::NoSender
        | Cause::Backlog
        | Cause::Held
        | Cause::ProviderKeyRefused
        | Cause::ProviderAccountRefused
        | Cause::ProviderDown
        | Cause::RateLimited => format!(
            "Your email is delayed. {OUR_FAULT} If it has not arrived in a few minutes, please ask for a new one."
        ),
    }
}

fn refusal(case: &Case) -> String {
    let too_many =
        |when: String| format!("Too many emails were asked for in a short time. Please try again {when}.");
    let reached = case.report.quotas.iter().filter(|quota| is_reached(quota));
    match (reached.map(|quota| quota.resets_at).max(), case.report.refusals.first()) {
        (Some(until), _) => too_many(format!("{} or later", on(until + chrono::TimeDelta::minutes(1)))),
        (_, Some(refusal)) if refusal.code == ErrorCode::AddressNotAllowed => {
            "We cannot accept addresses at this domain. Please use another address.".into()
        }
        (_, Some(refusal)) if refusal.layer == Layer::Policy && refusal.limit.is_some() => {
            too_many("now, or in a few minutes if that fails".into())
        }
        _ => format!("We could not take your request. {OUR_FAULT} Please try again later."),
    }
}

fn undeliverable(reason: Option<Reason>) -> String {
    match reason {
        Some(Reason::HardBounce | Reason::InvalidRecipient) => {
            format!("Your mail provider told us that this address does not exist. {CHECK_ADDRESS}")
        }
        Some(Reason::SoftBounce) => {
            "Your mailbox turned our email away; it may be full. Once it takes mail again, please ask for a new email.".into()
        }
        Some(Reason::Complaint) => reported_as_spam(),
        Some(Reason::RecipientSuppressed | Reason::Dropped) => {
            "Emails to this address are blocked, because earlier ones did not arrive. Please use another address for now.".into()
        }
        Some(Reason::RecipientNotAllowed | Reason::TestRecipient) => {
            "This is a test system or a test address, so no email is sent.".into()
        }
        _ => format!("We could not send your email. {OUR_FAULT} Please try again later."),
    }
}

fn reported_as_spam() -> String {
    "An email from us was marked as spam, so we stopped sending codes to this address. If that was a mistake, tell us, and we \
     will send to it again."
        .into()
}

fn on(time: Timestamp) -> String {
    time.format("on %-d %B at %H:%M UTC").to_string()
}
