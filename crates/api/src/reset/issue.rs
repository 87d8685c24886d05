//! `POST /v1/password-reset/links`: makes a user's one live link, and mails it.

use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use onceword_contracts::reset::{LinkIssued, LinkRequest};
use onceword_contracts::signup::Queued;
use onceword_contracts::{
    ErrorCode, MailContent, MailKind, Mailbox, Problem, Reason, Scope, Secret, Variables,
};
use onceword_domain::RequestContent;
use onceword_keys::{SealedIn, random};
use onceword_store::Connection;
use onceword_store::reset_links::{self, ResetLink};
use uuid::Uuid;

use super::limits;
use super::policy::{self, Link};
use crate::app::App;
use crate::audit::{self, Asked};
use crate::compose::NewMail;
use crate::controls::Controls;
use crate::failure::Result;
use crate::fields;
use crate::http::{Backend, Call};
use crate::replay::{APPLICATION, IdempotencyKey, KeyUse, Success};

const KIND: MailKind = MailKind::PASSWORD_RESET;

struct Issue {
    message_id: Uuid,
    key: IdempotencyKey,
    user_id: Secret,
    to: Mailbox,
    page: Option<Link>,
    is_test: bool,
    locale_wishes: Vec<String>,
    time_zone: Option<String>,
    variables: Variables,
    controls: Arc<Controls>,
    correlation_id: Option<String>,
    traceparent: Option<String>,
}

pub async fn issue(call: Call) -> Result<HttpResponse> {
    let backend = call.backend().await?;
    let answer = async {
        backend.require(Scope::Reset)?;
        let issue = validate(&call, &backend)?;
        let _turn = backend
            .app
            .contention
            .turn("issue reset link", backend.app.index.mailbox(&issue.to.address))
            .await?;
        let answer =
            backend.app.transaction("issue reset link", move |app, conn| issue.run(app, conn)).await?;
        if !answer.is_replay {
            backend.app.queued(KIND);
        }
        Ok(answer.respond(StatusCode::ACCEPTED))
    };
    audit::record(&call, &backend, Asked::Mail(KIND), answer.await).await
}

fn validate(call: &Call, backend: &Backend) -> Result<Issue, Box<Problem>> {
    let LinkRequest { user_id, to, locale, time_zone, variables, link_url, correlation_id } = call.json()?;
    let app = &backend.app;
    let key = call.key()?;
    let settings = &app.settings.reset;
    fields::user_id(&user_id)?;
    let correlation_id = fields::correlation_id(correlation_id)?;
    let to = fields::mailbox("to", &to, &app.settings.mail)?;
    let variables = fields::variables(variables, fields::MAX_VARIABLE_CHARS)?;
    let page = link_url.as_ref().map(Secret::expose).or(settings.link_url.as_deref());
    let page = page.map(|page| Link::parse("link_url", page)).transpose()?;

    let content = RequestContent::of(&(&user_id, policy::canonical(&to), &locale, &variables, &link_url))
        .and_if_given("correlation_id", correlation_id.as_ref());
    let key = IdempotencyKey::new(&app.index, "issue link", APPLICATION, &key, content);
    let message_id = Uuid::now_v7();
    Ok(Issue {
        key: key.expecting(message_id, &settings.link_ttl.as_secs_f64()),
        locale_wishes: call.locale_wishes(locale),
        traceparent: call.traceparent(),
        correlation_id,
        is_test: app.settings.is_test_recipient(&to.address),
        time_zone,
        message_id,
        user_id,
        to,
        page,
        variables,
        controls: backend.controls.clone(),
    })
}

impl Issue {
    fn run(&self, app: &App, conn: &mut Connection) -> Result<Success<LinkIssued>> {
        let issued = |message_id, expires_at| LinkIssued {
            status: Queued::Queued,
            message_id,
            expires_at,
            test_link: None,
        };
        let now = match self.key.claim(conn)? {
            KeyUse::Repeat(earlier) => {
                let expires_at = earlier.at() + Duration::from_secs_f64(earlier.outcome()?);
                return Ok(Success::replay(issued(earlier.subject_id(), expires_at)));
            }
            KeyUse::First { now } => now,
        };
        let page = self.page.as_ref().ok_or_else(|| {
            let detail = format!(
                "`link_url` is required, because the setting {} is not set.",
                app.settings.path("reset.link_url")
            );
            Problem::new(ErrorCode::MissingField, detail).field("link_url")
        })?;
        let token = random::reset_token();
        let expires_at = now + app.settings.reset.link_ttl;
        let reset_url = page.with_token(&app.settings.identity, &token)?;
        let test_link = self.is_test.then(|| reset_url.clone());
        let template = app.chosen_template(conn, &self.controls, KIND, &self.to.address)?;
        let message = app.compose(NewMail {
            message_id: self.message_id,
            template: &template,
            locale: app.locale(&template, &self.locale_wishes),
            time_zone: self.time_zone.as_deref(),
            from: &app.sender,
            to: &self.to,
            content: MailContent::PasswordReset { reset_url },
            variables: self.variables.clone(),
            only_newest_link: true,
            now,
            expires_at,
            correlation_id: self.correlation_id.clone(),
            traceparent: self.traceparent.clone(),
        })?;

        let user_hash = app.index.user(&self.user_id);
        let replaced = reset_links::remove(conn, &user_hash)?;
        // A link to an earlier address is of no use now. A new `+tag` is no new address, or each would get a mail.
        let is_to_this_mailbox =
            |link: &ResetLink| link.recipient_hash == message.recipient_hash || self.to.address.has_tag();
        let live = replaced.as_ref().filter(|link| link.is_live(now) && is_to_this_mailbox(link));
        // A refusal rolls back, which restores the live link.
        limits::admit_reset(app, conn, (&self.to.address, &message), |_| {
            Ok(live.map(|link| link.expires_at))
        })?;
        if let Some(link) = replaced {
            app.withdraw(conn, link.message_id, Reason::Replaced)?;
        }
        let link = ResetLink {
            token_digest: app.code_ring.reset_token_digests(&token).swap_remove(0),
            sealed_user_id: app
                .payload_ring
                .seal(SealedIn::ResetLink { user_hash: &user_hash }, &self.user_id),
            recipient_hash: message.recipient_hash.clone(),
            message_id: message.id,
            redeemed: false,
            is_test: self.is_test,
            expires_at,
            user_hash,
        };
        reset_links::insert(conn, &link)?;
        app.enqueue(conn, &message, &self.to.address)?;
        Ok(Success::new(LinkIssued { test_link, ..issued(message.id, expires_at) }))
    }
}
