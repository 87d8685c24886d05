//! The sealed part of a signup, and what the routes derive from a signup's row.

use std::net::IpAddr;

use onceword_contracts::signup::Purpose;
use onceword_contracts::{Address, Code, Problem, Secret, Timestamp, Variables};
use onceword_domain::quotas::Counter;
use onceword_keys::{KeyId, SealedIn, TokenKind};
use onceword_store::Connection;
use onceword_store::messages::NewMessage;
use onceword_store::signups::{Signup, SignupSnapshot};
use onceword_templates::Template;
use serde::{Deserialize, Serialize};

use super::rules::Standing;
use crate::app::App;
use crate::compose::NewMail;
use crate::failure::{Failure, Result};
use crate::http::{SessionHolder, session_invalid};
use crate::quotas::Quotas;

/// Its JSON is a stored format: add only optional fields.
#[derive(Serialize, Deserialize)]
pub struct Details {
    pub address: Address,
    pub reference: Option<Secret>,
    /// A resend counts against the same quotas as its start.
    pub client_ip: Option<IpAddr>,
    #[serde(default, skip_serializing_if = "Purpose::is_signup")]
    pub purpose: Purpose,
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    pub variables: Variables,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
    /// The address was one of `testing.recipients` at the start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_test: bool,
}

impl Details {
    pub fn open(app: &App, signup: &Signup) -> Result<Self> {
        Ok(app.payload_ring.open(SealedIn::Signup(signup.id), &signup.sealed)?)
    }

    pub fn quotas(&self, app: &App, is_anonymous: bool) -> Quotas {
        // A stranger can start a signup for any address, and must not use up what a signed-in user needs.
        let by_address = match self.purpose {
            Purpose::Signup if is_anonymous => Counter::AnonymousSignup,
            Purpose::Signup => Counter::BackendSignup,
            Purpose::ChangeEmail => Counter::ChangeEmail,
            Purpose::ConfirmEmail => Counter::ConfirmEmail,
        };
        let quotas =
            Quotas::of_address(app, by_address, &self.address).and_network(app, Counter::Ip, self.client_ip);
        quotas.and_application(app, is_anonymous.then_some(Counter::AllAnonymous))
    }

    /// The seconds until a resend would be allowed.
    pub fn resend_seconds(&self, app: &App, conn: &mut Connection, standing: &Standing<'_>) -> Result<u32> {
        Ok(standing.resend_seconds(self.quotas(app, standing.signup.anonymous).peek(conn, standing.now)?))
    }

    /// The mail of the signup's live code.
    pub fn message(
        &self,
        app: &App,
        signup: &Signup,
        code: Code,
        template: &Template,
        traceparent: Option<String>,
    ) -> Result<NewMessage, Box<Problem>> {
        let issued = &signup.code;
        let mut variables = self.variables.clone();
        // A rollout since the start must not make a resend fail.
        variables.retain(|name, _| issued.generation == 1 || template.takes_variable(name));
        let message = app.compose(NewMail {
            message_id: issued.message_id.unwrap_or_default(),
            template,
            locale: app.locale(template, std::slice::from_ref(&signup.locale)),
            time_zone: self.time_zone.as_deref(),
            from: &app.sender,
            to: &self.address.clone().into(),
            content: self.purpose.mail(code, issued.code_label.clone()),
            variables,
            only_newest_link: false,
            distrusts_variables: false,
            now: issued.code_issued_at,
            expires_at: issued.code_expires_at,
            correlation_id: self.correlation_id.clone(),
            traceparent,
        })?;
        Ok(NewMessage {
            signup_id: Some(signup.id),
            code_label: Some(issued.code_label.clone()),
            is_resend: issued.generation > 1,
            ..message
        })
    }
}

impl App {
    pub fn standing<'a>(&'a self, signup: &'a Signup, now: Timestamp) -> Standing<'a> {
        Standing { signup, settings: &self.settings.signup, now }
    }

    pub fn live_session(&self, snapshot: Option<SignupSnapshot>) -> Result<SignupSnapshot, Box<Problem>> {
        snapshot
            .filter(|snapshot| self.standing(&snapshot.signup, snapshot.now).session_is_live())
            .ok_or_else(session_invalid)
    }

    pub fn token(&self, kind: TokenKind, signup: &Signup) -> Result<Secret> {
        let derive = |key_id| self.code_ring.signup_token(kind, key_id, signup.id);
        let token = KeyId::of(&signup.token_key_id).and_then(derive).ok_or(Failure::KeyMissing)?;
        Ok(match kind {
            TokenKind::Session => SessionHolder::token_naming(&self.name, token),
            TokenKind::Proof => token,
        })
    }

    /// Which of this signup's codes is `code`. All are compared, so the time that it takes reveals nothing.
    pub fn generation_of(&self, signup: &Signup, code: &Code) -> Result<Option<i32>> {
        let matches =
            |digest: &[u8], generation| self.code_ring.code_matches(digest, signup.id, generation, code);
        let replaced = (1..).zip(&signup.history.replaced_digests);
        let older = replaced.filter(|(generation, digest)| matches(digest, *generation) == Some(true)).last();
        let live = &signup.code;
        let is_live = match &live.code_digest {
            Some(digest) => matches(digest, live.generation).ok_or(Failure::KeyMissing)?,
            None => false,
        };
        Ok(is_live.then_some(live.generation).or(older.map(|(generation, _)| generation)))
    }
}
