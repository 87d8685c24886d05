//! A forgotten password, with Onceword owning the link.

use actix_web::error::ErrorInternalServerError;
use actix_web::http::StatusCode;
use actix_web::rt::spawn;
use actix_web::{HttpRequest, web};
use argon2::PasswordHash;
use minijinja::context;
use onceword_contracts::reset::{LinkInspected, LinkRedeemed};
use onceword_contracts::{ErrorCode, Secret};
use serde::Deserialize;
use serde_json::json;

use crate::onceword::{Answer, Call, key_of_form};
use crate::pages::{Page, see_other};
use crate::signup::AddressForm;
use crate::{App, accounts, random_token};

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
    /// Random for each showing of the form, so that only this form can repeat its redeem.
    form_id: String,
    token: Secret,
    /// For password managers, and only ever shown. The token decides whose password changes.
    #[serde(default)]
    username: String,
    password: Secret,
}

/// Answers alike for every address. The look-up and the call run apart from the answer, so neither
/// its timing nor a refusal such as `RESET_LIMITED` can tell who has an account.
async fn send_link(app: web::Data<App>, request: HttpRequest, form: web::Form<AddressForm>) -> Page {
    let Some(address) = accounts::canonical(&form.email) else {
        let error = "That isn’t an email address. Check it for typos.";
        return app.pages.refuse("forgot.html", context! { email => form.email.expose(), error });
    };
    spawn(async move {
        let Some(account) = app.accounts.find(&address) else { return };
        let body =
            json!({ "user_id": address, "to": account.email, "link_url": app.url.join("/reset").ok() });
        let call = Call::new("/v1/password-reset/links", body).key(&key_of_form(&form.form_id, &address));
        app.onceword.deliver(call.for_reader_of(&request)).await;
    });
    see_other("/forgot/sent")
}

/// Only inspects the token: mail scanners open links before people do.
async fn reset_page(app: web::Data<App>, request: HttpRequest, link: web::Query<Link>) -> Page {
    let token = link.token.as_str();
    let call = Call::new("/v1/password-reset/links/inspect", json!({ "token": token }));
    match app.onceword.ask(call).await {
        Answer::Done(LinkInspected { user_id, .. }) => match app.accounts.find(user_id.expose()) {
            Some(account) => {
                app.pages.show("reset.html", context! { token, email => account.email.expose() })
            }
            None => link_is_dead(&app, &request),
        },
        Answer::Refused(problem) if problem.code == ErrorCode::TokenInvalid => link_is_dead(&app, &request),
        Answer::Refused(_) | Answer::Unavailable => app.pages.try_again(&request, context! { token }),
    }
}

async fn reset(app: web::Data<App>, request: HttpRequest, form: web::Form<ResetForm>) -> Page {
    let ResetForm { form_id, token, username, password } = form.into_inner();
    let same_form = context! { form_id => form_id.as_str(), token => token.expose(), email => username };
    // Everything that can refuse the password comes before the token is used up.
    if let Some(error) = accounts::weakness(&password) {
        return app.pages.refuse("reset.html", context! { error, ..same_form });
    }
    let key = key_of_form(&form_id, token.expose());
    let hash = accounts::hash(password.clone()).await?;
    // A handler stops when the browser's connection breaks. A task of its own goes on to store the password.
    let change = spawn(change_password(app.clone(), request.clone(), key.clone(), token, hash));
    let redeem = change.await.map_err(ErrorInternalServerError)?;

    // The account says whether it worked, because the first half of a double tap may have used the link up.
    if accounts::verify(app.accounts.find_by_reset(&key), password).await?.is_some() {
        see_other("/reset/done")
    } else if matches!(redeem, Answer::Done(_)) || redeem.is_refused_with(ErrorCode::TokenInvalid) {
        link_is_dead(&app, &request)
    } else {
        let values = context! { is_unavailable => true, ..same_form };
        app.pages.with_status(StatusCode::SERVICE_UNAVAILABLE, "reset.html", values)
    }
}

/// Redeems the token, stores the password, and has the notice mailed: each once for one `key`.
async fn change_password(
    app: web::Data<App>,
    request: HttpRequest,
    key: String,
    token: Secret,
    password: PasswordHash,
) -> Answer<LinkRedeemed> {
    let call = Call::new("/v1/password-reset/links/redeem", json!({ "token": token })).key(&key);
    let redeem = app.onceword.ask(call).await;
    if let Answer::Done(LinkRedeemed { user_id, .. }) = &redeem
        && let Some(account) = app.accounts.reset_password(user_id.expose(), password, &key)
    {
        // With a database, queue this in the transaction that stores the password.
        let body = json!({ "user_id": account.canonical_email, "to": account.email });
        let call = Call::new("/v1/password-reset/completions", body).key(&random_token());
        spawn(async move { app.onceword.deliver(call.for_reader_of(&request)).await });
    }
    redeem
}

fn link_is_dead(app: &App, request: &HttpRequest) -> Page {
    let has_typed_password = !request.method().is_safe();
    app.pages.with_status(StatusCode::GONE, "link_dead.html", context! { has_typed_password })
}
