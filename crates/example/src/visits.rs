//! What the application remembers of a browser, under a random id in a cookie.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use actix_web::http::header;
use actix_web::{HttpRequest, HttpResponse};
use onceword_contracts::signup::{ProofRedeemed, Started};

const COOKIE: &str = "example_visit=";
const LIFETIME: Duration = Duration::from_hours(24);

#[derive(Clone)]
pub enum Visit {
    Verifying(Started),
    Verified(ProofRedeemed),
    SignedIn { account_id: String },
}

pub struct Visits {
    all: Mutex<HashMap<String, (Instant, Visit)>>,
    is_https: bool,
}

impl Visits {
    pub fn new(is_https: bool) -> Self {
        Self { all: Mutex::default(), is_https }
    }

    pub fn of(&self, request: &HttpRequest) -> Option<Visit> {
        let (began, visit) = self.lock().get(id_of(request)?)?.clone();
        (began.elapsed() < LIFETIME).then_some(visit)
    }

    /// Each step gets a new id, so an id that was known before signing in is worth nothing after.
    pub fn advance(&self, request: &HttpRequest, visit: Visit, to: &str) -> HttpResponse {
        self.end(request);
        let id = crate::random_token();
        let secure = if self.is_https { "; Secure" } else { "" };
        let cookie = format!("{COOKIE}{id}; Path=/; HttpOnly; SameSite=Lax{secure}");
        let mut all = self.lock();
        all.retain(|_, (began, _)| began.elapsed() < LIFETIME);
        all.insert(id, (Instant::now(), visit));
        HttpResponse::SeeOther()
            .insert_header((header::LOCATION, to))
            .insert_header((header::SET_COOKIE, cookie))
            .finish()
    }

    pub fn end(&self, request: &HttpRequest) {
        if let Some(id) = id_of(request) {
            self.lock().remove(id);
        }
    }

    pub fn sign_out_everywhere(&self, id: &str) {
        self.lock()
            .retain(|_, (_, visit)| !matches!(visit, Visit::SignedIn { account_id } if account_id == id));
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, (Instant, Visit)>> {
        self.all.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn id_of(request: &HttpRequest) -> Option<&str> {
    let cookies = request.headers().get(header::COOKIE)?.to_str().ok()?;
    cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix(COOKIE))
}
