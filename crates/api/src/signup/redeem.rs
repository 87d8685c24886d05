//! `POST /v1/signup/proofs/redeem`: the one place where a backend learns the verified address.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use onceword_contracts::signup::{ProofRedeemed, ProofRequest};
use onceword_contracts::{ErrorCode, Problem, Scope, Secret};
use onceword_domain::RequestContent;
use onceword_keys::TokenKind;
use onceword_store::signups::{self, SignupSnapshot};

use super::details::Details;
use crate::failure::Result;
use crate::http::Call;
use crate::replay::{self, APPLICATION, IdempotencyKey, Success};

pub async fn redeem(call: Call) -> Result<HttpResponse> {
    let app = call.backend_app(Scope::Signup).await?;
    let invalid = || {
        Problem::new(
            ErrorCode::ProofInvalid,
            "The proof is unknown, used or expired, or has another purpose or reference.",
        )
    };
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
    let answer = app.transaction("redeem proof", move |app, conn| {
        let earlier = replay::claim_optional(key.as_ref(), conn)?;
        let SignupSnapshot { mut signup, now, .. } =
            signups::lock(conn, &app.name, signup_id)?.ok_or_else(invalid)?;
        match &earlier {
            Some(earlier) if earlier.is_recent_redeem(now) && !signup.history.cancelled => {}
            None if app.standing(&signup, now).open_proof().is_some() => {
                signup.history.redeemed = true;
                signups::save(conn, &signup)?;
            }
            _ => return Err(invalid().into()),
        }
        let Details { address, reference, purpose: own_purpose, is_test, .. } = Details::open(app, &signup)?;
        let is_own_reference =
            request.reference == reference || purpose.is_signup() && request.reference.is_none();
        // The refusal rolls back, so the proof is not used up.
        if purpose != own_purpose || !is_own_reference {
            return Err(invalid().into());
        }
        let body = ProofRedeemed {
            signup_id,
            email: Secret::new(address.expose()),
            canonical_email: address.canonical(),
            verified_at: signup.history.verified_at.ok_or_else(invalid)?,
            reference,
            purpose,
            test: (is_test || app.settings.is_test_recipient(&address)).then_some(true),
        };
        Ok(Success { body, is_replay: earlier.is_some() })
    });
    Ok(answer.await?.respond(StatusCode::OK))
}
