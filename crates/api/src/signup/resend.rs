//! `POST /v1/signup/verification/resend`. The old code dies with the commit that queues the new one.

use std::sync::{Arc, OnceLock};

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use onceword_contracts::signup::{Queued, ResendRequest, Resent};
use onceword_contracts::{Code, ErrorCode, MailKind, NextAction, Problem, Reason, Timestamp};
use onceword_domain::RequestContent;
use onceword_keys::random;
use onceword_store::messages::NewMessage;
use onceword_store::quotas::CounterId;
use onceword_store::signups::{IssuedCode, Signup, SignupSnapshot};
use onceword_store::{Connection, StoreError, tags};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Signups;
use super::details::Details;
use super::steps::{Locked, OnSignup, Steps, Writes};
use crate::app::App;
use crate::batches::{Decision, WrittenRow};
use crate::controls::{Controls, PAUSED_RETRY_SECONDS};
use crate::failure::{Failure, Result};
use crate::http::{Call, SessionHolder};
use crate::quotas::{self, QuotaOutcome, Quotas, Wait};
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
pub enum ResendOutcome {
    Queued { resent: Resent, kind: MailKind, is_first_resend: bool },
    Replayed(Resent),
    Limited(Failure),
}

pub struct Resend {
    controls: Arc<Controls>,
    route: String,
    locale: Option<String>,
    /// For this mail alone. Without it, the mail has the start's.
    correlation_id: Option<String>,
    traceparent: Option<String>,
    /// Known once the signup has been read. It outlasts a transaction that met a lock and runs again.
    quotas: OnceLock<Quotas>,
}

/// A resend that is no repeat.
struct Asked<'a> {
    resend: &'a Resend,
    app: &'a App,
    key: &'a IdempotencyKey,
    quotas: &'a Quotas,
    signup: Signup,
    details: Details,
    now: Timestamp,
}

