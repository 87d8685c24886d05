//! Every route. `proto-schemas/openapi.json` describes them.

use actix_web::http::header::{ALLOW, HeaderValue};
use actix_web::web::{self, ServiceConfig};
use actix_web::{HttpResponse, Resource};
use onceword_contracts::{ErrorCode, Problem};
use onceword_runtime::get_or_head;

use super::documents;
use crate::failure::Failure;
use crate::{events, feedback, lookup, reset, sending, signup, supabase};

pub fn add(routes: &mut ServiceConfig) {
    macro_rules! post {
        ($path:literal, $handler:path) => {
            resource($path, "POST").post($handler)
        };
    }
    macro_rules! get {
        ($path:literal, $handler:path) => {
            resource($path, "GET, HEAD").route(get_or_head().to($handler))
        };
    }
    routes.service(vec![
        post!("/v1/signup", signup::start),
        post!("/v1/signup/verification/resend", signup::resend),
        post!("/v1/signup/verification/confirm", signup::confirm),
        resource("/v1/signup/verification", "GET, HEAD, DELETE")
            .route(get_or_head().to(signup::status))
            .delete(signup::cancel),
        post!("/v1/signup/proofs/redeem", signup::redeem),
        post!("/v1/password-reset/emails", reset::send),
        post!("/v1/password-reset/links", reset::issue),
        post!("/v1/password-reset/links/inspect", reset::inspect),
        post!("/v1/password-reset/links/redeem", reset::redeem),
        post!("/v1/password-reset/links/revoke", reset::revoke),
        post!("/v1/password-reset/completions", reset::complete),
        post!("/v1/email-change/completions", reset::complete_email_change),
        post!("/v1/messages", sending::send),
        post!("/v1/messages/used", sending::used),
        post!("/v1/messages/search", lookup::search),
        post!("/v1/messages/explain", lookup::explain),
        get!("/v1/events", events::feed),
        get!("/v1/messages/{message_id}", lookup::message),
        post!("/v1/webhooks/{provider}", feedback::receive),
        post!("/v1/hooks/supabase", supabase::receive),
        post!("/v1/hooks/supabase/{app}", supabase::receive),
        get!("/v1/openapi.json", documents::openapi),
        get!("/v1/onceword.js", documents::web_component),
        get!("/v1/languages/{file}", documents::language),
    ]);
    routes.default_service(web::to(async || {
        refuse(ErrorCode::NotFound, "There is no such route. /v1/openapi.json lists them.".into())
    }));
}

fn resource(path: &str, methods: &'static str) -> Resource {
    web::resource(path).default_service(web::to(move || async move {
        let mut response = refuse(ErrorCode::MethodNotAllowed, format!("This route takes {methods}."));
        response.headers_mut().insert(ALLOW, HeaderValue::from_static(methods));
        response
    }))
}

fn refuse(code: ErrorCode, detail: String) -> HttpResponse {
    HttpResponse::from_error(Failure::from(Problem::new(code, detail)))
}
