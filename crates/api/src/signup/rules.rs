//! What a signup allows, as a function of its row and the time.

use std::time::Duration;

use onceword_contracts::signup::{Delivery, SignupState};
use onceword_contracts::{ErrorCode, MessageState, NextAction, Problem, Reason, Timestamp};
use onceword_settings::{SignupSettings, show_duration};
use onceword_store::signups::{CodeMail, Signup};

use crate::quotas::Wait;

/// A mail that no sender has taken up in this time is held up by a backlog or a stopped service.
const USUAL_WAIT: Duration = Duration::from_secs(30);

pub struct Standing<'a> {
    pub signup: &'a Signup,
    pub settings: &'a SignupSettings,
    pub now: Timestamp,
}

impl Standing<'_> {
    pub fn session_is_live(&self) -> bool {
        !self.signup.history.cancelled && self.now < self.signup.session_expires_at
    }

    pub fn is_verified(&self) -> bool {
        self.signup.history.verified_at.is_some()
    }

    /// When the proof expires, if it can be redeemed now.
    pub fn open_proof(&self) -> Option<Timestamp> {
        let history = &self.signup.history;
        history
            .proof_expires_at
            .filter(|expiry| self.now < *expiry && !history.redeemed && !history.cancelled)
    }

    pub fn attempts_left(&self) -> u32 {
        let of_code = left(self.settings.max_guesses_per_code, self.signup.history.code_guesses);
        of_code.min(self.signup_guesses_left())
    }

    pub fn signup_guesses_left(&self) -> u32 {
        left(self.settings.max_guesses_per_signup, self.signup.history.signup_guesses)
    }

    pub fn sends_left(&self) -> u32 {
        left(self.settings.max_sends, self.signup.code.generation)
    }

    pub fn code_is_usable(&self) -> bool {
        self.attempts_left() > 0 && self.now < self.signup.code.code_expires_at
    }

    pub fn state(&self) -> SignupState {
        if self.is_verified() {
            SignupState::Verified
        } else if self.code_is_usable() || self.resend_helps() {
            SignupState::Pending
        } else {
            SignupState::Locked
        }
    }

    fn resend_helps(&self) -> bool {
        self.sends_left() > 0 && self.signup_guesses_left() > 0
    }

    pub fn cooldown(&self) -> Option<Wait> {
        let until = self.signup.code.code_issued_at + self.settings.resend_cooldown;
        (self.now < until).then(|| Wait {
            until,
            setting: "signup.resend_cooldown".into(),
            value: Some(show_duration(self.settings.resend_cooldown)),
        })
    }

    /// The seconds until a resend is allowed, given the quota that is reached, if any.
    pub fn resend_seconds(&self, quota: Option<Wait>) -> u32 {
        self.cooldown().max(quota).map_or(0, |wait| wait.seconds(self.now))
    }

    pub fn next_action(&self, delivery_failed: bool, resend_seconds: u32) -> NextAction {
        if self.is_verified() {
            NextAction::None
        } else if self.code_is_usable() && !delivery_failed {
            NextAction::Confirm
        } else if !self.resend_helps() {
            NextAction::Restart
        } else if resend_seconds > 0 {
            NextAction::Wait
        } else {
            NextAction::Resend
        }
    }

    /// Fails if the signup takes no guess now, whether right or wrong.
    pub fn check_guess(&self) -> Result<(), Box<Problem>> {
        if self.attempts_left() == 0 {
            Err(self.attempts_exhausted())
        } else if self.now >= self.signup.code.code_expires_at {
            let ttl = show_duration(self.settings.code_ttl);
            let detail = format!("The code has expired. A new one lasts for signup.code_ttl ({ttl}).");
            Err(Problem::new(ErrorCode::CodeExpired, detail))
        } else {
            Ok(())
        }
    }

    pub fn attempts_exhausted(&self) -> Box<Problem> {
        let (setting, allowed) = match self.signup_guesses_left() {
            0 => ("signup.max_guesses_per_signup", self.settings.max_guesses_per_signup),
            _ => ("signup.max_guesses_per_code", self.settings.max_guesses_per_code),
        };
        let detail = format!("Too many wrong codes were tried: {setting} ({allowed}) is reached.");
        Problem::new(ErrorCode::AttemptsExhausted, detail).attempts_left(0)
    }

    pub fn check_unverified(&self) -> Result<(), Box<Problem>> {
        if self.is_verified() {
            let detail = "The address is already verified. The status route has the proof.";
            return Err(Problem::new(ErrorCode::AlreadyVerified, detail).next_action(NextAction::None));
        }
        Ok(())
    }

    /// `progress` is that of the newest mail. A code that was handed over has none.
    pub fn delivery(&self, mail: &CodeMail) -> Delivery {
        use MessageState::*;
        // A page must behave in a test as it does for a person.
        match mail.state.zip(mail.setbacks).filter(|_| mail.reason != Some(Reason::TestRecipient)) {
            Some((Delivered, _)) => Delivery::Delivered,
            None | Some((Accepted, _)) => Delivery::Sent,
            // The person has typed the code, so the mail must have arrived.
            Some((Superseded | Unresolved, _)) if self.is_verified() => Delivery::Sent,
            Some((Queued | Submitting, 0)) if self.now < self.signup.code.code_issued_at + USUAL_WAIT => {
                Delivery::Queued
            }
            Some((Queued | Submitting | Unknown, _)) => Delivery::Delayed,
            Some(_) => Delivery::Failed,
        }
    }
}

fn left(allowed: u32, used: i32) -> u32 {
    allowed.saturating_sub(used.unsigned_abs())
}
