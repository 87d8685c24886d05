//! The console's two cookies. No script can read either.

use actix_web::cookie::{Cookie, SameSite};
use actix_web::{HttpRequest, HttpResponse};
use onceword_contracts::Secret;
use onceword_settings::ConsoleSettings;

#[derive(Clone, Copy)]
pub enum CookieKind {
    Session,
    /// Ties the provider's answer to the browser that set out to sign in.
    SigningIn,
}

impl CookieKind {
    pub fn read(self, settings: &ConsoleSettings, request: &HttpRequest) -> Option<Secret> {
        request.cookie(&self.name(settings)).map(|cookie| Secret::new(cookie.value()))
    }

    /// `None` removes it.
    pub fn set(
        self,
        settings: &ConsoleSettings,
        mut response: HttpResponse,
        value: Option<&Secret>,
    ) -> HttpResponse {
        let cookie =
            Cookie::build(self.name(settings), value.map_or("", Secret::expose)).path("/").http_only(true);
        // With `Strict`, the way back from the sign-in provider would come without cookies.
        let mut cookie = cookie.same_site(SameSite::Lax).secure(is_https(settings)).finish();
        if value.is_none() {
            cookie.make_removal();
        }
        response.add_cookie(&cookie).expect("the values are plain ASCII");
        response
    }

    /// A browser lets no other host, and no plain connection, set a cookie whose name has this prefix.
    fn name(self, settings: &ConsoleSettings) -> String {
        let prefix = if is_https(settings) { "__Host-" } else { "" };
        let name = match self {
            Self::Session => "onceword-console",
            Self::SigningIn => "onceword-signing-in",
        };
        format!("{prefix}{name}")
    }
}

fn is_https(settings: &ConsoleSettings) -> bool {
    settings.url.as_ref().is_some_and(|url| url.scheme() == "https")
}
