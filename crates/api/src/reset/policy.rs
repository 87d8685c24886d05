//! Who may be named as sender, and where a link may lead.

use onceword_contracts::{ErrorCode, Mailbox, Problem, Secret};
use onceword_settings::{IdentitySettings, LinkError, link_with_token, parse_link};
use url::Url;

/// A link that is well-formed, and may still be one that is not allowed.
pub struct Link {
    field: &'static str,
    pub text: Secret,
}

impl Link {
    pub fn parse(field: &'static str, typed: &str) -> Result<Self, Box<Problem>> {
        match parse_link(typed.trim()) {
            Err(cause @ LinkError::Malformed) => Err(Problem::invalid_field(field, cause)),
            _ => Ok(Self { field, text: Secret::new(typed.trim()) }),
        }
    }

    pub fn authorize(&self, identity: &IdentitySettings) -> Result<Url, Box<Problem>> {
        let refuse = |rule: &dyn std::fmt::Display| {
            Problem::new(ErrorCode::LinkOriginNotAllowed, format!("`{}` {rule}.", self.field))
                .field(self.field)
        };
        let url = parse_link(self.text.expose()).map_err(|cause| refuse(&cause))?;
        if !identity.allows_link(&url) {
            return Err(refuse(&"must be at an origin that the setting identity.link_origins lists"));
        }
        Ok(url)
    }

    /// Authorizes this as a reset page, and makes the link to it.
    pub fn with_token(&self, identity: &IdentitySettings, token: &Secret) -> Result<Secret, Box<Problem>> {
        let link = link_with_token(&self.authorize(identity)?, token.expose());
        link.map(Secret::new).map_err(|cause| Problem::invalid_field(self.field, cause))
    }
}

pub fn authorize_sender(identity: &IdentitySettings, from: &Mailbox) -> Result<(), Box<Problem>> {
    if identity.allows_sender(from) {
        return Ok(());
    }
    let detail = "`from` must be at a domain that the setting identity.sender_domains lists.";
    Err(Problem::new(ErrorCode::SenderDomainNotAllowed, detail).field("from"))
}

/// A recipient as idempotency compares it.
pub fn canonical(mailbox: &Mailbox) -> (Option<&Secret>, Secret) {
    (mailbox.name.as_ref(), mailbox.address.canonical())
}
