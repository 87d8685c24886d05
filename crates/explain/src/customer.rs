//! A verdict in words for the person who waits for the mail. They name no provider, setting or command.

use onceword_contracts::{ErrorCode, Layer, Reason, Timestamp};
use onceword_domain::quotas::is_reached;

use crate::asker::Asker;
use crate::case::Case;
use crate::mail::{awaits_its_turn, was_refused_by_policy};
use crate::verdict::Cause;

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
    if let Some(at) = newest.and_then(|message| message.used_at).filter(|_| cause != Cause::Refused) {
        return format!("The code or link in your email was used {}. If that was not you, tell us.", on(at));
    }
    let asker = newest.map_or(Asker::Person, |message| Asker::of(message.kind));
    let ask_again = asker.for_customer();
    let sent = newest
        .and_then(|message| message.attempts.last())
        .map_or(String::new(), |it| format!(" {}", on(it.started_at)));
    let look_for_it = match asker {
        Asker::Person if is_expired => {
            "It may have expired since, so please ask for a new one, and look in your spam folder too."
        }
        Asker::Inviter if is_expired => {
            "Please look in your spam folder. If it has expired, ask to be invited again."
        }
        _ => "Please look in your spam folder. At work or school, a mail filter may be holding it.",
    };
    match cause {
        // The address's +tags share its limits.
        Cause::NeverRequested if case.report.quotas.iter().any(is_reached) => refusal(case),
        Cause::NeverRequested => {
            "We have no recent request for this address. Please check its spelling, and ask for the email again.".into()
        }
        Cause::Refused => refusal(case),
        Cause::HandedOver | Cause::Withdrawn => format!("That code or link can no longer be sent. {ask_again}"),
        Cause::Replaced => "You asked for a newer email. Please use the newest one; older ones no longer work.".into(),
        Cause::InProgress if matches!(reason, Some(Reason::Deferred | Reason::RecipientDomainFailing)) => {
            "Your email is delayed: we could not hand it over yet, and we keep trying. Please check that your address is \
             spelt correctly."
                .into()
        }
        Cause::InProgress => "Your email is on its way. Please wait a minute, and look in your spam folder too.".into(),
        Cause::Accepted => format!("We sent your email{sent}. {look_for_it}"),
        Cause::Delivered => format!("We sent your email{sent}, and your mail provider received it. {look_for_it}"),
        Cause::UnknownOutcome => format!("We cannot tell whether your email was sent. {OUR_FAULT} {ask_again}"),
        Cause::Expired => format!("We could not send your email in time. {OUR_FAULT} {ask_again}"),
        Cause::Suppressed if newest.is_some_and(|message| awaits_its_turn(case, message)) => {
            "An earlier email bounced or was marked as spam, so we send to this address slowly. Yours will follow.".into()
        }
        Cause::Bounced | Cause::Rejected | Cause::Suppressed | Cause::Complained
            if case.report.suppression.is_none() && matches!(reason, Some(Reason::HardBounce | Reason::Complaint)) =>
        {
            format!("We had blocked emails to this address, and we have unblocked it. {ask_again}")
        }
        Cause::DomainTakesNoMail => {
            format!("The part of your address after the @ does not exist, or takes no email. {CHECK_ADDRESS}")
        }
        Cause::MailboxTrouble => {
            let next = if newest.is_some() { ask_again } else { "Or use an address elsewhere." };
            format!(
                "Our emails have had trouble reaching your mail provider, and nothing is wrong with your address. Please \
                 look in your spam folder. {next}"
            )
        }
        Cause::NoKnownTrouble => "We know of no trouble with your mail provider. Please tell us your address.".into(),
        Cause::Complained => reported_as_spam(),
        Cause::Bounced if newest.is_some_and(was_refused_by_policy) => {
            format!("Your mail provider turned our email away. {OUR_FAULT} Please try later, or use an address elsewhere.")
        }
        Cause::Bounced | Cause::Rejected | Cause::Suppressed => undeliverable(reason, ask_again),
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
        | Cause::RateLimited => {
            let next = match asker {
                Asker::Person => "If it has not arrived in a few minutes, please ask for a new one.",
                _ => "We keep trying to send it.",
            };
            format!("Your email is delayed. {OUR_FAULT} {next}")
        }
    }
}

fn refusal(case: &Case) -> String {
    let too_many =
        |when: String| format!("Too many emails were asked for in a short time. Please try again {when}.");
    // Each kind has its own quota, and another kind's is not why a newer request was refused.
    let newest_refusal =
        case.report.refusals.first().filter(|refusal| Some(refusal.at) == case.last_asked_at());
    let is_cause = |limit: &String| {
        !limit.starts_with("kinds.")
            || newest_refusal.is_none_or(|refusal| refusal.limit.as_ref() == Some(limit))
    };
    let reached = case.report.quotas.iter().filter(|quota| is_reached(quota) && is_cause(&quota.limit));
    let until =
        reached.map(|quota| quota.resets_at).chain(case.limit.as_ref().map(|limit| limit.until)).max();
    match (until, case.report.refusals.first()) {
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

fn undeliverable(reason: Option<Reason>, ask_again: &str) -> String {
    match reason {
        Some(Reason::HardBounce | Reason::InvalidRecipient) => {
            format!("Your mail provider told us that this address does not exist. {CHECK_ADDRESS}")
        }
        Some(Reason::SoftBounce) => {
            format!("Your mail provider turned our email away. Your mailbox may be full, so please check that first. {ask_again}")
        }
        Some(Reason::Complaint) => reported_as_spam(),
        Some(Reason::RecipientSuppressed | Reason::Dropped) => {
            "Emails to this address are blocked, because earlier ones did not arrive. Please use another address for now.".into()
        }
        Some(Reason::RecipientNotAllowed | Reason::TestRecipient) => {
            "This is a test system or a test address, so no email is sent.".into()
        }
        _ => format!("We could not send your email. {OUR_FAULT} {ask_again}"),
    }
}

fn reported_as_spam() -> String {
    "An email from us was marked as spam, so we stopped sending most emails to this address. If that was a mistake, tell us, and we \
     will send to it again."
        .into()
}

fn on(time: Timestamp) -> String {
    time.format("on %-d %B at %H:%M UTC").to_string()
}
