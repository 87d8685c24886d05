//! What each mail counts as.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use onceword_contracts::MessageState::{self, *};
use onceword_contracts::{Reason, Timestamp};
use onceword_store::console::counting::CountedMail;
use onceword_store::console::counts::{Figure, Group, Labelled, MailCounts};

#[derive(Default)]
pub struct Tally {
    pub mail: BTreeMap<Group, MailCounts>,
    pub labelled: Labelled,
}

impl Tally {
    pub fn add(&mut self, mail: CountedMail, now: Timestamp) {
        let counts = counts_of(&mail, now);
        let CountedMail { app, kind, template_version, provider, .. } = mail;
        if let Some(provider) = provider.filter(|_| counts.sent > 0) {
            *self.labelled.entry((app.clone(), Figure::SentByProvider, provider)).or_default() += 1;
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
    let is_on_purpose = mail.reason.as_ref().is_some_and(|reason| {
        [Reason::TestRecipient, Reason::RecipientNotAllowed].iter().any(|it| it.as_str() == reason)
    });
    let is_verified = mail.is_signup_verified == Some(true) && mail.newest_mail == Some(mail.id);
    let is_followed = mail.is_signup_verified.is_some();
    let is_over = is_verified || mail.expires_at <= now;
    MailCounts {
        requested: 1,
        sent: is_sent.into(),
        sent_within_1s: within(1),
        sent_within_10s: within(10),
        sent_within_1m: within(60),
        // Nobody complains of a mail that did not arrive.
        delivered: is_in(&[Delivered, Complained]).into(),
        bounced: is_in(&[Bounced]).into(),
        complained: is_in(&[Complained]).into(),
        failed: (is_in(&[Rejected, Expired, Suppressed, Unresolved]) && !is_on_purpose).into(),
        codes: mail.has_code.into(),
        codes_decided: (is_followed && is_over).into(),
        codes_pending: (is_followed && !is_over).into(),
        verified: is_verified.into(),
        resends: mail.is_resend.into(),
        verified_after_resend: (mail.is_resend && is_verified).into(),
    }
}
