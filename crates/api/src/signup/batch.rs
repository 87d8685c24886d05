//! The transaction of a batch of starts.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use onceword_contracts::signup::{Queued, Started};
use onceword_contracts::{Code, ErrorCode, NextAction, Problem, Timestamp};
use onceword_keys::{SealedIn, TokenKind, random};
use onceword_settings::SignupSettings;
use onceword_store::messages::NewMessage;
use onceword_store::signups::{self, IssuedCode, Signup};
use onceword_store::{Connection, StoreError, idempotency, tags};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::details::Details;
use super::guards;
use crate::app::App;
use crate::batches::{Batched, Decision, WrittenRow};
use crate::controls::Controls;
use crate::failure::{Failure, Result};
use crate::quotas::{self, QuotaOutcome, Quotas};
use crate::replay::{IdempotencyKey, Success};
use crate::writes::MailWrites;

/// A start can be repeated under its key for this long, so the signup's row is kept at least as long.
const KEY_LIFETIME: Duration = Duration::from_hours(24);

pub struct Start {
    pub app: Arc<App>,
    pub id: Uuid,
    pub key: IdempotencyKey,
    pub is_anonymous: bool,
    /// It has not passed the challenge that its application asks for, and so may only be a replay.
    pub lacks_challenge: bool,
    pub details: Details,
    pub quotas: Quotas,
    pub code: Code,
    pub first_code: FirstCode,
    pub locale_wishes: Vec<String>,
    pub controls: Arc<Controls>,
    pub traceparent: Option<String>,
}

/// What the answer to a repeated start says about the first code, even after a resend has replaced it. Its
/// JSON is stored: add only optional fields.
#[derive(Serialize, Deserialize)]
pub struct FirstCode {
    label: String,
    length: u32,
    expiry: Expiry,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Expiry {
    AfterSeconds(f64),
    HandedOver(Timestamp),
}

impl FirstCode {
    pub fn new(settings: &SignupSettings, code: &Code) -> Self {
        let expiry = Expiry::AfterSeconds(settings.code_ttl.as_secs_f64());
        Self { label: random::code_label(None), length: code.length() as u32, expiry }
    }

    pub fn handed_over(code: &Code, expires_at: Timestamp) -> Self {
        Self { label: String::new(), length: code.length() as u32, expiry: Expiry::HandedOver(expires_at) }
    }

    pub fn is_handed_over(&self) -> bool {
        matches!(self.expiry, Expiry::HandedOver(_))
    }

    fn expires_at(&self, started_at: Timestamp, session_expires_at: Timestamp) -> Timestamp {
        session_expires_at.min(match self.expiry {
            Expiry::AfterSeconds(seconds) => started_at + Duration::from_secs_f64(seconds),
            Expiry::HandedOver(expires_at) => expires_at,
        })
    }

    fn answer(
        &self,
        app: &App,
        signup: &Signup,
        started_at: Timestamp,
        resend_seconds: u32,
    ) -> Result<Started> {
        Ok(Started {
            status: Queued::Queued,
            signup_id: signup.id,
            session_token: app.token(TokenKind::Session, signup)?,
            session_expires_at: signup.session_expires_at,
            code_label: self.label.clone(),
            code_length: self.length,
            expires_at: self.expires_at(started_at, signup.session_expires_at),
            retry_after_seconds: resend_seconds,
        })
    }
}

impl Batched for Start {
    type Answer = Success<Started>;

    fn app(&self) -> &Arc<App> {
        &self.app
    }

    fn rows(&self) -> impl Iterator<Item = WrittenRow<'_>> {
        self.quotas.ids().map(WrittenRow::Counter).chain([WrittenRow::IdempotencyKey(&self.key.0)])
    }

