//! Who may be mailed from a staging system, and who stands in for a person in tests.

use std::str::FromStr;

use anyhow::{Context, ensure};
use onceword_contracts::{Address, Code};
use serde::Deserialize;

use crate::mistakes::require;
use crate::{AppSettings, Domain, List, Mistakes, SecretSetting, Settings, unquoted};

/// By RFC 2606, no real mailbox is at these, or below them.
const RESERVED: [&str; 7] =
    ["test", "example", "invalid", "localhost", "example.com", "example.net", "example.org"];

/// One address in any letter case, or `*@domain`. Neither covers a subdomain, and the first covers no `+tag`.
#[derive(Debug, Clone)]
pub enum Recipients {
    One(Address),
    AllAt(Domain),
}

impl Recipients {
    fn cover(&self, address: &Address) -> bool {
        match self {
            Self::One(listed) => listed.expose().eq_ignore_ascii_case(address.expose()),
            Self::AllAt(domain) => domain.as_str() == address.domain(),
        }
    }

    fn are_reserved(&self) -> bool {
        let domain = match self {
            Self::One(address) => address.domain(),
            Self::AllAt(domain) => domain.as_str(),
        };
        with_parents(domain).any(|domain| RESERVED.contains(&domain))
    }
}

impl FromStr for Recipients {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let parsed = match text.strip_prefix("*@") {
            Some(domain) => domain.parse().ok().map(Self::AllAt),
            None if text.contains('*') => None,
            None => Address::parse_pasted(text, true).ok().map(Self::One),
        };
        parsed.context("expected one address, or *@ and one domain, such as *@example.com")
    }
}

/// `a.b.c`, then `b.c`, then `c`.
pub fn with_parents(domain: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(domain), |domain| Some(domain.split_once('.')?.1))
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TestingSettings {
    pub recipients: List<Recipients>,
    pub code: Option<SecretSetting>,
}

impl AppSettings {
    /// Whether mail to this address may be handed to a provider.
    pub fn allows_recipient(&self, address: &Address) -> bool {
        self.allowlists().all(|list| list.iter().any(|allowed| allowed.cover(address)))
    }

    pub fn limits_recipients(&self) -> bool {
        self.allowlists().next().is_some()
    }

    /// For a command that mails an address which the operator has typed.
    pub fn require_allowed(&self, address: &Address) -> anyhow::Result<()> {
        ensure!(
            self.allows_recipient(address),
            "mail.allowed_recipients does not list that address, so nothing was sent"
        );
        Ok(())
    }

    fn allowlists(&self) -> impl Iterator<Item = &List<Recipients>> {
        self.mail.allowed_recipients.iter().chain(&self.allowed_in_deployment)
    }

    pub fn is_test_recipient(&self, address: &Address) -> bool {
        self.testing.recipients.iter().any(|recipients| recipients.cover(address))
    }

    /// `None` without test recipients.
    pub fn test_code(&self) -> anyhow::Result<Option<Code>> {
        if self.testing.recipients.is_empty() {
            return Ok(None);
        }
        let setting = self.path("testing.code");
        let code = Code::parse(unquoted(SecretSetting::require(&self.testing.code, &setting)?.expose()));
        let code = code.filter(|code| (6..=12).contains(&code.length()));
        code.map(Some).with_context(|| format!("the setting {setting} must be 6 to 12 digits"))
    }

    pub(crate) fn check_testing(&self, mistakes: &mut Mistakes) {
        for (number, recipients) in (1..).zip(self.testing.recipients.iter()) {
            require!(
                mistakes,
                recipients.are_reserved(),
                "entry {number} of the setting {} could be a real mailbox; use a domain that is reserved for tests: {}",
                self.path("testing.recipients"),
                RESERVED
                    .map(|domain| if domain.contains('.') { domain.into() } else { format!("NAME.{domain}") })
                    .join(", ")
            );
        }
    }
}

