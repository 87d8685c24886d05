//! Verdicts on one mail.

use onceword_contracts::lookup::{AttemptReport, MessageReport};
use onceword_contracts::{Disposition, MessageState, Reason};

use crate::asker::Asker;
use crate::case::Case;
use crate::stall::{Culprit, Stall};
use crate::verdict::{Cause, Verdict};
use crate::{arrival, show_time};

const START_SERVE: &str = "Start `onceword serve`, or read its /readyz and log; waiting mail then goes out by itself. \
                           If you run the three services, set broker.url, and this command names the one at fault.";
const READ_THE_ANSWER: &str = "Look up the provider_code in the provider's manual. `onceword doctor --send-to ADDRESS` \
                               prints its whole answer to a test mail; if that one is accepted, check the template.";

pub fn verdict(case: &Case, message: &MessageReport) -> Verdict {
    let mut verdict = match &case.stall {
        // Senders that wait for a failing provider look overloaded. Name the provider, which is the real
        // cause.
        Some(Stall { culprit: Culprit::SendersBehind { .. }, .. }) if message.reason.is_some() => {
            by_state(case, message)
        }
        Some(stall) if !stall.may_be_a_slow_call(case.now) => stalled(stall),
        _ => by_state(case, message),
    };
    if let Some(earlier) = left_in_doubt(message) {
        verdict.summary +=
            &format!(" Provider {} may have sent it too, as attempt {}.", earlier.provider, earlier.id);
    }
    if let Some(at) = message.next_attempt_at.filter(|at| *at > case.now) {
        verdict.summary += &format!(" It is looked at again by {}.", show_time(at));
    }
    let signup = case.signups.iter().find(|signup| Some(signup.id) == message.signup_id);
    let is_useful = message.state.is_open() || matches!(verdict.cause, Cause::Accepted | Cause::Delivered);
    if let Some(at) = signup.and_then(|signup| signup.verified_at) {
        verdict.summary += &format!(" The signup was verified at {}.", show_time(at));
        verdict.remedy = "None is needed.".into();
    } else if let Some(at) = message.used_at {
        verdict.summary += &format!(" Its code or link was used at {}.", show_time(at));
        verdict.remedy = "None is needed.".into();
    } else if let Some(beyond_the_provider) = arrival::of_mail(case, message, &verdict) {
        return beyond_the_provider;
    } else if is_useful && message.expires_at <= case.now && Asker::of(message.kind) != Asker::Nobody {
        let expired = if message.kind.has_own_code() { "expired" } else { "may have expired" };
        verdict.remedy +=
            &format!(" It {expired} at {}, so the person needs a new one.", show_time(message.expires_at));
    }
    verdict
}

fn stalled(Stall { since, culprit }: &Stall) -> Verdict {
    let since = show_time(*since);
    let unpublished = format!("Its outbox row has been due since {since} and is not published");
    let unclaimed = format!("It is published, but no sender has taken it since {since}");
    match culprit {
        Culprit::BrokerDown(error) => Cause::BrokerDown.verdict(
            format!("It has waited since {since}, and the broker is down or unreachable ({error:#})."),
            "Bring RabbitMQ back; waiting mail then goes out by itself.",
        ),
        Culprit::BrokerAlarm(alarm) => Cause::BrokerAlarm.verdict(
            format!("It has waited since {since}: {alarm}."),
            "Give RabbitMQ more memory or disk; waiting mail then goes out by itself.",
        ),
        Culprit::RelayStopped => Cause::RelayStopped.verdict(
            format!("{unpublished}, though the broker answers: the relay is stopped or cut off."),
            "Start onceword-relay, or read its /readyz and log; waiting mail then goes out by itself.",
        ),
        Culprit::Unchecked { is_published: false } => Cause::RelayStopped.verdict(
            format!("{unpublished}: the relay is stopped, or the broker is down."),
            "Check both. With a valid broker.url, `onceword explain` tells them apart.",
        ),
        Culprit::ServeStopped { is_published: false } => Cause::RelayStopped
            .verdict(format!("{unpublished}: `onceword serve` is stopped, stuck or cut off."), START_SERVE),
        Culprit::ServeStopped { is_published: true } => Cause::NoSender.verdict(
            format!(
                "{unclaimed}: the `onceword serve` that published it has died or is stuck. One that runs takes \
                 it over after relay.rescue_after."
            ),
            START_SERVE,
        ),
        Culprit::ServeBehind => Cause::Backlog.verdict(
            format!("{unpublished}: `onceword serve` is busy with older mail."),
            "Wait, or start another copy.",
        ),
        Culprit::RelayBehind => Cause::Backlog
            .verdict(format!("{unpublished}: the relay is busy with older mail."), "Wait, or add a relay."),
        Culprit::NoSender => Cause::NoSender.verdict(
            format!("{unclaimed}: no sender is consuming its queue."),
            "Start onceword-sender, or read its /readyz and log; waiting mail then goes out by itself.",
        ),
        Culprit::Unchecked { is_published: true } => Cause::NoSender.verdict(
            format!("{unclaimed}: the senders are stopped or behind, or the broker is down."),
            "Check both. With a valid broker.url, `onceword explain` tells them apart.",
        ),
        Culprit::SendersBehind { waiting, consumers } => Cause::Backlog.verdict(
            format!("{unclaimed}; deliveries waiting: {waiting}, consumers: {consumers}."),
            "Look for a slow provider or a low max_per_second, and read the senders' logs. Else add senders.",
        ),
    }
}

