//! `POST /v1/signup/verification/confirm`. The signup's lock makes guesses take turns, and a wrong one
//! is committed before it is answered.

use std::sync::Arc;

use actix_web::HttpResponse;
use actix_web::web::Data;
use onceword_contracts::events::EventData;
use onceword_contracts::signup::{ConfirmRequest, Confirmed, SignupState};
use onceword_contracts::{Code, ErrorCode, MessageState, NextAction, Problem, Reason, Timestamp};
use onceword_keys::TokenKind;
use onceword_store::Connection;
use onceword_store::events::Verified;
use onceword_store::signups::{CodeMail, Signup, SignupSnapshot};

use super::Signups;
use super::details::Details;
use super::steps::{Locked, OnSignup, Step, Writes};
use crate::app::App;
use crate::failure::Result;
use crate::http::{Call, SessionHolder};

/// `None` for text that is no code.
pub struct Confirm(Option<Code>);

pub enum Guess {
    Right { confirmed: Confirmed, after_resend: bool },
    Refused(Box<Problem>),
}

pub async fn confirm(call: Call, signups: Data<Signups>) -> Result<HttpResponse> {
    let SessionHolder { app, signup_id } = call.session().await?;
    let code = Code::parse(call.json::<ConfirmRequest>()?.code.expose());
    let _turn = app.contention.turn("confirm code", signup_id).await?;
    let request = Arc::new(OnSignup { app: app.clone(), signup_id, key: None, step: Confirm(code) });
    match signups.confirms.run(&request).await? {
        Guess::Right { confirmed, after_resend } => {
            app.metrics.verified(after_resend);
            Ok(HttpResponse::Ok().json(confirmed))
        }
        Guess::Refused(problem) => Err(problem.into()),
    }
}

impl Step for Confirm {
    type Answer = Guess;

    fn take<'a>(
        &self,
        conn: &mut Connection,
        locked: Locked<'a>,
        writes: &mut Writes<'a, '_>,
    ) -> Result<Guess> {
        guess(locked.app, conn, locked.app.live_session(locked.signup)?, self.0.as_ref(), writes)
    }
}

fn guess<'a>(
    app: &'a App,
    conn: &mut Connection,
    snapshot: SignupSnapshot,
    code: Option<&Code>,
    writes: &mut Writes<'a, '_>,
) -> Result<Guess> {
    let SignupSnapshot { mut signup, mail, now } = snapshot;
    let standing = app.standing(&signup, now);
    let length = signup.code.code_length;
    standing.check_unverified()?;
    let code = code.filter(|code| code.length() as i32 == length);
    let code = code.ok_or_else(|| Problem::invalid_field("code", format_args!("must be {length} digits")))?;
    if let Err(problem) = standing.check_guess() {
        return refuse(app, conn, &signup, now, problem);
    }
    let problem = match app.generation_of(&signup, code)? {
        Some(generation) if generation == signup.code.generation => {
            return verify(app, signup, &mail, now, writes);
        }
        Some(_) => Problem::new(ErrorCode::CodeSuperseded, "A newer code has replaced this one."),
        None => Problem::new(ErrorCode::CodeInvalid, "This is not the code."),
    };
    signup.history.code_guesses += 1;
    signup.history.signup_guesses += 1;
    let refused = refuse(app, conn, &signup, now, problem)?;
    writes.signups.push(signup);
    Ok(refused)
}

fn verify<'a>(
    app: &'a App,
    mut signup: Signup,
    mail: &CodeMail,
    now: Timestamp,
    writes: &mut Writes<'a, '_>,
) -> Result<Guess> {
    let proof_expires_at = now + app.settings.signup.proof_ttl;
    let proof = app.token(TokenKind::Proof, &signup)?;
    let event = app.settings.events.enabled.then(|| event(app, &signup)).transpose()?;
    signup.code.code_digest = None;
    signup.history.replaced_digests.clear();
    signup.history.verified_at = Some(now);
    signup.history.proof_expires_at = Some(proof_expires_at);
    if let Some(id) = signup.code.message_id.filter(|_| mail.state.is_none_or(MessageState::is_open)) {
        writes.mail.withdraw(app, id, Reason::Used);
    }
    if let Some(data) = event {
        let recipient_hash = signup.recipient_hash.clone();
        writes.verified.push(Verified { signup_id: signup.id, recipient_hash, at: now, data });
    }
    let confirmed = Confirmed { status: SignupState::Verified, proof, proof_expires_at };
    let after_resend = signup.code.generation > 1;
    writes.signups.push(signup);
    Ok(Guess::Right { confirmed, after_resend })
}

fn event(app: &App, signup: &Signup) -> Result<EventData> {
    let Details { purpose, correlation_id, is_test, .. } = Details::open(app, signup)?;
    Ok(EventData {
        app: app.name.to_string(),
        message_id: signup.code.message_id,
        signup_id: Some(signup.id),
        command_id: None,
        kind: purpose.mail_kind().to_string(),
        reason: is_test.then(|| Reason::TestRecipient.to_string()),
        correlation_id,
        anonymous: signup.anonymous.then_some(true),
    })
}

/// Adds what the person can do next.
fn refuse(
    app: &App,
    conn: &mut Connection,
    signup: &Signup,
    now: Timestamp,
    problem: Box<Problem>,
) -> Result<Guess> {
    let standing = app.standing(signup, now);
    let resend_seconds = match standing.code_is_usable() {
        true => 0,
        false => Details::open(app, signup)?.resend_seconds(app, conn, &standing)?,
    };
    let next_action = standing.next_action(false, resend_seconds);
    let mut problem = problem.next_action(next_action);
    if problem.code != ErrorCode::CodeExpired {
        problem = problem.attempts_left(standing.attempts_left());
    }
    Ok(Guess::Refused(if next_action == NextAction::Wait { problem.wait(resend_seconds) } else { problem }))
}
