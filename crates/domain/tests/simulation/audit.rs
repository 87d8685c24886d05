//! Judges a finished history by what the providers received.

use onceword_contracts::MessageState::*;
use onceword_contracts::Reconciliation;
use onceword_settings::OnNotFound;

use crate::provider::{Call, LONG_WINDOW, SETTLE_TIME};
use crate::store::Mail;
use crate::world::{LONG_LIFE, World};

impl World<'_> {
    pub fn audit(&mut self) {
        for mut mail in std::mem::take(&mut self.mails) {
            if self.is_traced {
                println!("{mail:#?}");
            }
            let state = mail.row.progress.state;
            self.require(!state.is_open(), "a message has no final state");
            self.count(state.as_str());

            mail.received.sort_by_key(|call| call.attempt);
            if let Some((last, earlier)) = mail.received.split_last() {
                // A failover risks one more copy, from the provider that it left.
                let mut unexcused = earlier.iter().filter(|call| !self.could_be_missed(&mail, call));
                let is_excused = unexcused.next().is_none_or(|call| self.has_failed_over_from(&mail, call));
                let is_excused = is_excused && unexcused.next().is_none();
                self.require(is_excused, "a mail was received twice");
                earlier.iter().for_each(|_| self.count("duplicate that a provider's terms allow"));
                let is_denied = matches!(state, Expired | Rejected) && !self.could_be_missed(&mail, last);
                self.require(!is_denied, "a mail that was received is called expired or rejected");
            } else {
                let is_claimed = matches!(state, Accepted | Delivered | Bounced | Complained);
                self.require(!is_claimed, "a mail that nobody received is called sent");
                let is_wanted =
                    mail.expires_at == LONG_LIFE && mail.row.withdrawn.is_none() && !mail.is_refused;
                self.require(!is_wanted || state == Unresolved, "a mail was lost");
            }
            let is_abandoned = state == Unresolved && !self.may_stay_unresolved(&mail);
            self.require(!is_abandoned, "a mail was given up too soon");
        }
    }

    /// The documented cases in which a provider can have a mail without a sender being able to tell.
    fn could_be_missed(&self, mail: &Mail, call: &Call) -> bool {
        let provider = &self.providers[call.provider];
        let has_jumped = self.jumped_at.is_some_and(|at| at >= call.dated_at);
        match provider.terms.reconciliation {
            Reconciliation::LookUp => {
                let half_life = (mail.row.expires_at - mail.row.created_at).num_milliseconds() / 2;
                provider.terms.on_not_found == OnNotFound::Resubmit
                    && (provider.search_lag > SETTLE_TIME.min(half_life) || has_jumped)
            }
            Reconciliation::Repeat { window } => window < LONG_WINDOW && has_jumped,
            Reconciliation::WebhookOnly | Reconciliation::Never => false,
        }
    }

    fn has_failed_over_from(&self, mail: &Mail, call: &Call) -> bool {
        let (progress, terms) = (&mail.row.progress, &self.providers[call.provider].terms);
        terms.fail_over_unknown_after.is_some()
            && progress.has_failed_over
            && progress.ruled_out.contains(&terms.name)
    }

    fn may_stay_unresolved(&self, mail: &Mail) -> bool {
        let name = mail.row.progress.provider.as_ref();
        let terms = self.rules.providers.iter().find(|terms| Some(&terms.name) == name);
        let terms = terms.expect("only an attempt can be unresolved");
        mail.expires_at < LONG_LIFE
            || mail.is_refused && mail.row.progress.has_failed_over
            || match terms.reconciliation {
                Reconciliation::LookUp => terms.on_not_found == OnNotFound::Hold,
                Reconciliation::Repeat { window } => window < LONG_WINDOW || mail.is_refused,
                Reconciliation::WebhookOnly | Reconciliation::Never => true,
            }
    }
}
