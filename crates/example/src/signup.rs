//! Address, code, then password. The password comes last, so that nobody can plant one on an address
//! that its owner verifies later.
//!
//! Each signup has its pages under `/signup/{id}`, and a cookie for that path alone. So two tabs never
//! mix up their signups, and the page's address is of no use in another browser.

use std::time::{Duration, Instant};

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, web};
use minijinja::context;
use onceword_contracts::signup::{ProofRedeemed, ProofRequest, Started};
use onceword_contracts::{ErrorCode, Secret};
use serde::Deserialize;
use serde_json::json;

use crate::accounts::{self, Account};
use crate::onceword::{Answer, Call, key_of_form};
use crate::pages::{Page, see_other};
use crate::{App, signin};

/// On a shared computer, the next person must not find a verified address waiting for its password.
const TIME_TO_CHOOSE_A_PASSWORD: Duration = Duration::from_mins(30);

pub fn routes(routes: &mut web::ServiceConfig) {
    routes
        .service(web::resource("/signup").get(address_page).post(start))
        .service(web::resource("/signup/{id}/code").get(code_page).post(redeem))
        .service(web::resource("/signup/{id}/password").get(password_page).post(create_account));
}

#[derive(Clone)]
pub enum Signup {
    Verifying(Started),
    Verified(ProofRedeemed, Instant),
}

#[derive(Deserialize)]
pub struct AddressForm {
    /// Random for each showing of the form.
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
    let form_id = form.form_id.as_str();
    let email = form.email.expose();
    // Behind a proxy, give the address that your proxy reports.
    let client_ip = request.peer_addr().map(|peer| peer.ip());
    let body = json!({ "email": email, "client_ip": client_ip });
    let key = key_of_form(form_id, &body.to_string());
    match app.onceword.ask::<Started>(Call::new("/v1/signup", body).key(&key).for_reader_of(&request)).await {
        Answer::Done(started) => {
            let path = format!("/signup/{}", started.signup_id);
            Ok(app.signups.begin(Signup::Verifying(started), &path, &format!("{path}/code")))
        }
        failed => match explain_refusal(&failed) {
            Some((status, error)) => app.pages.with_status(status, "signup.html", context! { email, error }),
            None => app.pages.try_again(&request, context! { form_id, email }),
        },
    }
}

/// What to tell the person about a refused start. `None` if the fault is ours.
pub fn explain_refusal(answer: &Answer<Started>) -> Option<(StatusCode, String)> {
    let Answer::Refused(problem) = answer else { return None };
    let correct = |advice: &str| Some((StatusCode::UNPROCESSABLE_ENTITY, advice.to_owned()));
    match problem.code {
        ErrorCode::InvalidAddress => {
            correct("We can’t send to that address. Check it for typos, or try another.")
        }
        ErrorCode::AddressNotAllowed => {
            correct("We don’t accept addresses from this domain. Use a different address.")
        }
        ErrorCode::SignupLimited => {
            let minutes = problem.retry_after_seconds.unwrap_or(1).div_ceil(60);
            let advice = format!("Too many codes have been requested. Try again in {minutes} min.");
            Some((StatusCode::TOO_MANY_REQUESTS, advice))
        }
        _ => None,
    }
}

async fn code_page(app: web::Data<App>, request: HttpRequest) -> Page {
    let Some(Signup::Verifying(started)) = app.signups.of(&request) else {
        return to_current_step(&app, &request);
    };
    app.pages.show("verify.html", context! { session => started.session_token.expose() })
}

/// The address comes from Onceword's answer. The browser's word for it counts for nothing.
async fn redeem(app: web::Data<App>, request: HttpRequest, form: web::Form<ProofRequest>) -> Page {
    let Some(Signup::Verifying(started)) = app.signups.of(&request) else {
        return to_current_step(&app, &request);
    };
    let proof = form.proof.expose();
    let key = key_of_form(started.session_token.expose(), proof);
    let call = Call::new("/v1/signup/proofs/redeem", json!({ "proof": proof })).key(&key);
    match app.onceword.ask::<ProofRedeemed>(call).await {
        Answer::Done(redeemed) if redeemed.signup_id == started.signup_id => {
            app.signups.update(&request, Signup::Verified(redeemed, Instant::now()));
            see_other("password")
        }
        Answer::Done(_) => signup_is_over(&app),
        Answer::Refused(problem) if problem.code == ErrorCode::ProofInvalid => signup_is_over(&app),
        Answer::Refused(_) | Answer::Unavailable => app.pages.try_again(&request, context! { proof }),
    }
}

async fn password_page(app: web::Data<App>, request: HttpRequest) -> Page {
    let Some(verified) = verified_address(&app, &request) else { return to_current_step(&app, &request) };
    let has_account = app.accounts.find(verified.canonical_email.expose()).is_some();
    let page = if has_account { "already_signed_up.html" } else { "password.html" };
    app.pages.show(page, context! { email => verified.email.expose() })
}

async fn create_account(app: web::Data<App>, request: HttpRequest, form: web::Form<PasswordForm>) -> Page {
    let Some(verified) = verified_address(&app, &request) else { return to_current_step(&app, &request) };
    let PasswordForm { password } = form.into_inner();
    if let Some(error) = accounts::weakness(&password) {
        return app.pages.refuse("password.html", context! { email => verified.email.expose(), error });
    }
    let hash = accounts::hash(password.clone()).await?;
    let signup_id = verified.signup_id.to_string();
    let account = app.accounts.create_or_find(Account::new(verified, hash));
    // The second half of a double tap finds the account that the first made. This page must not become
    // a second way to sign in, so it admits nobody to an older account.
    let made_here = Some(account).filter(|account| account.signup_id == signup_id);
    match accounts::verify(made_here, password).await? {
        Some(account) => signin::admit(&app, &request, account),
        None => see_other("password"),
    }
}

fn verified_address(app: &App, request: &HttpRequest) -> Option<ProofRedeemed> {
    let Signup::Verified(verified, at) = app.signups.of(request)? else { return None };
    (at.elapsed() < TIME_TO_CHOOSE_A_PASSWORD).then_some(verified)
}

fn to_current_step(app: &App, request: &HttpRequest) -> Page {
    match app.signups.of(request) {
        Some(Signup::Verifying(_)) => see_other("code"),
        _ if verified_address(app, request).is_some() => see_other("password"),
        _ => signup_is_over(app),
    }
}

fn signup_is_over(app: &App) -> Page {
    app.pages.with_status(StatusCode::GONE, "signup_over.html", context! {})
}
