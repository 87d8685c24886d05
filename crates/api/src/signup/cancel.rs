//! `DELETE /v1/signup/verification`.

use std::sync::Arc;

use actix_web::HttpResponse;
use actix_web::web::Data;
use onceword_contracts::Reason;
use onceword_store::Connection;
use onceword_store::signups::SignupSnapshot;

use super::Signups;
use super::steps::{Locked, OnSignup, Step, Writes};
use crate::failure::Result;
use crate::http::{Call, SessionHolder};

pub struct Cancel;

pub async fn cancel(call: Call, signups: Data<Signups>) -> Result<HttpResponse> {
    let SessionHolder { app, signup_id } = call.session().await?;
    let _turn = app.contention.turn("cancel signup", signup_id).await?;
    signups.cancels.run(&Arc::new(OnSignup { app: app.clone(), signup_id, key: None, step: Cancel })).await?;
    Ok(HttpResponse::NoContent().finish())
}

impl Step for Cancel {
    type Answer = ();

    fn take<'a>(&self, _: &mut Connection, locked: Locked<'a>, writes: &mut Writes<'a, '_>) -> Result<()> {
        let SignupSnapshot { mut signup, .. } = locked.app.live_session(locked.signup)?;
        signup.code.code_digest = None;
        signup.history.replaced_digests.clear();
        signup.history.cancelled = true;
        if let Some(id) = signup.code.message_id {
            writes.mail.withdraw(locked.app, id, Reason::Cancelled);
        }
        writes.signups.push(signup);
        Ok(())
    }
}
