//! `manifest.toml`: which version a folder holds, what its kind is, and the variables that a caller may give it.

use std::collections::BTreeMap;
use std::time::Duration;

use onceword_contracts::{Holds, MailKind};
use serde::Deserialize;
use toml::Spanned;

use crate::brand::OwnBrand;
use crate::languages::Languages;
use crate::source::VERSION_NAME_RULE;
use crate::variables::{NEW_EMAIL, Need};
use crate::{Fault, NEWEST_BUILT_IN, is_version_name};

pub(crate) const FILE: &str = "manifest.toml";
pub(crate) const MAX_VARIABLE_NAME_CHARS: usize = 64;
const MAX_VARIABLES: usize = 32;
const MAX_WORDS: usize = 32;
const MAX_SENDS_PER_HOUR: u32 = 1000;
const MIN_SEND_WITHIN: Duration = Duration::from_mins(1);
const MAX_SEND_WITHIN: Duration = Duration::from_hours(30 * 24);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    #[serde(rename = "kind")]
    pub written_kind: Spanned<MailKind>,
    pub version: Spanned<String>,
    /// A version that says this can carry whatever its kind may hold. Any other has only the values that it had
    /// before a caller could choose.
    #[serde(rename = "holds")]
    pub stated_holds: Option<Holds>,
    /// Anyone can have it sent to an address that has no account.
    #[serde(default)]
    pub unasked: bool,
    pub sends_per_hour: Option<u32>,
    #[serde(default, with = "humantime_serde")]
    pub send_within: Option<Duration>,
    /// The built-in version whose sentences this one starts from.
    pub languages: Option<Spanned<String>>,
    /// Keeps only these of its languages.
    pub only: Option<Vec<Spanned<String>>>,
    /// Variables that no stranger chooses, and which may so look like a link.
    #[serde(default)]
    pub trusted: Vec<Spanned<String>>,
    #[serde(default)]
    pub variables: BTreeMap<String, Spanned<Need>>,
    #[serde(default)]
    pub brand: OwnBrand,
}

/// For the kinds that Onceword sends by itself.
pub(crate) fn implied_holds(kind: MailKind) -> Option<Holds> {
    match kind {
        MailKind::PASSWORD_CHANGED | MailKind::EMAIL_CHANGED => Some(Holds::Nothing),
        _ => (kind == MailKind::PASSWORD_RESET || kind.has_own_code()).then_some(Holds::Secret),
    }
}

impl Manifest {
    pub fn kind(&self) -> MailKind {
        *self.written_kind.get_ref()
    }

    pub fn holds(&self) -> Holds {
        self.stated_holds.or(implied_holds(self.kind())).expect("`read` requires one of them")
    }

