//! Who is calling. Each way to find out gives the caller's application, and a handler has no other way to one.

use std::sync::Arc;

use actix_web::HttpMessage;
use actix_web::http::header::{AUTHORIZATION, ORIGIN};
use actix_web::web::Data;
use onceword_contracts::{AppName, ErrorCode, NextAction, Problem, Scope, Secret};
use onceword_keys::TokenKind;
use onceword_keys::random::API_KEY_PREFIX;
use uuid::Uuid;

use super::Call;
use super::admission::{Area, HeldPlace, InFlightLimits};
use crate::app::App;
use crate::controls::Controls;
use crate::failure::{Result, unavailable};

/// A session token of an application other than `default` ends with this and the application's name.
const BEFORE_APP: char = '.';

/// A caller with a valid API key, or a hook with a valid signature.
pub struct Backend {
    pub app: Arc<App>,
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

/// A caller with an authentic session token. The signup may be over.
pub struct SessionHolder {
    pub app: Arc<App>,
    pub signup_id: Uuid,
}

impl SessionHolder {
    /// Adds to a token what tells the api whose keys to check it with.
    pub fn token_naming(app: &AppName, token: Secret) -> Secret {
        if app.is_default() { token } else { Secret::new(format!("{}{BEFORE_APP}{app}", token.expose())) }
    }
}

/// Kept with the request, for its metrics and its log line.
pub(super) struct Entered {
    pub app: Arc<App>,
    _place: Option<HeldPlace>,
}

/// One answer for a session that is missing, forged, unknown or over.
pub fn session_invalid() -> Box<Problem> {
    let detail = "The session is missing, unknown or over. Start a new signup.";
    Problem::new(ErrorCode::SessionInvalid, detail).next_action(NextAction::Restart)
}

impl Call {
    pub async fn session(&self) -> Result<SessionHolder> {
        let presented = self.bearer().ok_or_else(session_invalid)?;
        let (token, name) = match presented.split_once(BEFORE_APP) {
            Some((token, name)) => (token, name.parse().map_err(|_| session_invalid())?),
            None => (presented, AppName::default()),
        };
        self.refuse_if_not_loaded(&name).await?;
        let app = self.app_named(&name).ok_or_else(session_invalid)?;
        let signup_id =
            app.code_ring.read_signup_token(TokenKind::Session, token).ok_or_else(session_invalid)?;
        self.enter(&app)?;
        Ok(SessionHolder { signup_id, app })
    }

    pub async fn backend(&self) -> Result<Backend> {
        let invalid = || {
            let detail = "Send `Authorization: Bearer KEY`, with a key from `onceword api-keys create`.";
            Problem::new(ErrorCode::ApiKeyInvalid, detail)
        };
        let presented = self.bearer().filter(|key| key.starts_with(API_KEY_PREFIX)).ok_or_else(invalid)?;
        let mut controls = self.apps.controls.recent().await?;
        // A key works as soon as it is made.
        if controls.api_key(presented).is_none() {
            controls = self.apps.controls.fresh().await?;
        }
        let key = controls.api_key(presented).ok_or_else(invalid)?;
        self.refuse_if_not_loaded(&key.app).await?;
        let app = self.app_named(&key.app).ok_or_else(invalid)?;
        self.enter(&app)?;
        Ok(Backend { controls: controls.of(&app), scopes: key.scopes.clone(), app })
    }

    /// Supabase can send no API key. Its signature is checked with the secret of the application that the path names.
    pub async fn supabase(&self) -> Result<Backend> {
        if let Some(name) = self.request.match_info().get("app").and_then(|name| name.parse().ok()) {
            self.refuse_if_not_loaded(&name).await?;
        }
        let (app, secrets) =
            self.apps.with_supabase_hook(self.request.match_info().get("app")).ok_or_else(|| {
                let detail =
                    "No application of this name has the settings hooks.supabase.secret and verify_url.";
                Problem::new(ErrorCode::NotFound, detail)
            })?;
        secrets
            .verify(&self.headers(), self.body()?, chrono::Utc::now())
            .map_err(|cause| Problem::new(ErrorCode::WebhookInvalid, format!("Refused: {cause}.")))?;
        self.enter(app)?;
        Ok(Backend { controls: self.controls(app).await?, scopes: Vec::new(), app: app.clone() })
    }

    /// The application of a backend whose key has `scope`.
    pub async fn backend_app(&self, scope: Scope) -> Result<Arc<App>> {
        let backend = self.backend().await?;
        backend.require(scope)?;
        Ok(backend.app)
    }

    /// The application that an anonymous start names. A stranger cannot tell an unknown one from a closed one.
    pub async fn anonymous_app(&self, typed: Option<&str>) -> Result<Arc<App>> {
        let typed = typed.filter(|typed| !typed.trim().is_empty());
        let name = typed.map_or(Ok(AppName::default()), str::parse).ok();
        if let Some(name) = &name {
            self.refuse_if_not_loaded(name).await?;
        }
        let app = name.and_then(|name| self.app_named(&name));
        let app = app.filter(|app| app.settings.signup.allow_anonymous).ok_or_else(|| {
            let detail = "Starting a signup needs an API key, unless the application that `app` names has the setting \
                          signup.allow_anonymous on and the page is one of its own.";
            Problem::new(ErrorCode::ApiKeyInvalid, detail)
        })?;
        self.enter(&app)?;
        Ok(app)
    }

    pub async fn controls(&self, app: &App) -> Result<Arc<Controls>> {
        Ok(self.apps.controls.recent().await?.of(app))
    }

    /// A page that starts over may still send its last session.
    pub fn is_anonymous(&self) -> bool {
        !self.request.headers().contains_key(AUTHORIZATION)
            || self.bearer().is_some_and(|token| token.starts_with(TokenKind::Session.prefix()))
    }

    /// An application with API keys exists, though these settings may lack it. Another copy can answer for it.
    async fn refuse_if_not_loaded(&self, name: &AppName) -> Result<()> {
        if self.apps.get(name).is_some() || !self.apps.controls.recent().await?.has_keys_of(name) {
            return Ok(());
        }
        tracing::warn!(app = name.as_str(), "an API key's application is not in this api's settings");
        Err(unavailable("This copy does not know the application yet. Its settings need a reload.").into())
    }

    /// A preflight admits every application's pages, so to another's page this application must not exist. A page
    /// that none lists is either on the api's own origin, or was stopped by the browser.
    fn app_named(&self, name: &AppName) -> Option<Arc<App>> {
        let app = self.apps.get(name)?;
        let origin = self.request.headers().get(ORIGIN).and_then(|origin| origin.to_str().ok());
        if origin.is_some_and(|origin| !app.settings.admits_origin(origin) && self.apps.any_admits(origin)) {
            tracing::info!(
                "a page's origin is another application's, and not in {}",
                app.settings.path("cors_origins")
            );
            return None;
        }
        Some(app.clone())
    }

    fn enter(&self, app: &Arc<App>) -> Result<(), Box<Problem>> {
        let area = self.request.extensions().get::<Area>().copied();
        let room = self.request.app_data::<Data<InFlightLimits>>().zip(area);
        let (place, outcome) =
            match room.map(|(admission, area)| admission.hold(area, &app.in_flight)).transpose() {
                Ok(place) => (place, Ok(())),
                Err(refusal) => (None, Err(refusal)),
            };
        self.request.extensions_mut().insert(Entered { app: app.clone(), _place: place });
        outcome
    }

    fn bearer(&self) -> Option<&str> {
        let (scheme, token) = self.request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
    }
}
