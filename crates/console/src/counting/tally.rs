//! What each mail counts as.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use onceword_contracts::MessageState::{self, *};
use onceword_contracts::{Reason, Timestamp};
use onceword_store::console::counting::CountedMail;
use onceword_store::console::counts::{Figure, Group, Labelled, MailCounts};

/// In seconds. A mail's time to use is counted under the first of these that it does not exceed.
const TIMES_TO_USE: [i64; 12] = [10, 20, 30, 45, 60, 120, 300, 600, 1800, 3600, 86_400, 31 * 86_400];

#[derive(Default)]
pub struct Tally {
    pub mail: BTreeMap<Group, MailCounts>,
    pub labelled: Labelled,
}

impl Tally {
    pub fn add(&mut self, mail: CountedMail, now: Timestamp) {
        let counts = counts_of(&mail, now);
        let time_to_use = mail.used_at.map(|at| at - mail.created_at).filter(|_| counts.sent > 0);
        let CountedMail { app, kind, template_version, provider, mailbox, .. } = mail;
        if let Some(provider) = provider {
            let way = format!("{provider} {mailbox}");
            let mut add = |figure, label: &str, amount| {
                if amount > 0 {
                    *self.labelled.entry((app.clone(), figure, label.to_owned())).or_default() += amount;
                }
            };
            add(Figure::SentByProvider, &provider, counts.sent);
            add(Figure::SentTo, &way, counts.sent);
            add(Figure::DeliveredTo, &way, counts.delivered);
            add(Figure::BouncedFrom, &way, counts.bounced);
            let is_enough =
                |&seconds: &i64| time_to_use.is_some_and(|took| took <= TimeDelta::seconds(seconds));
            if let Some(seconds) = TIMES_TO_USE.into_iter().find(is_enough) {
                add(Figure::UsedWithin, &format!("{way} {seconds}"), 1);
            }
        }
        *self.mail.entry(Group { app, kind, template_version }).or_default() += counts;
    }

    /// Only a signup's row says that its code was entered, and that row is deleted after about a day.
    pub fn keep_what_was_known(&mut self, earlier: &BTreeMap<Group, MailCounts>) {
        for (counts, earlier) in
            self.mail.iter_mut().filter_map(|(group, counts)| Some((counts, earlier.get(group)?)))
        {
            counts.codes_decided = earlier.codes_decided.clamp(counts.codes_decided, counts.codes);
            counts.verified = earlier.verified.clamp(counts.verified, counts.codes);
            counts.verified_after_resend =
                earlier.verified_after_resend.clamp(counts.verified_after_resend, counts.resends);
        }
    }
}

fn counts_of(mail: &CountedMail, now: Timestamp) -> MailCounts {
    let state = mail.state.parse::<MessageState>().ok();
    let is_in = |states: &[MessageState]| state.is_some_and(|state| states.contains(&state));
    let is_sent = is_in(&[Accepted, Delivered, Bounced, Complained]);
    let took = mail.accepted_at.filter(|_| is_sent).map(|at| at - mail.created_at);
    let within = |seconds| i64::from(took.is_some_and(|took| took <= TimeDelta::seconds(seconds)));
    let has_reason =
        |reasons: [Reason; 2]| reasons.iter().any(|it| Some(it.as_str()) == mail.reason.as_deref());
    let is_on_purpose = has_reason([Reason::TestRecipient, Reason::RecipientNotAllowed]);
    // An SMTP server can bounce a mail without taking it.
    let is_bounced =
        is_in(&[Bounced]) || is_in(&[Rejected]) && has_reason([Reason::HardBounce, Reason::SoftBounce]);
    let is_verified = mail.has_signup && mail.used_at.is_some();
    let is_followed = mail.has_signup;
    let is_over = is_verified || mail.expires_at <= now;
    MailCounts {
        requested: 1,
        sent: is_sent.into(),
        sent_within_1s: within(1),
        sent_within_10s: within(10),
        sent_within_1m: within(60),
        // Nobody complains of a mail that did not arrive.
        delivered: is_in(&[Delivered, Complained]).into(),
        bounced: is_bounced.into(),
        complained: is_in(&[Complained]).into(),
        failed: (is_in(&[Rejected, Expired, Suppressed, Unresolved]) && !is_on_purpose && !is_bounced).into(),
        codes: mail.has_code.into(),
        codes_decided: (is_followed && is_over).into(),
        codes_pending: (is_followed && !is_over).into(),
        verified: is_verified.into(),
        resends: mail.is_resend.into(),
        verified_after_resend: (mail.is_resend && is_verified).into(),
    }
}
