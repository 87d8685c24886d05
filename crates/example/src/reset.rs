//! A forgotten password, with Onceword owning the link.

use actix_web::http::StatusCode;
use actix_web::web;
use minijinja::context;
use onceword_contracts::reset::{CompletionAccepted, LinkInspected, LinkIssued, LinkRedeemed};
use onceword_contracts::{Address, ErrorCode, Secret};
use serde::Deserialize;
use serde_json::json;

use crate::onceword::{Answer, key_of_form};
use crate::pages::{Page, see_other};
use crate::signup::AddressForm;
use crate::{App, accounts};

pub fn routes(routes: &mut web::ServiceConfig) {
    let page = |name| move |app: web::Data<App>| async move { app.pages.show(name, context! {}) };
    routes
        .service(web::resource("/forgot").get(page("forgot.html")).post(send_link))
        .route("/forgot/sent", web::get().to(page("link_sent.html")))
        .service(web::resource("/reset").get(reset_page).post(reset))
        .route("/reset/done", web::get().to(page("reset_done.html")));
}

#[derive(Deserialize)]
struct Link {
    #[serde(default)]
    token: String,
}

#[derive(Deserialize)]
struct ResetForm {
    /// Random for each showing of the form, so a double tap replays instead of finding the token used.
    form_id: String,
    token: Secret,
    password: Secret,
}

/// Answers alike for every address. The look-up and the call run apart from the answer, so neither
/// its timing nor a refusal such as `RESET_LIMITED` can tell who has an account.
async fn send_link(app: web::Data<App>, form: web::Form<AddressForm>) -> Page {
    let email = form.email.expose();
    let Ok(address) = Address::parse(email) else {
        let error = "That isn’t an email address. Check it for typos.";
        return app.pages.refuse("forgot.html", context! { email, error });
    };
    let key = key_of_form(&form.form_id, email);
    actix_web::rt::spawn(async move {
        if let Some(account) = app.accounts.find(address.canonical().expose()) {
            let body = json!({ "user_id": account.id, "to": account.email, "link_url": app.url.join("/reset").ok() });
            app.onceword.post::<LinkIssued>("/v1/password-reset/links", Some(&key), &body).await;
        }
    });
    see_other("/forgot/sent")
}

/// Only inspects the token: mail scanners open links before people do.
async fn reset_page(app: web::Data<App>, link: web::Query<Link>) -> Page {
    let body = json!({ "token": link.token });
    match app.onceword.post::<LinkInspected>("/v1/password-reset/links/inspect", None, &body).await {
        Answer::Done(_) => app.pages.show("reset.html", context! { token => link.token.as_str() }),
        refusal => explain(&app, &refusal),
    }
}

async fn reset(app: web::Data<App>, form: web::Form<ResetForm>) -> Page {
    let ResetForm { form_id, token, password } = form.into_inner();
    // Everything that can refuse the password comes before the token is used up.
    if let Some(error) = accounts::weakness(&password) {
        return app.pages.refuse("reset.html", context! { token => token.expose(), error });
    }
    let password = accounts::hash(password).await?;
    let body = json!({ "token": token });
    let redeem = app.onceword.post("/v1/password-reset/links/redeem", Some(&form_id), &body).await;
    let Answer::Done(LinkRedeemed { user_id }) = redeem else {
        return explain(&app, &redeem);
    };
    let Some(account) = app.accounts.set_password(user_id.expose(), password) else {
        return link_is_dead(&app);
    };
    app.visits.sign_out_everywhere(&account.id);
    // With a database, queue this in the password's transaction, so that the notice survives an outage.
    let body = json!({ "user_id": account.id, "to": account.email });
    app.onceword.post::<CompletionAccepted>("/v1/password-reset/completions", Some(&form_id), &body).await;
    see_other("/reset/done")
}

fn explain<T>(app: &App, answer: &Answer<T>) -> Page {
    match answer {
        Answer::Refused(problem)
            if matches!(problem.code, ErrorCode::TokenInvalid | ErrorCode::InvalidField) =>
        {
            link_is_dead(app)
        }
        _ => app.pages.unavailable("/forgot"),
    }
}

fn link_is_dead(app: &App) -> Page {
    app.pages.with_status(StatusCode::GONE, "link_dead.html", context! {})
}
