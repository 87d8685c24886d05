//! `POST /v1/signup/verification/resend`. The old code dies with the commit that queues the new one.

use std::sync::Once;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use onceword_contracts::signup::{Queued, ResendRequest, Resent};
use onceword_contracts::{Code, ErrorCode, MailKind, NextAction, Problem, Reason, Timestamp};
use onceword_domain::RequestContent;
use onceword_keys::random;
use onceword_store::Connection;
use onceword_store::signups::{self, IssuedCode, Signup, SignupSnapshot};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::details::Details;
use crate::app::App;
use crate::controls::{Controls, PAUSED_RETRY_SECONDS};
use crate::failure::{Failure, Result};
use crate::http::{Call, SessionHolder};
use crate::quotas::{QuotaOutcome, Wait};
use crate::replay::{IdempotencyKey, Success};
use crate::{audit, fields};

/// A session must not be able to fill the table of keys.
const MAX_REMEMBERED_REFUSALS: i32 = 20;

/// Why a resend was refused. It is stored under the idempotency key, so a late retry is refused again and
/// does not replace the code that the person is typing. Its JSON is a stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Limited {
    Until(Wait),
    NoSendsLeft,
}

/// Each of these is committed: a refusal is remembered under its key.
enum ResendOutcome {
    Queued { resent: Resent, kind: MailKind, is_first_resend: bool },
    Replayed(Resent),
    Limited(Failure),
}

enum Allowance {
    /// `next_wait` is what the next resend would have to wait for.
    Granted {
        next_wait: Option<Wait>,
    },
    Denied(Limited),
}

struct Resend {
    signup_id: Uuid,
    key: IdempotencyKey,
    controls: std::sync::Arc<Controls>,
    route: String,
    locale: Option<String>,
    /// For this mail alone. Without it, the mail has the start's.
    correlation_id: Option<String>,
    traceparent: Option<String>,
    /// Counts the request once, though its transaction may run again after it met a lock.
    counted: Once,
}

pub async fn resend(call: Call) -> Result<HttpResponse> {
    let SessionHolder { app, signup_id } = call.session().await?;
    let request =
        (!call.body()?.trim_ascii().is_empty()).then(|| call.json::<ResendRequest>()).transpose()?;
    let ResendRequest { locale, correlation_id } = request.unwrap_or_default();
    let correlation_id = fields::correlation_id(correlation_id)?;
    let content = RequestContent::of(&())
        .and_if_given("correlation_id", correlation_id.as_ref())
        .and_if_given("locale", locale.as_ref());
    let key = IdempotencyKey::new(&app.index, "resend code", signup_id.as_bytes(), &call.key()?, content);
    let resend = Resend {
        signup_id,
        key: key.expecting(signup_id, &None::<Limited>),
        controls: call.controls(&app).await?,
        route: call.route(),
        traceparent: call.traceparent(),
        locale,
        correlation_id,
        counted: Once::new(),
    };
    let _turn = app.contention.turn("resend code", signup_id).await?;
    let outcome = app.transaction("resend code", move |app, conn| resend.run(app, conn)).await?;
    let answer = match outcome {
        ResendOutcome::Queued { resent, kind, is_first_resend } => {
            app.metrics.resend_queued(is_first_resend);
            app.queued(kind);
            Success::new(resent)
        }
        ResendOutcome::Replayed(resent) => Success::replay(resent),
        ResendOutcome::Limited(failure) => {
            if let Failure::Refused(problem) = &failure {
                app.metrics.resend_limited(problem.limit.as_deref().unwrap_or_default());
            }
            return Err(failure);
        }
    };
    Ok(answer.respond(StatusCode::ACCEPTED))
}

impl Resend {
    fn run(&self, app: &App, conn: &mut Connection) -> Result<ResendOutcome> {
        let earlier = self.key.claim(conn)?;
        let SignupSnapshot { mut signup, now, .. } =
            app.live_session(signups::lock(conn, &app.name, self.signup_id)?)?;
        let details = Details::open(app, &signup)?;
        if let Some(earlier) = earlier {
            if let Some(limited) = earlier.outcome()? {
                return Ok(ResendOutcome::Limited(Failure::Replayed(refusal(app, &limited, now))));
            }
            let seconds = details.resend_seconds(app, conn, &app.standing(&signup, now))?;
            return Ok(ResendOutcome::Replayed(resent(seconds)));
        }
        self.counted.call_once(|| app.metrics.resend_requested());
        match self.take_quota(app, conn, &signup, &details, now)? {
            Allowance::Granted { next_wait } => {
                self.replace_code(app, conn, &mut signup, &details, now)?;
                let resent = resent(app.standing(&signup, now).resend_seconds(next_wait));
                Ok(ResendOutcome::Queued {
                    resent,
                    kind: details.purpose.mail_kind(),
                    is_first_resend: signup.code.generation == 2,
                })
            }
            Allowance::Denied(limited) => {
                self.refuse(app, conn, &mut signup, &details, &limited, now).map(ResendOutcome::Limited)
            }
        }
    }

