//! Logging in with a password or an OAuth token.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use onceword_contracts::{Reason, Secret};
use onceword_settings::SmtpSettings;
use tokio::time::{Instant, timeout_at};

use super::failure::{Failure, SmtpStage};
use super::link::{Link, Offers};
use super::oauth::Tokens;
use crate::setup::{Setup, SetupError};

/// The server asks for the next part of the credentials.
const PROMPT: u16 = 334;

pub struct Login {
    username: Secret,
    proof: Proof,
}

enum Proof {
    Password(Secret),
    Token(Box<Tokens>),
}

impl Login {
    pub fn new(setup: &Setup, smtp: &SmtpSettings) -> Result<Option<Self>, SetupError> {
        let username = setup.optional_secret("username", &smtp.username)?;
        let proof = match (setup.optional_secret("password", &smtp.password)?, &smtp.oauth) {
            (Some(_), Some(_)) => {
                return Err(setup.invalid("password", "cannot be used together with oauth"));
            }
            (Some(password), None) => Proof::Password(password),
            (None, Some(oauth)) => Proof::Token(Box::new(Tokens::new(setup, oauth)?)),
            (None, None) if username.is_none() => return Ok(None),
            (None, None) => return Err(setup.invalid("password", "is required with a username")),
        };
        let username =
            username.ok_or_else(|| setup.invalid("username", "is required with a password or oauth"))?;
        Ok(Some(Self { username, proof }))
    }

    pub fn uses_oauth(&self) -> bool {
        matches!(self.proof, Proof::Token(_))
    }

    /// The best of ours that the server offers.
    pub fn mechanism(&self, offers: &Offers) -> Option<&'static str> {
        let ours: &[_] = if self.uses_oauth() { &["XOAUTH2"] } else { &["PLAIN", "LOGIN"] };
        ours.iter().copied().find(|mechanism| offers.has_login(mechanism))
    }

    /// The password, or a token that is valid now.
    pub async fn secret(&self, by: Instant) -> Result<Secret, Failure> {
        match &self.proof {
            Proof::Password(password) => Ok(password.clone()),
            Proof::Token(tokens) => {
                timeout_at(by, tokens.current()).await.or(Err(Failure::NoTokenServer(Reason::Timeout)))?
            }
        }
    }

    pub async fn log_in(&self, link: &mut Link, secret: &Secret, by: Instant) -> Result<(), Failure> {
        let username = self.username.expose();
        let secret = secret.expose();
        let encode = |text: &str| BASE64_STANDARD.encode(text);
        // Servers word their prompts as they like, so each is answered by its place in the order.
        let lines = match self.mechanism(&link.offers).ok_or(Failure::NoLogin)? {
            "LOGIN" => vec!["AUTH LOGIN".into(), encode(username), encode(secret)],
            "PLAIN" => {
                let credentials = encode(&format!("\0{username}\0{secret}"));
                vec![format!("AUTH PLAIN {credentials}"), credentials]
            }
            _ => vec![format!(
                "AUTH XOAUTH2 {}",
                encode(&format!("user={username}\x01auth=Bearer {secret}\x01\x01"))
            )],
        };
        let answered = async {
            for line in lines {
                if link.ask(&line, SmtpStage::Login, by).await?.status != PROMPT {
                    return Ok(());
                }
            }
            Err(Failure::LoginUnfinished)
        };
        answered.await.inspect_err(|_| {
            if let Proof::Token(tokens) = &self.proof {
                tokens.forget();
            }
        })
    }
}
