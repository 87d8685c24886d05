//! What is known of a mail's way beyond the provider: its domain, and how its mailbox host is doing.

use onceword_contracts::lookup::MessageReport;
use onceword_contracts::{MailboxHost, MessageState};
use onceword_domain::arrival::{Measure, Scope, Trouble};
use onceword_domain::mailboxes;

use crate::case::Case;
use crate::show_time;
use crate::verdict::{Cause, Verdict};

const MEND_IT: &str = "Read the provider's log, and run `onceword doctor`. With a second provider, \
                       providers.NAME.avoid_mailboxes sends a host's mail that way.";

pub fn describe_trouble(Trouble { scope, since, until }: &Trouble) -> String {
    let Scope { provider, mailbox, measure } = scope;
    let to = mailbox.as_ref().map(|host| format!(" to {host} mailboxes")).unwrap_or_default();
    let (when, is) = match until {
        None => (format!("Since {}", show_time(*since)), "is"),
        Some(until) => (format!("From {} until {}", show_time(*since), show_time(*until)), "was"),
    };
    format!("{when}, mail{to} through provider {provider} {is} {measure} far less than usual.")
}

/// A host's name, or one of its well-known domains.
pub fn host_named(typed: &str) -> Option<MailboxHost> {
    mailboxes::of_domain(&typed.to_ascii_lowercase()).or_else(|| typed.parse().ok())
}

pub fn of_host(case: &Case, host: MailboxHost) -> Verdict {
    let concerns_it =
        |it: &&Trouble| it.until.is_none() && it.scope.covers(&it.scope.provider, host.as_str());
    let troubles = Vec::from_iter(case.troubles.iter().filter(concerns_it).map(describe_trouble));
    match troubles.is_empty() {
        true => Cause::NoKnownTrouble.verdict(
            format!(
                "No trouble is known at the mailbox host {host}. With little mail, none could be noticed."
            ),
            "`onceword stats --by mailbox` gives its figures. For one person's mail, give their address.",
        ),
        false => Cause::MailboxTrouble.verdict(troubles.join(" "), MEND_IT),
    }
}

/// What takes the place of the mail's own `verdict`, unless the mail is known to have arrived.
pub fn of_mail(case: &Case, message: &MessageReport, verdict: &Verdict) -> Option<Verdict> {
    use MessageState::{Accepted, Complained, Delivered};
    let summary = &verdict.summary;
    if message.mailbox == Some(MailboxHost::Nowhere) && !matches!(message.state, Delivered | Complained) {
        return Some(Cause::DomainTakesNoMail.verdict(
            format!("DNS said that the address's domain does not exist, or takes no mail. {summary}"),
            "Have the person check how the part after the @ is spelt.",
        ));
    }
    let provider = &message.attempts.last()?.provider;
    let host = message.mailbox.unwrap_or(MailboxHost::Other);
    let trouble = case.troubles.iter().find(|Trouble { scope, since, until }| {
        scope.covers(provider, host.as_str())
            && (message.state == Accepted || message.state == Delivered && scope.measure == Measure::Used)
            && *since <= message.created_at
            && until.is_none_or(|until| message.created_at < until)
    })?;
    let remedy = format!("Have the person look in their spam folder, and ask again. {MEND_IT}");
    Some(Cause::MailboxTrouble.verdict(format!("{summary} {}", describe_trouble(trouble)), remedy))
}
