//! A new address for a signed-in person: their password, a code sent to the new address, then the change.
//!
//! As in a signup, each change has its pages under `/address/{id}`, and a cookie for that path alone.

use actix_web::error::ErrorInternalServerError;
use actix_web::http::StatusCode;
use actix_web::rt::spawn;
use actix_web::{HttpRequest, web};
use minijinja::context;
use onceword_contracts::signup::{ProofRedeemed, ProofRequest, Started};
use onceword_contracts::{ErrorCode, Secret};
use serde::Deserialize;
use serde_json::json;

use crate::accounts::{self, Account, Moved};
use crate::onceword::{Answer, Call, key_of_form};
use crate::pages::{Page, see_other};
use crate::signin::current_account;
use crate::{App, signup};

pub fn routes(routes: &mut web::ServiceConfig) {
    routes
        .service(web::resource("/address").get(address_page).post(start))
        .route("/address/changed", web::get().to(changed_page))
        .service(web::resource("/address/{id}/code").get(code_page).post(finish));
}

#[derive(Clone)]
pub struct EmailChange {
    /// The account as it was when its password was checked.
    asker: Account,
    /// The id of the session in which it was asked for.
    sign_in: Option<String>,
    started: Started,
}

#[derive(Deserialize)]
struct ChangeForm {
    /// Random for each showing of the form.
    form_id: String,
    email: Secret,
    password: Secret,
}

enum Outcome {
    Changed,
    Taken(Secret),
    Over,
    Unavailable,
}

async fn address_page(app: web::Data<App>, request: HttpRequest) -> Page {
    let Some(account) = current_account(&app, &request) else { return see_other("/signin") };
    app.pages.show("new_address.html", context! { current => account.email.expose() })
}

/// Asks for the password, because whoever finds a signed-in browser could otherwise take the account over.
/// Starts whether or not the new address has an account: only its owner gets to learn that.
async fn start(app: web::Data<App>, request: HttpRequest, form: web::Form<ChangeForm>) -> Page {
    let Some(account) = current_account(&app, &request) else { return see_other("/signin") };
    let ChangeForm { form_id, email, password } = form.into_inner();
    let current = account.email.clone();
    let typed = email.expose();
    let form_again = |status, values| {
        let values = context! { current => current.expose(), email => typed, ..values };
        app.pages.with_status(status, "new_address.html", values)
    };
    let correct = |field, error| form_again(StatusCode::UNPROCESSABLE_ENTITY, context! { field, error });
    if accounts::canonical(&email).as_ref() == Some(&account.canonical_email) {
        return correct("email", "That is your address already.");
    }
    let Some(asker) = accounts::verify(Some(account), password).await? else {
        return correct("password", "That password isn’t right.");
    };

    let client_ip = request.peer_addr().map(|peer| peer.ip());
    let body =
        json!({ "email": typed, "purpose": "change_email", "reference": asker.id, "client_ip": client_ip });
    let key = key_of_form(&form_id, &body.to_string());
    match app.onceword.ask::<Started>(Call::new("/v1/signup", body).key(&key).for_reader_of(&request)).await {
        Answer::Done(started) => {
            let path = format!("/address/{}", started.signup_id);
            let sign_in = app.signed_in.id_of(&request).map(str::to_owned);
            Ok(app.email_changes.begin(
                EmailChange { asker, sign_in, started },
                &path,
                &format!("{path}/code"),
            ))
        }
        failed => match signup::explain_refusal(&failed) {
            Some((status, error)) => form_again(status, context! { field => "email", error }),
            // With the same `form_id`, the next try finds a start whose answer was lost.
            None => form_again(StatusCode::SERVICE_UNAVAILABLE, context! { form_id, is_unavailable => true }),
        },
    }
}

async fn code_page(app: web::Data<App>, request: HttpRequest) -> Page {
    let Some(EmailChange { started, .. }) = current_change(&app, &request) else {
        return change_is_over(&app);
    };
    app.pages.show("verify.html", context! { session => started.session_token.expose(), is_change => true })
}

async fn finish(app: web::Data<App>, request: HttpRequest, form: web::Form<ProofRequest>) -> Page {
    let Some(change) = current_change(&app, &request) else { return change_is_over(&app) };
    // Onceword repeats a redeem's answer for a minute only, and a form can be sent again later than that.
    let account = app.accounts.find_by_id(&change.asker.id);
    if account.is_some_and(|account| account.signup_id == change.started.signup_id.to_string()) {
        return see_other("/address/changed");
    }
    let proof = form.into_inner().proof;
    // A handler stops when the browser's connection breaks. A task of its own goes on to store the address.
    let work = spawn(change_address(app.clone(), request.clone(), change, proof.clone()));
    match work.await.map_err(ErrorInternalServerError)? {
        Outcome::Changed => see_other("/address/changed"),
        Outcome::Taken(email) => {
            let values = context! { taken => email.expose() };
            app.pages.with_status(StatusCode::CONFLICT, "address_unchanged.html", values)
        }
        Outcome::Over => change_is_over(&app),
        Outcome::Unavailable => app.pages.try_again(&request, context! { proof => proof.expose() }),
    }
}

/// Redeems the proof, stores the address from Onceword's answer, and has the old address told: each once.
async fn change_address(
    app: web::Data<App>,
    request: HttpRequest,
    change: EmailChange,
    proof: Secret,
) -> Outcome {
    let EmailChange { asker, started, .. } = change;
    let key = key_of_form(started.session_token.expose(), proof.expose());
    // Onceword refuses a signup's proof here, and one that was started for another account.
    let body = json!({ "proof": proof, "purpose": "change_email", "reference": asker.id });
    let redeem = Call::new("/v1/signup/proofs/redeem", body).key(&key);
    let verified: ProofRedeemed = match app.onceword.ask(redeem).await {
        Answer::Done(verified) => verified,
        refused if refused.is_refused_with(ErrorCode::ProofInvalid) => return Outcome::Over,
        Answer::Refused(_) | Answer::Unavailable => return Outcome::Unavailable,
    };
    match app.accounts.change_address(&asker, &verified) {
        Moved::Now => {
            // With a database, queue this in the transaction that stores the address.
            let body =
                json!({ "user_id": asker.canonical_email, "to": asker.email, "new_email": verified.email });
            let notice = Call::new("/v1/email-change/completions", body).key(&key).for_reader_of(&request);
            spawn(async move { app.onceword.deliver(notice).await });
            Outcome::Changed
        }
        Moved::Already => Outcome::Changed,
        Moved::Taken => Outcome::Taken(verified.email),
        Moved::Outdated => Outcome::Over,
    }
}

async fn changed_page(app: web::Data<App>, request: HttpRequest) -> Page {
    let Some(account) = current_account(&app, &request) else { return see_other("/signin") };
    app.pages.show("address_changed.html", context! { email => account.email.expose() })
}

/// A change counts only while the person who asked for it stays signed in.
fn current_change(app: &App, request: &HttpRequest) -> Option<EmailChange> {
    current_account(app, request)?;
    app.email_changes.of(request).filter(|change| change.sign_in.as_deref() == app.signed_in.id_of(request))
}

fn change_is_over(app: &App) -> Page {
    app.pages.with_status(StatusCode::GONE, "address_unchanged.html", context! {})
}
