//! Inspects, redeems and revokes the links that Onceword issued.

use std::sync::Arc;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use onceword_contracts::reset::{LinkInspected, LinkRedeemed, RevokeRequest, TokenRequest};
use onceword_contracts::{ErrorCode, Problem, Reason, Scope, Secret};
use onceword_domain::RequestContent;
use onceword_keys::SealedIn;
use onceword_store::last_seen;
use onceword_store::reset_links::{self, LinkSnapshot, ResetLink};

use crate::app::App;
use crate::failure::Result;
use crate::http::Call;
use crate::replay::{self, APPLICATION, IdempotencyKey, Success};
use crate::{fields, writes};

pub async fn inspect(call: Call) -> Result<HttpResponse> {
    let app = call.backend_app(Scope::Reset).await?;
    let TokenRequest { token } = call.json()?;
    let inspected = app.query("inspect reset link", move |app, conn| {
        last_seen::ensure_unchanged(conn)?;
        match reset_links::read(conn, &app.code_ring.reset_token_digests(&token))? {
            Some(LinkSnapshot { link, now }) if link.is_live(now) => Ok(LinkInspected {
                user_id: user_id(app, &link)?,
                expires_at: link.expires_at,
                test: link.is_test.then_some(true),
            }),
            _ => Err(token_invalid().into()),
        }
    });
    Ok(HttpResponse::Ok().json(inspected.await?))
}

pub async fn redeem(call: Call) -> Result<HttpResponse> {
    let app = call.backend_app(Scope::Reset).await?;
    let TokenRequest { token } = call.json()?;
    let key = |key| {
        IdempotencyKey::new(
            &app.index,
            "redeem link",
            APPLICATION,
            &key,
            RequestContent::of(&token.expose().trim()),
        )
    };
    let key = call.optional_key()?.filter(|key| !replay::is_made_from(key, token.expose().trim())).map(key);
    let digests = app.code_ring.reset_token_digests(&token);
    let _turn = app.contention.turn("redeem reset link", digests.concat()).await?;
    let answer = app.transaction("redeem reset link", move |app, conn| {
        let earlier = replay::claim_optional(key.as_ref(), conn)?;
        // A revoked link has no row, so it does not replay.
        let LinkSnapshot { link, now } = reset_links::lock(conn, &digests)?.ok_or_else(token_invalid)?;
        match &earlier {
            Some(earlier) if earlier.is_recent_redeem(now) => {}
            None if link.is_live(now) => {
                reset_links::mark_redeemed(conn, &link.user_hash)?;
                app.record_use(conn, link.message_id)?;
            }
            _ => return Err(token_invalid().into()),
        }
        Ok(Success {
            body: LinkRedeemed { user_id: user_id(app, &link)?, test: link.is_test.then_some(true) },
            is_replay: earlier.is_some(),
        })
    });
    Ok(answer.await?.respond(StatusCode::OK))
}

pub async fn revoke(call: Call) -> Result<HttpResponse> {
    let app = call.backend_app(Scope::Reset).await?;
    let RevokeRequest { user_id } = call.json()?;
    fields::user_id(&user_id)?;
    revoke_link_of(&app, &user_id).await.map(|()| HttpResponse::NoContent().finish())
}

pub async fn revoke_link_of(app: &Arc<App>, user_id: &Secret) -> Result<()> {
    let user_hash = app.index.user(user_id);
    let _turn = app.contention.turn("revoke reset link", &user_hash).await?;
    let revoked = app.transaction("revoke reset link", move |app, conn| {
        for link in reset_links::lock_users(conn, &[&user_hash])? {
            reset_links::delete(conn, &[&user_hash])?;
            writes::withdraw(conn, &[(app, link.message_id, Reason::Revoked)])?;
        }
        Ok(())
    });
    revoked.await
}

fn user_id(app: &App, link: &ResetLink) -> Result<Secret> {
    Ok(app.payload_ring.open(SealedIn::ResetLink { user_hash: &link.user_hash }, &link.sealed_user_id)?)
}

fn token_invalid() -> Box<Problem> {
    Problem::new(ErrorCode::TokenInvalid, "The token is unknown, used, replaced or expired.")
}