    fn decide_all<'a>(
        conn: &mut Connection,
        starts: &'a [Arc<Self>],
        mail: &mut MailWrites<'a>,
    ) -> Result<Vec<Decision<Self::Answer>>, StoreError> {
        let mut decisions = Vec::from_iter(starts.iter().map(|_| Decision::NextBatch));
        let mut keys = HashSet::new();
        let distinct =
            Vec::from_iter(starts.iter().enumerate().filter(|(_, s)| keys.insert(&s.key.0.key_digest)));
        let claimed =
            idempotency::claim(conn, &Vec::from_iter(distinct.iter().map(|(_, start)| &start.key.0)))?;
        let now = claimed.now;
        let new_keys = HashSet::<_>::from_iter(claimed.new_digests);

        let mut drafted = Vec::new();
        let mut refused_keys = Vec::new();
        for (at, start) in distinct {
            if !new_keys.contains(&start.key.0.key_digest) {
                decisions[at] = Decision::of(replay(conn, start))?;
                continue;
            }
            match draft(conn, start, now) {
                Ok((signup, message)) => drafted.push((at, start, signup, message)),
                Err(refusal) => {
                    refused_keys.push(&start.key.0.key_digest[..]);
                    decisions[at] = Decision::of(Err(refusal))?;
                }
            }
        }

        let outcomes = quotas::take_each(
            conn,
            &Vec::from_iter(drafted.iter().map(|(_, start, ..)| &start.quotas)),
            now,
        )?;
        let mut new_signups = Vec::new();
        let mut tagged = Vec::new();
        for ((at, start, signup, message), outcome) in drafted.into_iter().zip(outcomes) {
            decisions[at] = Decision::of(match outcome {
                QuotaOutcome::Counted { next_wait } => {
                    let Start { app, details, first_code, .. } = &**start;
                    let resend_seconds = app.standing(&signup, now).resend_seconds(next_wait);
                    let answer = first_code.answer(app, &signup, now, resend_seconds);
                    new_signups.push(signup);
                    tagged.extend(app.tagged(&details.address));
                    if let Some(message) = message {
                        mail.add(app, message, app.withheld_as_test(&details.address));
                    }
                    answer.map(Success::new)
                }
                QuotaOutcome::Refused(wait) => {
                    refused_keys.push(&start.key.0.key_digest);
                    let problem =
                        Problem::new(ErrorCode::SignupLimited, format!("{} is reached.", wait.limit()));
                    Err(problem
                        .retry_after(wait.seconds(now))
                        .limit(wait.setting)
                        .next_action(NextAction::Wait)
                        .into())
                }
            })?;
        }
        idempotency::release(conn, &refused_keys)?;
        tags::note(conn, tagged)?;
        signups::insert(conn, &new_signups)?;
        Ok(decisions)
    }
}

fn replay(conn: &mut Connection, start: &Start) -> Result<Success<Started>> {
    let app = &start.app;
    let earlier = start.key.earlier(conn)?;
    let seen = signups::read(conn, &app.name, earlier.subject_id())?
        .ok_or(Failure::Unreadable("a key outlived its signup"))?;
    let standing = app.standing(&seen.signup, seen.now);
    let resend_seconds = Details::open(app, &seen.signup)?.resend_seconds(app, conn, &standing)?;
    earlier
        .outcome::<FirstCode>()?
        .answer(app, &seen.signup, earlier.at(), resend_seconds)
        .map(Success::replay)
}

fn draft(conn: &mut Connection, start: &Start, now: Timestamp) -> Result<(Signup, Option<NewMessage>)> {
    let Start { app, id, details, first_code, .. } = start;
    let settings = &start.app.settings.signup;
    let session_expires_at = now + settings.session_ttl;
    let code_expires_at = first_code.expires_at(now, session_expires_at);
    guards::check_caller_and_address(start)?;
    if !first_code.is_handed_over() {
        guards::check_switches(start)?;
    } else if code_expires_at <= now {
        let detail = "The existing code has expired. Start a new signup instead.";
        return Err(Problem::new(ErrorCode::CodeExpired, detail).field("existing_code.expires_at").into());
    }
    let template =
        app.chosen_template(conn, &start.controls, details.purpose.mail_kind(), &details.address)?;
    let signup = Signup {
        id: *id,
        app: app.name.clone(),
        sealed: app.payload_ring.seal(SealedIn::Signup(*id), details),
        recipient_hash: app.index.recipient(&details.address),
        anonymous: start.is_anonymous,
        locale: app.locale(&template, &start.locale_wishes).to_owned(),
        token_key_id: app.code_ring.active_id().0.to_vec(),
        session_expires_at,
        keep_until: (session_expires_at + settings.proof_ttl).max(now + KEY_LIFETIME)
            + Duration::from_mins(1),
        code: IssuedCode {
            generation: 1,
            code_digest: Some(app.code_ring.code_digest(*id, 1, &start.code)),
            code_length: first_code.length as i32,
            code_label: first_code.label.clone(),
            code_issued_at: now,
            code_expires_at,
            message_id: (!first_code.is_handed_over()).then(Uuid::now_v7),
        },
        history: Default::default(),
    };
    let mail = |_| details.message(app, &signup, start.code.clone(), &template, start.traceparent.clone());
    let message = signup.code.message_id.map(mail).transpose()?;
    Ok((signup, message))
}
