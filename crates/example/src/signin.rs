//! Signing in and out, in which Onceword has no part.

use actix_web::{HttpRequest, web};
use minijinja::context;
use onceword_contracts::{Address, Secret};
use serde::Deserialize;

use crate::pages::{Page, see_other};
use crate::visits::Visit;
use crate::{App, accounts};

pub fn routes(routes: &mut web::ServiceConfig) {
    routes
        .route("/", web::get().to(home))
        .service(web::resource("/signin").get(signin_page).post(sign_in))
        .route("/signout", web::post().to(sign_out));
}

#[derive(Deserialize)]
struct SigninForm {
    email: Secret,
    password: Secret,
}

async fn home(app: web::Data<App>, request: HttpRequest) -> Page {
    if let Some(Visit::SignedIn { account_id }) = app.visits.of(&request)
        && let Some(account) = app.accounts.find(&account_id)
    {
        return app.pages.show("account.html", context! { email => account.email.expose() });
    }
    see_other("/signup")
}

async fn signin_page(app: web::Data<App>) -> Page {
    app.pages.show("signin.html", context! {})
}

async fn sign_in(app: web::Data<App>, request: HttpRequest, form: web::Form<SigninForm>) -> Page {
    let SigninForm { email, password } = form.into_inner();
    let address = Address::parse(email.expose()).ok();
    let account = address.and_then(|address| app.accounts.find(address.canonical().expose()));
    match accounts::verify(account, password).await? {
        Some(account) => Ok(app.visits.advance(&request, Visit::SignedIn { account_id: account.id }, "/")),
        None => {
            let error = "That address and password don’t match. Try again, or reset your password.";
            app.pages.refuse("signin.html", context! { email => email.expose(), error })
        }
    }
}

async fn sign_out(app: web::Data<App>, request: HttpRequest) -> Page {
    app.visits.end(&request);
    see_other("/signin")
}
