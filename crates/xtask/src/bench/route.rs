//! The routes that send a mail, and the body that the load posts to each.

use anyhow::{Context, Result};
use chrono::{SecondsFormat, TimeDelta, Utc};
use onceword_templates::{Template, all_built_in};

use super::provider::address;

/// From four continents. Their count shares no factor with that of the languages, so every pair comes up.
const TIME_ZONES: [&str; 7] = [
    "Europe/Berlin",
    "America/New_York",
    "America/Sao_Paulo",
    "Asia/Kathmandu",
    "Asia/Tokyo",
    "Africa/Nairobi",
    "UTC",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Signup,
    ResetLink,
    ResetCommand,
    /// A sign-in link.
    Message,
    /// Of better-auth.
    EmailOtp,
}

/// The newest built-in version of the templates.
pub struct Templates {
    version: String,
    /// Requests ask for each in turn.
    locales: Vec<String>,
}

impl Templates {
    pub fn newest() -> Result<Self> {
        let newest = Template::compile(&all_built_in().pop().context("no template is built in")?)?;
        Ok(Self { version: newest.version().into(), locales: newest.locales().map(str::to_owned).collect() })
    }
}

impl Route {
    pub fn method_and_path(self) -> &'static str {
        match self {
            Self::Signup => "POST /v1/signup",
            Self::ResetLink => "POST /v1/password-reset/links",
            Self::ResetCommand => "POST /v1/password-reset/emails",
            Self::Message => "POST /v1/messages",
            Self::EmailOtp => "POST /api/auth/email-otp/send-verification-otp",
        }
    }

    /// The status of an answer that promises a mail.
    pub fn accepting_status(self) -> u16 {
        if self == Self::EmailOtp { 200 } else { 202 }
    }

    /// A command has its key in the body, and better-auth knows of none.
    pub fn takes_idempotency_header(self) -> bool {
        !matches!(self, Self::ResetCommand | Self::EmailOtp)
    }

    /// Asks for a mail to the address with this number.
    pub fn body(self, number: u64, templates: &Templates) -> String {
        let Templates { version, locales } = templates;
        let to = address(number);
        let locale = &locales[number as usize % locales.len()];
        let zone = TIME_ZONES[number as usize % TIME_ZONES.len()];
        let reader = format_args!(r#""{to}","locale":"{locale}","time_zone":"{zone}""#);
        let link = format_args!("https://app.example.com/link?token={number:032}");
        match self {
            Self::Signup => format!(r#"{{"email":{reader}}}"#),
            Self::ResetLink => format!(
                r#"{{"user_id":"user-{number}","link_url":"https://app.example.com/reset","to":{reader}}}"#
            ),
            Self::ResetCommand => {
                let expiry = (Utc::now() + TimeDelta::minutes(30)).to_rfc3339_opts(SecondsFormat::Secs, true);
                let ids = format_args!(r#""command_id":"reset-{number}","idempotency_key":"{number:032}""#);
                let mail = format_args!(r#""template_version":"{version}","from":"security@example.com""#);
                format!(r#"{{{ids},{mail},"reset_url":"{link}","expires_at":"{expiry}","to":{reader}}}"#)
            }
            Self::Message => {
                format!(r#"{{"kind":"sign_in","link":"{link}","expires_in":600,"to":{reader}}}"#)
            }
            // The only type that is mailed to an address with no account.
            Self::EmailOtp => format!(r#"{{"email":"{to}","type":"sign-in"}}"#),
        }
    }
}