    pub fn built_in_languages(&self) -> Option<&'static Languages> {
        Languages::of(self.languages.as_ref()?.get_ref())
    }

    pub fn read(files: &BTreeMap<String, String>) -> Result<Self, Fault> {
        let text = files.get(FILE).ok_or_else(|| Fault::in_file(FILE, "the file is missing"))?;
        let at = |offset: usize, message: &str| Fault::after(FILE, &text.as_bytes()[..offset], message);
        let manifest: Self = toml::from_str(text).map_err(|error| {
            at(error.span().map_or(0, |span| span.start), error.message()).with_pasted_hint(text)
        })?;

        if !is_version_name(manifest.version.get_ref()) {
            return Err(at(manifest.version.span().start, VERSION_NAME_RULE));
        }
        if let Some(name) = &manifest.languages {
            let Some(languages) = Languages::of(name.get_ref()) else {
                let message = format!("`languages` names a built-in version, such as \"{NEWEST_BUILT_IN}\"");
                return Err(at(name.span().start, &message));
            };
            let is_unknown = |tag: &&Spanned<String>| languages.find(tag.get_ref()).is_none();
            if let Some(tag) = manifest.only.iter().flatten().find(is_unknown) {
                let known = Vec::from_iter(languages.tags()).join(", ");
                return Err(at(tag.span().start, &format!("`only` takes these languages: {known}")));
            }
        } else if manifest.only.is_some() {
            return Err(Fault::in_file(FILE, "`only` chooses among `languages`, which is not set"));
        }
        if let Some(message) = manifest.mistake_in_kind() {
            return Err(at(manifest.written_kind.span().start, &message));
        }
        if let Some(message) = manifest.mistake_in_limits() {
            return Err(Fault::in_file(FILE, message));
        }
        for (name, need) in &manifest.variables {
            if let Some(message) = manifest.mistake_in_variable(name, need.get_ref()) {
                return Err(at(need.span().start, &message));
            }
        }
        if let Some(name) = manifest.trusted.iter().find(|it| !manifest.variables.contains_key(it.get_ref()))
        {
            return Err(at(name.span().start, "`trusted` names only what [variables] declares"));
        }
        Ok(manifest)
    }

    fn mistake_in_kind(&self) -> Option<String> {
        let kind = self.kind();
        let is_callers =
            self.stated_holds.is_some() || self.sends_per_hour.is_some() || self.send_within.is_some();
        if kind.has_own_code() && is_callers {
            Some(format!(
                "{kind} mail carries Onceword's own code, so it takes no `holds`, `sends_per_hour` or `send_within`"
            ))
        } else if MailKind::RECOVERY.contains(&kind) && (self.unasked || self.sends_per_hour.is_some()) {
            Some(format!("{kind} mail takes no `unasked` or `sends_per_hour`: its quota is a setting"))
        } else if self.stated_holds.or(implied_holds(kind)).is_none() {
            Some(format!(
                "if `{kind}` is spelt right, say what it holds: `holds = \"secret\"`, `\"link\"` or `\"nothing\"`"
            ))
        } else {
            (kind.as_str() == "duration")
                .then(|| "catalogues use `duration`, so no kind can have that name".into())
        }
    }

    fn mistake_in_limits(&self) -> Option<String> {
        if self.variables.len() > MAX_VARIABLES {
            Some(format!("a version has at most {MAX_VARIABLES} variables"))
        } else if self.sends_per_hour.is_some_and(|sends| !(1..=MAX_SENDS_PER_HOUR).contains(&sends)) {
            Some(format!("`sends_per_hour` is from 1 to {MAX_SENDS_PER_HOUR}"))
        } else if self.send_within.is_some_and(|time| !(MIN_SEND_WITHIN..=MAX_SEND_WITHIN).contains(&time)) {
            Some("`send_within` is from \"1m\" to \"30d\"".into())
        } else {
            None
        }
    }

    fn mistake_in_variable(&self, name: &str, need: &Need) -> Option<String> {
        let kind = self.kind();
        let name_rule = format!(
            "up to {MAX_VARIABLE_NAME_CHARS} ASCII letters, digits or underscores, and starts with a letter"
        );
        match need {
            _ if !is_variable_name(name) => Some(format!("a variable's name is {name_rule}")),
            Need::Required if kind != MailKind::PASSWORD_RESET && implied_holds(kind).is_some() => {
                Some(format!("`{name}` cannot be required: a request for {kind} mail may carry no variables"))
            }
            Need::Required | Need::OneOf(_) if name == NEW_EMAIL && self.stated_holds.is_some() => {
                Some(format!("`{name}` can only be optional; the mail gets it masked, as `new_email_hint`"))
            }
            Need::OneOf(words)
                if !(1..=MAX_WORDS).contains(&words.len())
                    || !words.iter().all(|it| is_variable_name(it)) =>
            {
                Some(format!("a list has 1 to {MAX_WORDS} words, and each is {name_rule}"))
            }
            _ => None,
        }
    }
}

fn is_variable_name(name: &str) -> bool {
    name.len() <= MAX_VARIABLE_NAME_CHARS
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}