fn by_state(case: &Case, message: &MessageReport) -> Verdict {
    let ask_again = Asker::of(message.kind).for_operator();
    let attempt = message.attempts.last();
    let provider = attempt.map_or("the provider".into(), |attempt| format!("provider {}", attempt.provider));
    // A mail that was put off after its last attempt may be waiting for another provider than that one.
    let failed = attempt
        .filter(|attempt| attempt.reason == message.reason || attempt.disposition == Disposition::Unknown);
    let code = failed
        .and_then(|attempt| attempt.provider_code.as_ref().filter(|code| !is_acceptance(attempt, code)));
    let code = code.map(|code| format!("; provider_code {code}")).unwrap_or_default();
    let why = message.reason.map(|reason| format!(" ({reason}{code})")).unwrap_or_default();
    let look_it_up = match attempt.map(|attempt| attempt.provider_message_id.as_ref().unwrap_or(&attempt.id))
    {
        Some(id) => format!("look up {id} in the provider's log"),
        None => "read the provider's log".into(),
    };
    let lift = match &case.report.suppression {
        Some(suppression) => format!(
            "Until {}, the address gets no signup codes or invitations, and few other mails; once that is no longer right, run `onceword suppressions lift ADDRESS`.",
            show_time(suppression.expires_at)
        ),
        None => ask_again.into(),
    };
    let once_it_works = format!("The mailbox is full or disabled, and must work first. {ask_again}");
    let no_such_mailbox = format!("There is no such mailbox: have the person correct the address. {lift}");
    let setback = message.reason.and_then(|reason| {
        setback(
            reason,
            &why,
            if failed.is_some() { &provider } else { "the provider" },
            &message.sender_domain,
        )
    });
    match message.state {
        MessageState::Queued if awaits_its_turn(case, message) => Cause::Suppressed
            .verdict("It waits for its turn: after a bounce or complaint, notices leave one an hour.", lift),
        MessageState::Queued | MessageState::Submitting => setback.unwrap_or_else(|| {
            Cause::InProgress
                .verdict(format!("It is on its way{why}."), "Look again in a few seconds.")
        }),
        MessageState::Unknown if message.reason == Some(Reason::NotFound) => Cause::UnknownOutcome.verdict(
            format!("A call to {provider} got no clear answer, and its search does not show the mail yet{why}."),
            "Unless on_not_found is \"hold\", it is sent again once the provider's settle_time or half of its life has passed. A new \
             mail is safe to ask for, and may be quicker.",
        ),
        MessageState::Unknown => Cause::UnknownOutcome.verdict(
            format!("It is not known whether {provider} took it{why}; the sender is still finding out."),
            format!("Check the provider's status, or {look_it_up}. A new mail is safe to ask for."),
        ),
        MessageState::Unresolved if left_in_doubt(message).is_some() => {
            Cause::UnknownOutcome.verdict(format!("It failed over, and was not sent after that{why}."), ask_again)
        }
        MessageState::Unresolved => Cause::UnknownOutcome.verdict(
            format!("It was never learnt whether {provider} took it{why}."),
            format!("{ask_again} To know what happened, {look_it_up}."),
        ),
        MessageState::Accepted => Cause::Accepted.verdict(
            format!("It was accepted by {provider}, which has reported nothing since."),
            format!("Have the person check their spam folder, then {look_it_up}."),
        ),
        MessageState::Delivered => Cause::Delivered.verdict(
            format!("The recipient's mail server took it, says {provider}."),
            "Have the person check their spam folder and any quarantine.",
        ),
        MessageState::Bounced if was_refused_by_policy(message) => Cause::Bounced.verdict(
            format!("It bounced{why}, says {provider}. The recipient's server objects to us or to the mail."),
            "Check SPF and DMARC with `onceword doctor`, the DKIM signature, and whether your server is on a blocklist.",
        ),
        MessageState::Bounced => Cause::Bounced.verdict(
            format!("It bounced{why}, says {provider}."),
            format!("Have the person check the address and their mailbox. {lift}"),
        ),
        MessageState::Complained => Cause::Complained.verdict("It arrived, and was reported as spam.", lift),
        MessageState::Suppressed if message.reason == Some(Reason::RecipientNotAllowed) => Cause::Suppressed.verdict(
            format!("It was not sent, because mail.allowed_recipients does not list the address{why}."),
            "On a staging system, add the address to that setting. In production, remove the setting.",
        ),
        MessageState::Suppressed if message.reason == Some(Reason::TestRecipient) => Cause::Suppressed.verdict(
            format!("It was not sent, because the address is one of testing.recipients{why}."),
            "Use testing.code as a signup's code, or the `test_link` in the answer that issued a link. Take any other \
             secret from the system that made it.",
        ),
        MessageState::Suppressed => {
            Cause::Suppressed.verdict(format!("It was not sent: the address was suppressed{why}."), lift)
        }
        MessageState::Rejected => Cause::Rejected.verdict(
            format!("It was rejected for good by {provider}{why}."),
            match message.reason {
                Some(Reason::InvalidRecipient) => "Have the person correct the address.",
                Some(Reason::RecipientSuppressed) => {
                    "Remove the address from the provider's own suppression list."
                }
                Some(Reason::HardBounce) => &no_such_mailbox,
                Some(Reason::SoftBounce) => &once_it_works,
                _ => READ_THE_ANSWER,
            },
        ),
        MessageState::Expired => {
            let unsent = format!("It expired unsent at {}.", show_time(message.expires_at));
            let Verdict { summary, remedy, .. } = setback.unwrap_or_else(|| {
                Cause::Expired.verdict(
                    format!("No sender got it out in time{why}."),
                    "Run `onceword doctor` to see that the relay, the broker and the senders work again.",
                )
            });
            Cause::Expired.verdict(format!("{unsent} {summary}"), format!("{remedy} {ask_again}"))
        }
        MessageState::Superseded if message.reason == Some(Reason::Replaced) => Cause::Replaced.verdict(
            "A newer mail replaced it before it was known to be sent.",
            "Only the newest mail counts: run `onceword explain ADDRESS`.",
        ),
        MessageState::Superseded => Cause::Withdrawn.verdict(
            format!("Its code or link ended{why} before the mail was known to be sent."),
            ask_again,
        ),
    }
}

