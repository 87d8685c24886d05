//! Who is calling: a signup's session, or an application's backend.

use std::sync::Arc;

use actix_web::http::header::AUTHORIZATION;
use onceword_contracts::{ErrorCode, NextAction, Problem, Scope};
use onceword_keys::TokenKind;
use onceword_keys::random::API_KEY_PREFIX;
use uuid::Uuid;

use super::Call;
use crate::controls::Controls;
use crate::failure::Result;

/// A caller with a valid API key.
pub struct Backend {
    pub controls: Arc<Controls>,
    scopes: Vec<String>,
}

impl Backend {
    pub fn require(&self, scope: Scope) -> Result<(), Box<Problem>> {
        if self.scopes.iter().any(|granted| granted == scope.as_str()) {
            return Ok(());
        }
        Err(Problem::new(
            ErrorCode::ScopeMissing,
            format!("This route needs an API key with the scope `{scope}`."),
        ))
    }
}

/// One answer for a session that is missing, forged, unknown or over.
pub fn session_invalid() -> Box<Problem> {
    let detail = "The session is missing, unknown or over. Start a new signup.";
    Problem::new(ErrorCode::SessionInvalid, detail).next_action(NextAction::Restart)
}

impl Call {
    /// The signup that an authentic session token names. It may be over.
    pub fn session(&self) -> Result<Uuid, Box<Problem>> {
        let read = |token| self.app.code_ring.read_signup_token(TokenKind::Session, token);
        self.bearer().and_then(read).ok_or_else(session_invalid)
    }

    pub async fn backend(&self) -> Result<Backend> {
        let invalid = || {
            let detail = "Send `Authorization: Bearer KEY`, with a key from `onceword api-keys create`.";
            Problem::new(ErrorCode::ApiKeyInvalid, detail)
        };
        let presented = self.bearer().filter(|key| key.starts_with(API_KEY_PREFIX)).ok_or_else(invalid)?;
        let mut controls = self.app.controls.recent().await?;
        // A key works as soon as it is made.
        if controls.api_key(presented).is_none() {
            controls = self.app.controls.fresh().await?;
        }
        let scopes = controls.api_key(presented).ok_or_else(invalid)?.scopes.clone();
        Ok(Backend { controls, scopes })
    }

    /// A page that starts over may still send its last session.
    pub fn is_anonymous(&self) -> bool {
        !self.request.headers().contains_key(AUTHORIZATION)
            || self.bearer().is_some_and(|token| token.starts_with(TokenKind::Session.prefix()))
    }

    fn bearer(&self) -> Option<&str> {
        let (scheme, token) = self.request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
    }
}