    fn take_quota(
        &self,
        app: &App,
        conn: &mut Connection,
        signup: &Signup,
        details: &Details,
        now: Timestamp,
    ) -> Result<Allowance> {
        let standing = app.standing(signup, now);
        let quotas = details.quotas(app, signup.anonymous);
        standing.check_unverified()?;
        if standing.signup_guesses_left() == 0 {
            return Err(standing.attempts_exhausted().next_action(NextAction::Restart).into());
        }
        if standing.sends_left() == 0 {
            return Ok(Allowance::Denied(Limited::NoSendsLeft));
        }
        if self.controls.switches.resends_paused {
            let detail = "An operator has paused resends. The code that was sent still works.";
            return Err(Problem::new(ErrorCode::ResendPaused, detail)
                .retry_after(PAUSED_RETRY_SECONDS)
                .into());
        }
        let wait = match standing.cooldown() {
            Some(cooldown) => quotas.peek(conn, now)?.into_iter().fold(cooldown, Ord::max),
            None => match quotas.take(conn, now)? {
                QuotaOutcome::Counted { next_wait } => return Ok(Allowance::Granted { next_wait }),
                QuotaOutcome::Refused(wait) => wait,
            },
        };
        Ok(Allowance::Denied(Limited::Until(wait)))
    }

    fn replace_code(
        &self,
        app: &App,
        conn: &mut Connection,
        signup: &mut Signup,
        details: &Details,
        now: Timestamp,
    ) -> Result<()> {
        let code = app.test_code_for(&details.address).map_or_else(|| unused_code(app, signup), Ok)?;
        let generation = signup.code.generation + 1;
        let issued = IssuedCode {
            generation,
            code_digest: Some(app.code_ring.code_digest(signup.id, generation, &code)),
            code_length: code.length() as i32,
            code_label: random::code_label(Some(&signup.code.code_label)),
            code_issued_at: now,
            code_expires_at: signup.session_expires_at.min(now + app.settings.signup.code_ttl),
            message_id: Some(Uuid::now_v7()),
        };
        let replaced = std::mem::replace(&mut signup.code, issued);
        signup.history.replaced_digests.extend(replaced.code_digest);
        signup.history.code_guesses = 0;

        let template =
            app.chosen_template(conn, &self.controls, details.purpose.mail_kind(), &details.address)?;
        if let Some(wish) = &self.locale {
            signup.locale = app.locale(&template, &[wish.clone(), signup.locale.clone()]).to_owned();
        }
        let mut message = details.message(app, signup, code, &template, self.traceparent.clone())?;
        message.correlation_id = self.correlation_id.clone().or(message.correlation_id);
        signups::save(conn, signup)?;
        if let Some(id) = replaced.message_id {
            app.withdraw(conn, id, Reason::Replaced)?;
        }
        Ok(app.enqueue(conn, &message, &details.address)?)
    }

    fn refuse(
        &self,
        app: &App,
        conn: &mut Connection,
        signup: &mut Signup,
        details: &Details,
        limited: &Limited,
        now: Timestamp,
    ) -> Result<Failure> {
        let problem = refusal(app, limited, now);
        if signup.history.remembered_refusals < MAX_REMEMBERED_REFUSALS {
            signup.history.remembered_refusals += 1;
            signups::save(conn, signup)?;
            self.key.remember(conn, limited)?;
            audit::record_withheld(app, conn, &self.route, (&details.address, details.client_ip), &problem)?;
        } else {
            self.key.release(conn)?;
        }
        Ok(problem.into())
    }
}

/// A replaced code must not come back, even by chance.
fn unused_code(app: &App, signup: &Signup) -> Result<Code> {
    loop {
        let code = random::code(app.settings.signup.code_length);
        if app.generation_of(signup, &code)?.is_none() {
            return Ok(code);
        }
    }
}

fn resent(retry_after_seconds: u32) -> Resent {
    Resent { status: Queued::Queued, retry_after_seconds }
}

fn refusal(app: &App, limited: &Limited, now: Timestamp) -> Box<Problem> {
    let by = |limit: String, advice| {
        Problem::new(ErrorCode::ResendLimited, format!("{limit} refused this resend. {advice}"))
    };
    match limited {
        Limited::NoSendsLeft => {
            by(format!("signup.max_sends ({})", app.settings.signup.max_sends), "Start a new signup.")
                .limit("signup.max_sends")
                .next_action(NextAction::Restart)
        }
        Limited::Until(wait) => match wait.seconds(now) {
            0 => by(wait.limit(), "The wait is over: use a new key.").next_action(NextAction::Resend),
            seconds => {
                by(wait.limit(), "Wait, then use a new key.").next_action(NextAction::Wait).wait(seconds)
            }
        }
        .limit(&wait.setting),
    }
}
