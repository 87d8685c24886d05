//! `POST /v1/signup`: checks the request, and hands it to a batch.

use std::sync::Arc;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use onceword_contracts::signup::{ExistingCode, StartRequest};
use onceword_contracts::{Code, ErrorCode, Problem, Scope, Secret, Timestamp};
use onceword_domain::RequestContent;
use onceword_keys::random;
use onceword_templates::is_time_zone;
use uuid::Uuid;

use super::Signups;
use super::batch::{FirstCode, Start};
use super::details::Details;
use super::guards;
use crate::app::App;
use crate::audit::{self, Asked};
use crate::controls::Controls;
use crate::failure::Result;
use crate::fields;
use crate::http::{Call, Client};
use crate::replay::{APPLICATION, IdempotencyKey};

/// The key of an anonymous start recovers its session, so it must not be guessable.
const MIN_ANONYMOUS_KEY_CHARS: usize = 16;

pub async fn start(call: Call, signups: Data<Signups>) -> Result<HttpResponse> {
    let request = call.json::<StartRequest>();
    // Anonymous refusals are not audited: a stranger could fill the table.
    if call.is_anonymous() {
        let app = match &request {
            Ok(request) => call.anonymous_app(request.app.as_deref()).await?,
            Err(_) => call.anonymous_app(call.lenient_json()["app"].as_str()).await?,
        };
        let controls = call.controls(&app).await?;
        let mut request = request?;
        let token = request.challenge_token.take();
        let mut start = parse(&call, app, controls, request)?;
        guards::pass_challenge(&mut start, token.as_ref()).await?;
        return run(&signups, start).await;
    }
    let backend = call.backend().await?;
    let purpose = request.as_ref().ok().and_then(|request| request.purpose).unwrap_or_default();
    let answer = async {
        backend.require(Scope::Signup)?;
        run(&signups, parse(&call, backend.app.clone(), backend.controls.clone(), request?)?).await
    };
    audit::record(&call, &backend, Asked::Mail(purpose.mail_kind()), answer.await).await
}

async fn run(signups: &Signups, start: Start) -> Result<HttpResponse> {
    let start = Arc::new(start);
    let answer = signups.starts.run(&start).await?;
    if !answer.is_replay {
        start.app.metrics.signup_started();
        if !start.first_code.is_handed_over() {
            start.app.metrics.queued(start.details.purpose.mail_kind());
        }
    }
    Ok(answer.respond(StatusCode::ACCEPTED))
}

fn parse(
    call: &Call,
    app: Arc<App>,
    controls: Arc<Controls>,
    request: StartRequest,
) -> Result<Start, Box<Problem>> {
    let is_anonymous = call.is_anonymous();
    let key = call.key()?;
    if is_anonymous {
        check_anonymous(&request, &key)?;
    } else if request.app.as_ref().is_some_and(|typed| typed.parse().ok().as_ref() != Some(&app.name)) {
        return Err(Problem::invalid_field("app", "must be left out with an API key, or be the key's own"));
    }
    let address = fields::address("email", &request.email, &app.settings.mail)?;
    request.reference.as_ref().map(fields::reference).transpose()?;
    let purpose = request.purpose.unwrap_or_default();
    if !purpose.is_signup()
        && request.reference.as_ref().is_none_or(|reference| reference.expose().trim().is_empty())
    {
        let detail =
            format!("The purpose {purpose} needs the user's id as `reference`, which redeem must repeat.");
        return Err(Problem::new(ErrorCode::MissingField, detail).field("reference"));
    }
    let variables = fields::variables(request.variables, fields::MAX_SIGNUP_VARIABLE_CHARS)?;
    let correlation_id = fields::correlation_id(request.correlation_id)?;
    let given_ip = request.client_ip.as_ref().map(fields::client_ip).transpose()?;
    let existing = request.existing_code.as_ref().map(existing_code).transpose()?;

    let canonical = address.canonical();
    let scope = if is_anonymous { canonical.expose().as_bytes() } else { APPLICATION };
    // Without the time zone and the token: a page repeats a start with a fresh token, and perhaps from another zone.
    let content = RequestContent::of(&(&canonical, &request.locale, &request.reference, given_ip, &existing))
        .and_if_given("purpose", (!purpose.is_signup()).then_some(&purpose))
        .and_if_given("variables", (!variables.is_empty()).then_some(&variables))
        .and_if_given("correlation_id", correlation_id.as_ref());
    let key = IdempotencyKey::new(&app.index, "start signup", scope, &key, content);

    let settings = &app.settings.signup;
    let (code, first_code) = match existing {
        Some((code, expires_at)) => (code.clone(), FirstCode::handed_over(&code, expires_at)),
        None => {
            let code = app.test_code_for(&address).unwrap_or_else(|| random::code(settings.code_length));
            (code.clone(), FirstCode::new(settings, &code))
        }
    };
    let client = if is_anonymous { call.client() } else { Client { ip: given_ip, proxy_fault: None } };
    let details = Details {
        is_test: app.settings.is_test_recipient(&address),
        reference: request.reference,
        time_zone: request.time_zone.filter(|zone| is_time_zone(zone)),
        address,
        client_ip: client.ip,
        purpose,
        variables,
        correlation_id,
    };
    let id = Uuid::now_v7();
    Ok(Start {
        id,
        key: key.expecting(id, &first_code),
        quotas: if first_code.is_handed_over() {
            Default::default()
        } else {
            details.quotas(&app, is_anonymous).and_application(&app, client.proxy_fault)
        },
        locale_wishes: call.locale_wishes(request.locale),
        traceparent: call.traceparent(),
        lacks_challenge: false,
        is_anonymous,
        details,
        code,
        first_code,
        controls,
        app,
    })
}

fn check_anonymous(request: &StartRequest, key: &Secret) -> Result<(), Box<Problem>> {
    let for_backends = [
        ("purpose", request.purpose.is_some_and(|purpose| !purpose.is_signup())),
        ("variables", request.variables.is_some()),
        ("reference", request.reference.as_ref().is_some_and(|given| !given.expose().is_empty())),
        ("client_ip", request.client_ip.is_some()),
        ("existing_code", request.existing_code.is_some()),
    ];
    if let Some((field, _)) = for_backends.into_iter().find(|(_, is_given)| *is_given) {
        return Err(Problem::invalid_field(field, "needs an API key"));
    }
    if key.expose().len() < MIN_ANONYMOUS_KEY_CHARS {
        let rule = format!(
            "must be random and at least {MIN_ANONYMOUS_KEY_CHARS} characters: it recovers the session"
        );
        return Err(Problem::invalid_field("Idempotency-Key", rule));
    }
    Ok(())
}

fn existing_code(existing: &ExistingCode) -> Result<(Code, Timestamp), Box<Problem>> {
    let code = Code::parse(existing.code.expose()).filter(|code| (6..=12).contains(&code.length()));
    let code = code.ok_or_else(|| Problem::invalid_field("existing_code.code", "must be 6 to 12 digits"))?;
    Ok((code, fields::instant("existing_code.expires_at", &existing.expires_at)?))
}