impl Settings {
    /// One sentence for each setting that makes Onceword keep mail back, and that production may have by mistake.
    pub fn staging_notices(&self) -> Vec<String> {
        let of_app = |app: &AppSettings| {
            let allowed = app.mail.allowed_recipients.as_ref().map(|list| {
                let setting = app.path("mail.allowed_recipients");
                format!("{setting} is on (entries: {}): mail to anyone else is not sent", list.len())
            });
            let setting = app.path("testing.recipients");
            let entries = app.testing.recipients.len();
            let testing = format!("{setting} is on (entries: {entries}): they get a fixed code, and no mail");
            allowed.into_iter().chain((entries > 0).then_some(testing))
        };
        let (guarded, open): (Vec<_>, Vec<_>) = self.apps.iter().partition(|app| app.limits_recipients());
        let gap = (!guarded.is_empty() && !open.is_empty()).then(|| {
            let open = Vec::from_iter(open.iter().map(|app| app.name.as_str())).join(", ");
            format!("there is no top-level mail.allowed_recipients, so these applications still mail everyone: {open}")
        });
        self.apps.iter().flat_map(of_app).chain(gap).collect()
    }
}

/// An empty or misspelt variable counts as unset, which for this one would let a staging system mail everyone.
pub(crate) fn check_allowlist_variables(
    variables: impl Iterator<Item = (String, String)>,
) -> anyhow::Result<()> {
    for (name, value) in variables {
        let upper = name.to_ascii_uppercase();
        let letters = name.to_ascii_uppercase().replace('_', "");
        if !(letters.starts_with("ONCEWORD") && letters.ends_with("ALLOWEDRECIPIENTS")) {
            continue;
        }
        ensure!(
            upper.starts_with("ONCEWORD__") && upper.ends_with("__MAIL__ALLOWED_RECIPIENTS"),
            "the variable {name} would be ignored; mind the double underscores in ONCEWORD__MAIL__ALLOWED_RECIPIENTS"
        );
        ensure!(
            !unquoted(&value).trim().is_empty(),
            "the variable {name} is empty; write [] to have mail.allowed_recipients allow nobody, or unset it to allow everyone"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_top_allowlist_binds_every_application() {
        let text = "
            mail.allowed_recipients = ['*@Team.example', 'QA@partner.example', '*@bücher.example']
            apps.narrow.mail.allowed_recipients = ['ana@team.example', 'out@side.example']
            apps.nobody.mail.allowed_recipients = []
            apps.plain = {}";
        let settings = Settings::from_toml(text).unwrap();
        let allowed = |address| {
            let apps =
                settings.apps.iter().filter(|app| app.allows_recipient(&Address::parse(address).unwrap()));
            Vec::from_iter(apps.map(|app| app.name.as_str())).join(" ")
        };
        assert_eq!(allowed("Ana@TEAM.example"), "default narrow plain");
        for address in ["bo@team.example", "qa@partner.example", "a@xn--bcher-kva.example"] {
            assert_eq!(allowed(address), "default plain", "{address}");
        }
        for address in
            ["out@side.example", "qa+1@partner.example", "a@mail.team.example", "a@team.example.com"]
        {
            assert_eq!(allowed(address), "", "{address}");
        }
    }

    #[test]
    fn a_list_that_guards_one_application_says_which_it_does_not() {
        let settings =
            Settings::from_toml("apps = { shop.mail.allowed_recipients = [], zephyr = {} }").unwrap();
        assert!(settings.staging_notices()[1].ends_with("still mail everyone: default, zephyr"));
    }

    #[test]
    fn a_variable_that_misses_by_an_underscore_is_refused() {
        let check =
            |name: &str| check_allowlist_variables([(name.into(), "*@a.test".into())].into_iter()).is_ok();
        assert!(check("ONCEWORD__APPS__SHOP__MAIL__ALLOWED_RECIPIENTS") && check("OTHER_ALLOWED_RECIPIENTS"));
        assert!(!check("ONCEWORD_MAIL__ALLOWED_RECIPIENTS") && !check("ONCEWORD_MAIL_ALLOWED_RECIPIENTS"));
    }

    #[test]
    fn a_test_recipient_is_never_a_real_mailbox() {
        let load = |entry| Settings::from_toml(&format!("testing.recipients = ['{entry}']"));
        for entry in ["*@e2e.test", "qa@EXAMPLE.com", "*@ci.example.org", "a@b.invalid"] {
            assert!(load(entry).is_ok(), "{entry}");
        }
        for entry in [
            "*@gmail.com",
            "*@notexample.com",
            "*@example.com.co",
            "test@test.dev",
            "*@*.test",
            "qa*@a.test",
            "*",
        ] {
            assert!(format!("{:#}", load(entry).unwrap_err()).contains("testing.recipients"), "{entry}");
        }
    }
}
