//! Address, code, then password. The password comes last, so that nobody can plant one on an address
//! that its owner verifies later.

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, web};
use minijinja::context;
use onceword_contracts::signup::{ProofRedeemed, ProofRequest, Started};
use onceword_contracts::{ErrorCode, Secret};
use serde::Deserialize;
use serde_json::json;

use crate::accounts::{self, Account};
use crate::onceword::{Answer, key_of_form};
use crate::pages::{Page, see_other};
use crate::visits::Visit;
use crate::{App, random_token};

pub fn routes(routes: &mut web::ServiceConfig) {
    routes
        .service(web::resource("/signup").get(address_page).post(start))
        .service(web::resource("/verify").get(code_page).post(redeem))
        .service(web::resource("/password").get(password_page).post(create_account));
}

#[derive(Deserialize)]
pub struct AddressForm {
    pub form_id: String,
    pub email: Secret,
}

#[derive(Deserialize)]
struct PasswordForm {
    password: Secret,
}

async fn address_page(app: web::Data<App>) -> Page {
    app.pages.show("signup.html", context! {})
}

/// Starts a signup whether or not the address has an account: only its owner gets to learn that.
async fn start(app: web::Data<App>, request: HttpRequest, form: web::Form<AddressForm>) -> Page {
    let email = form.email.expose();
    let key = key_of_form(&form.form_id, email);
    // Behind a proxy, give the address that your proxy reports.
    let client_ip = request.peer_addr().map(|peer| peer.ip());
    let body = json!({ "email": email, "client_ip": client_ip });
    match app.onceword.post::<Started>("/v1/signup", Some(&key), &body).await {
        Answer::Done(started) => Ok(app.visits.advance(&request, Visit::Verifying(started), "/verify")),
        Answer::Refused(problem) if problem.code == ErrorCode::InvalidAddress => {
            let error = "We can’t send to that address. Check it for typos, or try another.";
            app.pages.refuse("signup.html", context! { email, error })
        }
        Answer::Refused(problem) if problem.code == ErrorCode::SignupLimited => {
            let minutes = problem.retry_after_seconds.unwrap_or(1).div_ceil(60);
            let error = format!("Too many codes have been requested. Try again in {minutes} min.");
            app.pages.with_status(StatusCode::TOO_MANY_REQUESTS, "signup.html", context! { email, error })
        }
        Answer::Refused(_) | Answer::Unreachable => app.pages.unavailable("/signup"),
    }
}

async fn code_page(app: web::Data<App>, request: HttpRequest) -> Page {
    match app.visits.of(&request) {
        Some(Visit::Verifying(started)) => {
            app.pages.show("verify.html", context! { session => started.session_token.expose() })
        }
        _ => see_other("/password"),
    }
}

/// The address comes from Onceword's answer. The browser's word for it counts for nothing.
async fn redeem(app: web::Data<App>, request: HttpRequest, form: web::Form<ProofRequest>) -> Page {
    let Some(Visit::Verifying(started)) = app.visits.of(&request) else {
        return see_other("/password");
    };
    match app.onceword.post::<ProofRedeemed>("/v1/signup/proofs/redeem", Some(&random_token()), &*form).await
    {
        Answer::Done(redeemed) if redeemed.signup_id != started.signup_id => see_other("/verify"),
        Answer::Done(redeemed) => Ok(app.visits.advance(&request, Visit::Verified(redeemed), "/password")),
        Answer::Refused(problem) if problem.code == ErrorCode::ProofInvalid => see_other("/verify"),
        Answer::Refused(_) | Answer::Unreachable => app.pages.unavailable("/verify"),
    }
}

async fn password_page(app: web::Data<App>, request: HttpRequest) -> Page {
    let Some(Visit::Verified(verified)) = app.visits.of(&request) else {
        return see_other("/");
    };
    let has_account = app.accounts.find(verified.canonical_email.expose()).is_some();
    let page = if has_account { "already_signed_up.html" } else { "password.html" };
    app.pages.show(page, context! { email => verified.email.expose() })
}

async fn create_account(app: web::Data<App>, request: HttpRequest, form: web::Form<PasswordForm>) -> Page {
    let Some(Visit::Verified(verified)) = app.visits.of(&request) else {
        return see_other("/");
    };
    if let Some(error) = accounts::weakness(&form.password) {
        return app.pages.refuse("password.html", context! { email => verified.email.expose(), error });
    }
    let id = verified.canonical_email.expose().to_owned();
    let password = accounts::hash(form.into_inner().password).await?;
    if !app.accounts.create(Account { id: id.clone(), email: verified.email, password }) {
        // A signup code proves an address. It never signs anyone in to an account that exists.
        return see_other("/password");
    }
    Ok(app.visits.advance(&request, Visit::SignedIn { account_id: id }, "/"))
}
