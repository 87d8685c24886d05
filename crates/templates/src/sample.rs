//! Synthetic data. It never changes, so that another system can be given the same.

use chrono::{TimeDelta, TimeZone, Utc};
use onceword_contracts::{Brand, Code, MailContent, MailKind, MailModel, Mailbox, Secret};

use crate::Template;
use crate::manifest::Need;

pub const SAMPLE_TOKEN: &str = "sample-token";

impl Template {
    /// The smallest complete model: required variables only, and a brand with just a name.
    pub fn smallest_sample(&self, locale: &str) -> MailModel {
        let mut model = self.full_sample(locale);
        model.variables.retain(|name, _| self.variables[name] == Need::Required);
        model.brand.support_url = None;
        model
    }

    /// Every variable and a support link. It has no logo, as no made-up address would load.
    pub fn full_sample(&self, locale: &str) -> MailModel {
        let mailbox = |text| Mailbox::parse(text).expect("a sample address is valid");
        let requested_at = Utc.with_ymd_and_hms(2030, 1, 15, 9, 0, 0).unwrap();
        let (content, lifetime) = match self.kind() {
            MailKind::Signup => {
                let code = Code::from_number(40_721_593, 8);
                (MailContent::Signup { code, code_label: "KTW".to_owned() }, TimeDelta::minutes(10))
            }
            MailKind::PasswordReset => {
                let reset_url = Secret::new(format!("https://app.example.com/reset?token={SAMPLE_TOKEN}"));
                (MailContent::PasswordReset { reset_url }, TimeDelta::minutes(30))
            }
            MailKind::PasswordChanged => (MailContent::PasswordChanged, TimeDelta::days(1)),
        };
        let variable = |name: &String| (name.clone(), Secret::new(format!("[{name}]")));
        MailModel {
            template_version: self.version().to_owned(),
            template_digest: self.digest().to_owned(),
            locale: self.resolve_locale(&[locale]).to_owned(),
            from: mailbox("no-reply@example.com"),
            to: mailbox("recipient@example.com"),
            reply_to: None,
            brand: Brand {
                name: "Example".to_owned(),
                logo_url: None,
                support_url: Some("https://example.com/help".to_owned()),
            },
            requested_at,
            expires_at: requested_at + lifetime,
            content,
            variables: self.variables.keys().map(variable).collect(),
        }
    }
}