/// The code of an accepted attempt tells nothing, unless a bounce has brought another.
fn is_acceptance(attempt: &AttemptReport, code: &str) -> bool {
    attempt.disposition == Disposition::Accepted && !code.starts_with(['4', '5'])
}

/// RFC 3463 gives the statuses 5.7 to security and policy, so they say nothing against the mailbox.
pub fn was_refused_by_policy(message: &MessageReport) -> bool {
    let code = message.attempts.last().and_then(|attempt| attempt.provider_code.as_ref());
    message.reason == Some(Reason::SoftBounce) && code.is_some_and(|code| code.contains(" 5.7."))
}

/// Only the api puts a mail off without a reason.
pub fn awaits_its_turn(case: &Case, message: &MessageReport) -> bool {
    message.reason.is_none() && message.next_attempt_at.is_some_and(|at| at > case.now)
}

/// The attempt that a failover left unsettled, unless a later one is unsettled too.
fn left_in_doubt(message: &MessageReport) -> Option<&AttemptReport> {
    let has_failed_over = message.events.iter().any(|event| event.reason == Some(Reason::FailedOver));
    let mut unknown = message.attempts.iter().filter(|attempt| attempt.disposition == Disposition::Unknown);
    unknown.next().filter(|_| has_failed_over && unknown.next().is_none())
}

