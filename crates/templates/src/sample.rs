//! Synthetic data. It never changes, so that another system can be given the same.

use chrono::{TimeDelta, TimeZone, Utc};
use onceword_contracts::{Brand, Code, MailContent, MailForm, MailKind, MailModel, Mailbox, Secret};

use crate::manifest::Need;
use crate::{Circumstances, Template};

pub const SAMPLE_TOKEN: &str = "sample-token";
const SAMPLE_CODE: u64 = 40_721_593;

pub(crate) const FULL_CIRCUMSTANCES: Circumstances<'_> =
    Circumstances { time_zone: None, site_url: Some("https://app.example.com/"), only_newest_link: true };

impl Template {
    /// The smallest complete model: required variables only, and a brand with just a name.
    pub fn smallest_sample(&self, locale: &str) -> MailModel {
        let mut model = self.without_optional(self.unworded_sample(self.resolve_locale(&[locale])));
        _ = self.localize(&mut model, Circumstances::default());
        model
    }

    /// Every variable and a support link. It has no logo, as no made-up address would load.
    pub fn full_sample(&self, locale: &str) -> MailModel {
        let mut model = self.unworded_sample(self.resolve_locale(&[locale]));
        // A version that fails here fails to render, too.
        _ = self.localize(&mut model, FULL_CIRCUMSTANCES);
        model
    }

    pub(crate) fn without_optional(&self, mut model: MailModel) -> MailModel {
        model.variables.retain(|name, _| self.variables[name] == Need::Required);
        model.brand.support_url = None;
        model
    }

    /// For one of the version's own locales. It needs no locale data, so a sender can make it.
    pub(crate) fn unworded_sample(&self, tag: &str) -> MailModel {
        let mailbox = |text| Mailbox::parse(text).expect("a sample address is valid");
        let requested_at = Utc.with_ymd_and_hms(2030, 1, 15, 9, 0, 0).unwrap();
        let lifetime = match self.kind().form() {
            MailForm::Code => TimeDelta::minutes(10),
            MailForm::Link => TimeDelta::minutes(30),
            MailForm::Notice => TimeDelta::days(1),
        };
        let link = format!("https://app.example.com/reset?token={SAMPLE_TOKEN}");
        let variable = |name: &String| (name.clone(), Secret::new(format!("[{name}]")));
        MailModel {
            template_version: self.version().to_owned(),
            template_digest: self.digest().to_owned(),
            locale: tag.to_owned(),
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
            content: content(self.kind(), SAMPLE_CODE, &link),
            variables: self.variables.keys().map(variable).collect(),
            wording: None,
        }
    }
}

/// It holds whichever of the two secrets the kind has.
pub(crate) fn content(kind: MailKind, code: u64, link: &str) -> MailContent {
    let code = Code::from_number(code, 8);
    let code_label = "KTW".to_owned();
    match kind {
        MailKind::Signup => MailContent::Signup { code, code_label },
        MailKind::ChangeEmail => MailContent::ChangeEmail { code, code_label },
        MailKind::ConfirmEmail => MailContent::ConfirmEmail { code, code_label },
        MailKind::PasswordReset => MailContent::PasswordReset { reset_url: Secret::new(link) },
        MailKind::PasswordChanged => MailContent::PasswordChanged,
        MailKind::EmailChanged => MailContent::EmailChanged { new_email_hint: "n***@example.org".to_owned() },
    }
}
