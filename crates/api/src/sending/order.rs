//! A request for one mail, as every route hands it over.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use onceword_contracts::reset::RequestVariables;
use onceword_contracts::{
    Address, AppName, GivenCode, MailKind, Mailbox, Problem, Secret, Timestamp, Variables,
};
use onceword_domain::RequestContent;
use onceword_domain::quotas::Counter;
use serde::Serialize;
use uuid::Uuid;

use crate::app::App;
use crate::controls::Controls;
use crate::fields;
use crate::http::{Backend, Call};
use crate::quotas::Quotas;
use crate::replay::{APPLICATION, Earlier, IdempotencyKey, Success};

/// The fields that the routes have in common, as the caller wrote them.
pub struct TypedMail {
    pub to: Secret,
    pub locale: Option<String>,
    pub time_zone: Option<String>,
    pub variables: Option<RequestVariables>,
    pub correlation_id: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Lifetime {
    Until(Timestamp),
    /// From the moment at which the mail is first accepted.
    For(Duration),
    Unstated,
}

pub struct Mail {
    pub id: Uuid,
    pub kind: MailKind,
    pub to: Mailbox,
    pub code: Option<GivenCode>,
    pub link: Option<Secret>,
    /// The mail shows it masked, if it shows it at all.
    pub new_email: Option<Address>,
    pub lifetime: Lifetime,
    /// `None` leaves it to the rollout.
    pub template_version: Option<String>,
    pub variables: Variables,
    pub locale: Option<String>,
    pub accepted_languages: Vec<String>,
    pub time_zone: Option<String>,
    pub client_ip: Option<IpAddr>,
    pub correlation_id: Option<String>,
    pub traceparent: Option<String>,
}

impl Mail {
    /// A mail that holds no secret yet.
    pub fn parse(call: &Call, app: &App, kind: MailKind, typed: TypedMail) -> Result<Self, Box<Problem>> {
        Ok(Self {
            correlation_id: fields::correlation_id(typed.correlation_id)?,
            to: fields::mailbox("to", &typed.to, &app.settings.mail)?,
            variables: fields::variables(typed.variables, fields::MAX_VARIABLE_CHARS)?,
            id: Uuid::now_v7(),
            kind,
            code: None,
            link: None,
            new_email: None,
            lifetime: Lifetime::Unstated,
            template_version: None,
            locale: typed.locale,
            accepted_languages: call.locale_wishes(None),
            time_zone: typed.time_zone,
            client_ip: None,
            traceparent: call.traceparent(),
        })
    }

    /// An address that cannot be read is left out, since the old one must be warned all the same.
    pub fn show_new_email(&mut self, app: &App, typed: Option<Secret>) {
        self.new_email = typed.and_then(|typed| fields::address("", &typed, &app.settings.mail).ok());
    }

    /// `route` and `content` are stored formats. A repeat is given the mail's id and `outcome`.
    pub fn key(
        &self,
        app: &App,
        (route, key): (&str, &Secret),
        content: RequestContent,
        outcome: &impl Serialize,
    ) -> IdempotencyKey {
        let content = content.and_if_given("correlation_id", self.correlation_id.as_ref());
        IdempotencyKey::new(&app.index, route, APPLICATION, key, content).expecting(self.id, outcome)
    }
}

/// What a route adds to the mail.
pub enum Source {
    Message,
    Command {
        id: String,
        from: Mailbox,
    },
    /// The mail's link becomes the user's one live link.
    IssuedLink {
        user_id: Secret,
        user_hash: Vec<u8>,
        token: Secret,
    },
    /// It revokes the user's link, so a quota only skips its mail. `route` is for the record of that.
    Completion {
        user_hash: Vec<u8>,
        route: String,
    },
}

pub struct Order {
    pub app: Arc<App>,
    pub controls: Arc<Controls>,
    pub mail: Mail,
    pub key: IdempotencyKey,
    pub source: Source,
    /// What the settings have against it. They may have changed, so this does not refuse a repeat.
    pub objection: Option<Box<Problem>>,
    pub address_quota: Quotas,
    pub network_quota: Quotas,
}

impl Order {
    pub fn new(backend: &Backend, mail: Mail, key: IdempotencyKey, source: Source) -> Self {
        let app = backend.app.clone();
        let counter = Counter::of(mail.kind);
        Self {
            address_quota: Quotas::of_address(&app, counter, &mail.to.address),
            network_quota: Quotas::default().and_network(&app, counter, mail.client_ip),
            controls: backend.controls.clone(),
            objection: None,
            app,
            mail,
            key,
            source,
        }
    }

    pub fn unless<T>(self, allowed: Result<T, Box<Problem>>) -> Self {
        Self { objection: self.objection.or(allowed.err()), ..self }
    }

    /// The user whose link it replaces or revokes.
    pub fn user_hash(&self) -> Option<&[u8]> {
        match &self.source {
            Source::IssuedLink { user_hash, .. } | Source::Completion { user_hash, .. } => Some(user_hash),
            Source::Message | Source::Command { .. } => None,
        }
    }

    /// With the application, within which it is unique.
    pub fn command_id(&self) -> Option<(&AppName, &str)> {
        if let Source::Command { id, .. } = &self.source { Some((&self.app.name, id)) } else { None }
    }
}

pub enum Placed {
    Queued {
        message_id: Uuid,
        expires_at: Timestamp,
    },
    /// Only for a [`Source::Completion`].
    Skipped,
    Repeat(Earlier),
}

impl Placed {
    /// For a route that never skips its mail, and whose answer needs only the mail's id.
    pub fn answer<T: Serialize>(self, body: impl FnOnce(Uuid) -> T) -> Success<T> {
        match self {
            Self::Queued { message_id, .. } => Success::new(body(message_id)),
            Self::Repeat(earlier) => Success::replay(body(earlier.subject_id())),
            Self::Skipped => unreachable!("only a completion's mail is skipped"),
        }
    }
}
