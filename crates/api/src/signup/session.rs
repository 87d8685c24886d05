//! `GET` and `DELETE /v1/signup/verification`.

use actix_web::HttpResponse;
use onceword_contracts::signup::{Delivery, SignupStatus};
use onceword_contracts::{MailboxHost, Reason};
use onceword_keys::TokenKind;
use onceword_store::signups::{self, SignupSnapshot};

use super::details::Details;
use crate::failure::Result;
use crate::http::{Call, SessionHolder};

pub async fn status(call: Call) -> Result<HttpResponse> {
    let SessionHolder { app, signup_id } = call.session().await?;
    let status = app.query("read signup", move |app, conn| {
        let SignupSnapshot { signup, mail, now } =
            app.live_session(signups::read(conn, &app.name, signup_id)?)?;
        let standing = app.standing(&signup, now);
        let details = Details::open(app, &signup)?;
        let delivery = standing.delivery(&mail);
        let retry_after_seconds = details.resend_seconds(app, conn, &standing)?;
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
    });
    Ok(HttpResponse::Ok().json(status.await?))
}

pub async fn cancel(call: Call) -> Result<HttpResponse> {
    let SessionHolder { app, signup_id } = call.session().await?;
    let _turn = app.contention.turn("cancel signup", signup_id).await?;
    let cancelled = app.transaction("cancel signup", move |app, conn| {
        let SignupSnapshot { mut signup, .. } =
            app.live_session(signups::lock(conn, &app.name, signup_id)?)?;
        signup.code.code_digest = None;
        signup.history.replaced_digests.clear();
        signup.history.cancelled = true;
        signups::save(conn, &signup)?;
        if let Some(id) = signup.code.message_id {
            app.withdraw(conn, id, Reason::Cancelled)?;
        }
        Ok(())
    });
    cancelled.await.map(|()| HttpResponse::NoContent().finish())
}
