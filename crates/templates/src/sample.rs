//! Synthetic data. It never changes, so that another system can be given the same.

use chrono::{TimeDelta, TimeZone, Utc};
use onceword_contracts::{
    Brand, Code, GivenCode, GivenMail, Holds, MailContent, MailKind, MailModel, Mailbox, Secret,
};

use crate::variables::Need;
use crate::{Circumstances, Template};

pub const SAMPLE_TOKEN: &str = "sample-token";
const SAMPLE_CODE: u64 = 40_721_593;
const SAMPLE_HINT: &str = "n***@example.org";

pub(crate) const FULL_CIRCUMSTANCES: Circumstances<'_> = Circumstances {
    time_zone: None,
    site_url: Some("https://app.example.com/"),
    only_newest_link: true,
    distrusts_variables: false,
};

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

    /// The names of the ways in which the mail can read, such as `code, no expiry`. The samples show the first.
    pub fn sample_cases(&self) -> Vec<String> {
        self.cases_of(&self.unworded_sample("en")).into_iter().map(|(name, _)| name).collect()
    }

    /// `full` with each content, with each other word of a list, and without that list's variable. Each has
    /// yet to be localized.
    pub fn cases_of(&self, full: &MailModel) -> Vec<(String, MailModel)> {
        let with_content = |content| (self.name_of(&content), MailModel { content, ..full.clone() });
        let mut cases = Vec::from_iter(self.sample_contents().into_iter().map(with_content));
        for (name, need) in self.variables.iter().filter(|(_, need)| !need.words().is_empty()) {
            let mut model = full.clone();
            for word in &need.words()[1..] {
                model.variables.insert(name.clone(), Secret::new(word));
                cases.push((format!("{name}: {word}"), model.clone()));
            }
            model.variables.remove(name);
            cases.push((format!("no {name}"), model));
        }
        cases
    }

    fn name_of(&self, content: &MailContent) -> String {
        let mut name = String::from(match (content.code(), content.link()) {
            (Some(_), Some(_)) => "code and link",
            (Some(_), None) => "code",
            (None, Some(_)) => "link",
            (None, None) => "notice",
        });
        if self.holds() == Holds::Secret && !content.states_expiry() {
            name.push_str(", no expiry");
        }
        if self.takes_new_email() && content.new_email_hint().is_none() {
            name.push_str(", no new address");
        }
        name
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
        let lifetime = match self.holds() {
            _ if self.kind().has_own_code() => TimeDelta::minutes(10),
            Holds::Secret => TimeDelta::minutes(30),
            Holds::Link | Holds::Nothing => TimeDelta::days(1),
        };
        let variable = |(name, need): (&String, &Need)| {
            (name.clone(), Secret::new(need.words().first().cloned().unwrap_or_else(|| format!("[{name}]"))))
        };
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
                palette: None,
            },
            requested_at,
            expires_at: requested_at + lifetime,
            content: self.sample_contents().swap_remove(0),
            variables: self.variables.iter().map(variable).collect(),
            wording: None,
        }
    }

    /// One for each combination of what the version can be given. The samples have the first.
    fn sample_contents(&self) -> Vec<MailContent> {
        let kind = self.kind();
        let code = Code::from_number(SAMPLE_CODE, 8);
        let code_label = "KTW".to_owned();
        match kind {
            MailKind::SIGNUP => return vec![MailContent::Signup { code, code_label }],
            MailKind::CHANGE_EMAIL => return vec![MailContent::ChangeEmail { code, code_label }],
            MailKind::CONFIRM_EMAIL => return vec![MailContent::ConfirmEmail { code, code_label }],
            _ => {}
        }
        let code = GivenCode::parse(code.expose()).ok();
        let link = Some(Secret::new(match self.holds() {
            _ if kind == MailKind::PASSWORD_RESET => {
                format!("https://app.example.com/reset?token={SAMPLE_TOKEN}")
            }
            Holds::Secret => format!("https://app.example.com/continue?token={SAMPLE_TOKEN}"),
            Holds::Link | Holds::Nothing => "https://app.example.com/account".to_owned(),
        }));
        let hints = [Some(SAMPLE_HINT.to_owned()), None];
        let mut contents = Vec::new();
        for new_email_hint in hints.iter().filter(|hint| hint.is_none() || self.takes_new_email()) {
            for states_expiry in
                [true, false].into_iter().filter(|states| !states || self.holds() == Holds::Secret)
            {
                for (code, link) in [(&None, &link), (&code, &None), (&code, &link), (&None, &None)] {
                    contents.push(MailContent::from(GivenMail {
                        kind,
                        code: code.clone(),
                        link: link.clone(),
                        new_email_hint: new_email_hint.clone(),
                        states_expiry,
                    }));
                }
            }
        }
        contents.retain(|content| self.carries(content).is_ok());
        contents
    }
}