/// What keeps a mail from being taken. `why` is the reason and the provider's code, in brackets.
fn setback(reason: Reason, why: &str, provider: &str, sender_domain: &str) -> Option<Verdict> {
    let account = |what: &str, remedy: &str| {
        Cause::ProviderAccountRefused.verdict(format!("It was not taken by {provider}: {what}{why}."), remedy)
    };
    let held = |what: &str, remedy: &str| Cause::Held.verdict(format!("The sender {what}{why}."), remedy);
    Some(match reason {
        Reason::CredentialsRefused => Cause::ProviderKeyRefused.verdict(
            format!("Our key was refused by {provider}{why}."),
            "Correct the provider's credentials, check with `onceword doctor`, and reload the senders.",
        ),
        Reason::SenderNotVerified => {
            account(&format!("the From domain {sender_domain} is not verified there"), "Verify it with the provider.")
        }
        Reason::InvalidMessage | Reason::MessageTooLarge => Cause::Rejected.verdict(
            format!("It was refused by {provider}{why}, and is left to the other providers."),
            READ_THE_ANSWER,
        ),
        Reason::RelayDenied => account(
            "the server does not pass on mail to this recipient for us",
            "Give it a username and password, or have its owner allow relaying; check with `onceword doctor --send-to ADDRESS`.",
        ),
        Reason::AccountBlocked => account(
            "it refuses everybody, as when an account is blocked",
            "Ask the provider, or add another. On a mail server of your own, check its log, routing and DNS.",
        ),
        Reason::QuotaExhausted => {
            account("the plan's quota is used up", "Raise the plan, or add another provider.")
        }
        Reason::ProviderMisconfigured => {
            account("its settings are wrong", "Correct its table, and reload the senders.")
        }
        Reason::RateLimited => Cause::RateLimited.verdict(
            format!("There is no room for it at {provider}: its rate or its connections are used up{why}. Newer mail goes first."),
            "Raise max_per_second if you set it. At a slow provider, raise max_connections for SMTP, and else \
             sender.concurrency. After a 429, senders pause for as long as the provider asks, up to 5 minutes. Or add \
             another provider.",
        ),
        Reason::Deferred => Cause::InProgress.verdict(
            format!("It was put off by {provider}{why}, as with greylisting or a recipient who is over a limit, or was refused in a way that may be true of everybody. It is tried again."),
            "Wait a few minutes, and look up the provider_code. If greylisting is common, have the mail server's owner exempt Onceword.",
        ),
        Reason::RecipientDomainFailing => Cause::InProgress.verdict(
            format!("Mail to the recipient's domain hangs or fails at {provider}{why}. Only that domain's mail waits."),
            "Have the person check how the domain is spelt. If it is right, check its DNS records and mail server.",
        ),
        Reason::ConnectionFailed
        | Reason::ProviderUnavailable
        | Reason::Timeout
        | Reason::ConnectionLost
        | Reason::ServerError
        | Reason::UnreadableAnswer => Cause::ProviderDown.verdict(
            format!("Calls to {provider} fail{why}."),
            "Run `onceword doctor` for the cause. Check the provider's status and the senders' network, or add another provider.",
        ),
        Reason::Backlog => Cause::Backlog.verdict(
            format!("It reached a sender late, and waits for its application's turn{why}."),
            "It goes out by itself. If that happens often, add senders.",
        ),
        Reason::ApplicationUnknown => Cause::Held.verdict(
            format!("A sender's settings do not have its application{why}."),
            "Give every sender the application's table apps.NAME, and reload it.",
        ),
        Reason::KeyMissing => {
            held("lacks the key that sealed it", "Put that key back in keys.payload. If it is lost, the person must ask again.")
        }
        Reason::PayloadUnreadable | Reason::RenderFailed => {
            held("cannot open or render it", "Bring the senders to the api's release.")
        }
        _ => return None,
    })
}
