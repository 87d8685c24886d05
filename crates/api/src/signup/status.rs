//! `GET /v1/signup/verification`. Every open page asks again and again, so the requests share their two reads.

use std::collections::HashMap;

use actix_web::HttpResponse;
use actix_web::web::Data;
use onceword_contracts::MailboxHost;
use onceword_contracts::signup::{Delivery, SignupStatus};
use onceword_keys::TokenKind;
use onceword_store::quotas::UsageByCounter;
use onceword_store::signups::{self, SignupSnapshot};
use onceword_store::{Batcher, Callers, Connection, Database, StoreError};

use super::Signups;
use super::details::Details;
use crate::app::App;
use crate::failure::Result;
use crate::http::{Call, SessionHolder};
use crate::quotas::{self, Quotas};

pub type Statuses = Batcher<SessionHolder, Result<SignupStatus>>;

pub fn spawn(database: &Database) -> Statuses {
    Batcher::spawn(database.clone(), "read signup", Callers::Requests, read_all)
}

pub async fn status(call: Call, signups: Data<Signups>) -> Result<HttpResponse> {
    Ok(HttpResponse::Ok().json(signups.statuses.run(call.session().await?).await??))
}

struct Session<'a> {
    app: &'a App,
    snapshot: SignupSnapshot,
    details: Details,
    quotas: Quotas,
}

fn read_all(
    conn: &mut Connection,
    holders: &[SessionHolder],
) -> Result<Vec<Result<SignupStatus>>, StoreError> {
    let found = signups::read_all(conn, holders.iter().map(|it| it.signup_id).collect())?;
    let found = HashMap::<_, _>::from_iter(found.into_iter().map(|it| (it.signup.id, it)));
    let sessions = Vec::from_iter(holders.iter().map(|SessionHolder { app, signup_id }| {
        let snapshot =
            app.live_session(found.get(signup_id).filter(|it| it.signup.app == app.name).cloned())?;
        let details = Details::open(app, &snapshot.signup)?;
        Ok(Session { app, quotas: details.quotas(app, snapshot.signup.anonymous), snapshot, details })
    }));
    let usages = quotas::read(conn, sessions.iter().flatten().map(|session| &session.quotas))?;
    Ok(sessions.into_iter().map(|session: Result<Session>| describe(session?, &usages)).collect())
}

fn describe(session: Session<'_>, usages: &UsageByCounter) -> Result<SignupStatus> {
    let Session { app, snapshot: SignupSnapshot { signup, mail, now }, details, quotas } = session;
    let standing = app.standing(&signup, now);
    let delivery = standing.delivery(&mail);
    let retry_after_seconds = standing.resend_seconds(quotas.wait(usages, now));
    let proof_expires_at = standing.open_proof();
    Ok(SignupStatus {
        status: standing.state(),
        purpose: details.purpose,
        next_action: standing.next_action(delivery == Delivery::Failed, retry_after_seconds),
        delivery,
        domain_takes_no_mail: (mail.mailbox == Some(MailboxHost::Nowhere)).then_some(true),
        email_hint: details.address.masked(),
        code_label: signup.code.code_label.clone(),
        code_length: signup.code.code_length.unsigned_abs(),
        expires_at: signup.code.code_expires_at,
        retry_after_seconds,
        attempts_left: standing.attempts_left(),
        sends_left: standing.sends_left(),
        proof: proof_expires_at.map(|_| app.token(TokenKind::Proof, &signup)).transpose()?,
        proof_expires_at,
        proof_redeemed: standing.is_verified().then_some(signup.history.redeemed),
    })
}
