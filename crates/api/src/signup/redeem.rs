//! `POST /v1/signup/proofs/redeem`: the one place where a backend learns the verified address.

use std::sync::Arc;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use onceword_contracts::signup::{ProofRedeemed, ProofRequest, Purpose};
use onceword_contracts::{ErrorCode, Problem, Scope, Secret};
use onceword_domain::RequestContent;
use onceword_keys::TokenKind;
use onceword_store::Connection;
use onceword_store::signups::SignupSnapshot;

use super::Signups;
use super::details::Details;
use super::steps::{Locked, OnSignup, Step, Writes};
use crate::failure::Result;
use crate::http::Call;
use crate::replay::{self, APPLICATION, IdempotencyKey, Success};

pub struct Redeem {
    purpose: Purpose,
    reference: Option<Secret>,
}

fn invalid() -> Box<Problem> {
    Problem::new(
        ErrorCode::ProofInvalid,
        "The proof is unknown, used or expired, or has another purpose or reference.",
    )
}

pub async fn redeem(call: Call, signups: Data<Signups>) -> Result<HttpResponse> {
    let app = call.backend_app(Scope::Signup).await?;
    let request: ProofRequest = call.json()?;
    let proof = request.proof.expose().trim();
    let purpose = request.purpose.unwrap_or_default();
    let key = call.optional_key()?.filter(|key| !replay::is_made_from(key, proof)).map(|key| {
        let content = RequestContent::of(&proof)
            .and_if_given("purpose", (!purpose.is_signup()).then_some(&purpose))
            .and_if_given("reference", request.reference.as_ref());
        IdempotencyKey::new(&app.index, "redeem proof", APPLICATION, &key, content)
    });
    let signup_id = app.code_ring.read_signup_token(TokenKind::Proof, proof).ok_or_else(invalid)?;
    let key = key.map(|key| key.expecting(signup_id, &()));

    let _turn = app.contention.turn("redeem proof", signup_id).await?;
    let step = Redeem { purpose, reference: request.reference };
    let answer = signups.redeems.run(&Arc::new(OnSignup { app: app.clone(), signup_id, key, step })).await?;
    Ok(answer.respond(StatusCode::OK))
}

impl Step for Redeem {
    type Answer = Success<ProofRedeemed>;

    fn take<'a>(
        &self,
        _: &mut Connection,
        locked: Locked<'a>,
        writes: &mut Writes<'a, '_>,
    ) -> Result<Self::Answer> {
        let Locked { app, signup, earlier, .. } = locked;
        let SignupSnapshot { mut signup, now, .. } = signup.ok_or_else(invalid)?;
        let is_redeemable = match &earlier {
            Some(earlier) => earlier.is_recent_redeem(now) && !signup.history.cancelled,
            None => app.standing(&signup, now).open_proof().is_some(),
        };
        let verified_at = signup.history.verified_at.filter(|_| is_redeemable).ok_or_else(invalid)?;
        let Details { address, reference, purpose, is_test, .. } = Details::open(app, &signup)?;
        // Go writes an unset text as "". So does a backend that has lost the reference, which must not pass.
        let is_unset = |given: &Secret| given.expose().is_empty() && reference.is_none();
        let is_own_reference = self.reference == reference
            || purpose.is_signup() && self.reference.as_ref().is_none_or(is_unset);
        if self.purpose != purpose || !is_own_reference {
            return Err(invalid().into());
        }
        let body = ProofRedeemed {
            signup_id: signup.id,
            email: Secret::new(address.expose()),
            canonical_email: address.canonical(),
            verified_at,
            reference,
            purpose,
            test: (is_test || app.settings.is_test_recipient(&address)).then_some(true),
        };
        if earlier.is_none() {
            signup.history.redeemed = true;
            writes.signups.push(signup);
        }
        Ok(Success { body, is_replay: earlier.is_some() })
    }
}
