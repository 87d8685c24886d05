//! Where a link in a mail may lead.

use onceword_contracts::{ErrorCode, Problem, Secret};
use onceword_settings::{AppSettings, LinkError, Origin, link_with_token, parse_link};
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

    pub fn authorize(&self, app: &AppSettings) -> Result<Url, Box<Problem>> {
        let refuse = |rule: &dyn std::fmt::Display| {
            Problem::new(ErrorCode::LinkOriginNotAllowed, format!("`{}` {rule}.", self.field))
                .field(self.field)
        };
        let url = parse_link(self.text.expose()).map_err(|cause| refuse(&cause))?;
        if !app.identity.allows_link(&url) {
            let origin = url.origin().ascii_serialization();
            let origins =
                Vec::from_iter(app.identity.link_origins.iter().map(Origin::as_str).chain([&*origin]));
            let setting = app.path("identity.link_origins");
            let table = setting.trim_end_matches(".link_origins");
            return Err(refuse(&format_args!(
                "must be at an origin that the setting {setting} lists. If this one is yours, write \
                 `link_origins = {origins:?}` under [{table}], and reload"
            )));
        }
        Ok(url)
    }

    /// Authorizes this as a reset page, and makes the link to it.
    pub fn with_token(&self, app: &AppSettings, token: &Secret) -> Result<Secret, Box<Problem>> {
        let link = link_with_token(&self.authorize(app)?, token.expose());
        link.map(Secret::new).map_err(|cause| Problem::invalid_field(self.field, cause))
    }
}