enum Plan<'a> {
    Decided(ResendOutcome),
    /// Others wait for one of its counters already. It joins them, and so stops no batch.
    Wait,
    /// Only the quotas can still refuse it. It has the signup with its new code, and that code's mail.
    Renew(Box<(Asked<'a>, Signup, NewMessage)>),
}

pub async fn resend(call: Call, signups: Data<Signups>) -> Result<HttpResponse> {
    let SessionHolder { app, signup_id } = call.session().await?;
    let request =
        (!call.body()?.trim_ascii().is_empty()).then(|| call.json::<ResendRequest>()).transpose()?;
    let ResendRequest { locale, correlation_id } = request.unwrap_or_default();
    let correlation_id = fields::correlation_id(correlation_id)?;
    let content = RequestContent::of(&())
        .and_if_given("correlation_id", correlation_id.as_ref())
        .and_if_given("locale", locale.as_ref());
    let key = IdempotencyKey::new(&app.index, "resend code", signup_id.as_bytes(), &call.key()?, content);
    let key = Some(key.expecting(signup_id, &None::<Limited>));
    let step = Resend {
        controls: call.controls(&app).await?,
        route: call.route(),
        traceparent: call.traceparent(),
        locale,
        correlation_id,
        quotas: OnceLock::new(),
    };
    let _turn = app.contention.turn("resend code", signup_id).await?;
    let outcome = signups.resends.run(&Arc::new(OnSignup { app: app.clone(), signup_id, key, step })).await?;
    let answer = match outcome {
        ResendOutcome::Queued { resent, kind, is_first_resend } => {
            app.metrics.resend_queued(is_first_resend);
            app.metrics.queued(kind);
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

impl Steps for Resend {
    type Answer = ResendOutcome;

    fn take_all<'a>(
        conn: &mut Connection,
        requests: Vec<(&'a Self, Locked<'a>)>,
        writes: &mut Writes<'a, '_>,
    ) -> Result<Vec<Decision<ResendOutcome>>, StoreError> {
        let mut decisions = Vec::from_iter(requests.iter().map(|_| Decision::NextBatch));
        let mut renewals = Vec::new();
        for (at, (resend, locked)) in requests.into_iter().enumerate() {
            match resend.plan(conn, locked, writes) {
                Ok(Plan::Renew(renewal)) => renewals.push((at, *renewal)),
                Ok(Plan::Wait) => {}
                Ok(Plan::Decided(outcome)) => decisions[at] = Decision::Answered(outcome),
                Err(failure) => decisions[at] = Decision::of(Err(failure))?,
            }
        }
        let Some(now) = renewals.iter().map(|(_, (asked, ..))| asked.now).max() else { return Ok(decisions) };
        let wanted = Vec::from_iter(renewals.iter().map(|(_, (asked, ..))| asked.quotas));
        let outcomes = quotas::take_each(conn, &wanted, now)?;
        let mut tagged = Vec::new();
        for ((at, (asked, renewed, message)), outcome) in renewals.into_iter().zip(outcomes) {
            decisions[at] = Decision::of(match outcome {
                QuotaOutcome::Counted { next_wait } => {
                    tagged.extend(asked.app.tagged(&asked.details.address));
                    Ok(asked.grant(renewed, message, next_wait, writes))
                }
                QuotaOutcome::Refused(wait) => asked.refuse(conn, &Limited::Until(wait), writes),
            })?;
        }
        tags::note(conn, tagged).map(|()| decisions)
    }

    fn counters(&self) -> impl Iterator<Item = &CounterId> {
        self.quotas.get().into_iter().flat_map(Quotas::ids)
    }
}

impl Resend {
    fn plan<'a>(
        &'a self,
        conn: &mut Connection,
        locked: Locked<'a>,
        writes: &mut Writes<'a, '_>,
    ) -> Result<Plan<'a>> {
        let Locked { app, key, signup, earlier } = locked;
        let SignupSnapshot { signup, now, .. } = app.live_session(signup)?;
        let details = Details::open(app, &signup)?;
        if let Some(earlier) = earlier {
            return Ok(Plan::Decided(match earlier.outcome()? {
                Some(limited) => ResendOutcome::Limited(Failure::Replayed(refusal(app, &limited, now))),
                None => ResendOutcome::Replayed(resent(details.resend_seconds(
                    app,
                    conn,
                    &app.standing(&signup, now),
                )?)),
            }));
        }
        let is_first_try = self.quotas.get().is_none();
        let quotas = self.quotas.get_or_init(|| {
            app.metrics.resend_requested();
            details.quotas(app, signup.anonymous)
        });
        let has_queue = |id| app.contention.has_queue(&WrittenRow::Counter(id).queue());
        let key = key.expect("the route requires a key");
        let asked = Asked { resend: self, app, key, quotas, signup, details, now };
        match asked.limit(conn)? {
            Some(limited) => asked.refuse(conn, &limited, writes).map(Plan::Decided),
            None if is_first_try && quotas.ids().any(has_queue) => Ok(Plan::Wait),
            None => {
                asked.renew(conn).map(|(renewed, message)| Plan::Renew(Box::new((asked, renewed, message))))
            }
        }
    }
}

impl<'a> Asked<'a> {
    /// What the signup itself has against a resend.
    fn limit(&self, conn: &mut Connection) -> Result<Option<Limited>> {
        let standing = self.app.standing(&self.signup, self.now);
        standing.check_unverified()?;
        if standing.signup_guesses_left() == 0 {
            return Err(standing.attempts_exhausted().next_action(NextAction::Restart).into());
        }
        if standing.sends_left() == 0 {
            return Ok(Some(Limited::NoSendsLeft));
        }
        if self.resend.controls.switches.resends_paused {
            let detail = "An operator has paused resends. The code that was sent still works.";
            return Err(Problem::new(ErrorCode::ResendPaused, detail)
                .retry_after(PAUSED_RETRY_SECONDS)
                .into());
        }
        let Some(cooldown) = standing.cooldown() else { return Ok(None) };
        Ok(Some(Limited::Until(self.quotas.peek(conn, self.now)?.into_iter().fold(cooldown, Ord::max))))
    }

    fn renew(&self, conn: &mut Connection) -> Result<(Signup, NewMessage)> {
        let &Self { resend, app, ref details, now, .. } = self;
        let mut signup = self.signup.clone();
        let code = app.test_code_for(&details.address).map_or_else(|| unused_code(app, &signup), Ok)?;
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
            app.chosen_template(conn, &resend.controls, details.purpose.mail_kind(), &details.address)?;
        if let Some(wish) = &resend.locale {
            signup.locale = app.locale(&template, &[wish.clone(), signup.locale.clone()]).to_owned();
        }
        let mut message = details.message(app, &signup, code, &template, resend.traceparent.clone())?;
        message.correlation_id = resend.correlation_id.clone().or(message.correlation_id);
        Ok((signup, message))
    }

    /// `next_wait` is what the next resend would have to wait for.
    fn grant(
        self,
        renewed: Signup,
        message: NewMessage,
        next_wait: Option<Wait>,
        writes: &mut Writes<'a, '_>,
    ) -> ResendOutcome {
        let Self { app, signup, details, now, .. } = self;
        let outcome = ResendOutcome::Queued {
            resent: resent(app.standing(&renewed, now).resend_seconds(next_wait)),
            kind: message.kind,
            is_first_resend: renewed.code.generation == 2,
        };
        if let Some(id) = signup.code.message_id {
            writes.mail.withdraw(app, id, Reason::Replaced);
        }
        writes.mail.add(app, message, app.withheld_as_test(&details.address));
        writes.signups.push(renewed);
        outcome
    }

    fn refuse(
        self,
        conn: &mut Connection,
        limited: &Limited,
        writes: &mut Writes<'_, '_>,
    ) -> Result<ResendOutcome> {
        let Self { resend, app, key, mut signup, details, now, .. } = self;
        let problem = refusal(app, limited, now);
        if signup.history.remembered_refusals < MAX_REMEMBERED_REFUSALS {
            signup.history.remembered_refusals += 1;
            writes.signups.push(signup);
            key.remember(conn, limited)?;
            audit::record_withheld(
                app,
                conn,
                &resend.route,
                (&details.address, details.client_ip),
                &problem,
            )?;
        } else {
            key.release(conn)?;
        }
        Ok(ResendOutcome::Limited(problem.into()))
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
