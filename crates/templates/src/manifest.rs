//! `manifest.toml`: which version a folder holds, and the variables that a caller may give it.

use std::collections::BTreeMap;

use onceword_contracts::MailKind;
use serde::Deserialize;
use toml::Spanned;

use crate::source::VERSION_NAME_RULE;
use crate::{Fault, is_version_name};

pub(crate) const FILE: &str = "manifest.toml";
pub(crate) const MAX_VARIABLE_NAME_CHARS: usize = 64;
const MAX_VARIABLES: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Need {
    Required,
    Optional,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub kind: MailKind,
    pub version: Spanned<String>,
    #[serde(default)]
    pub variables: BTreeMap<String, Spanned<Need>>,
}

impl Manifest {
    pub fn read(files: &BTreeMap<String, String>) -> Result<Self, Fault> {
        let text = files.get(FILE).ok_or_else(|| Fault::in_file(FILE, "the file is missing"))?;
        let at = |offset: usize, message: &str| Fault::after(FILE, &text.as_bytes()[..offset], message);
        let manifest: Self = toml::from_str(text).map_err(|error| {
            at(error.span().map_or(0, |span| span.start), error.message()).with_pasted_hint(text)
        })?;

        if !is_version_name(manifest.version.get_ref()) {
            return Err(at(manifest.version.span().start, VERSION_NAME_RULE));
        }
        if manifest.variables.len() > MAX_VARIABLES {
            return Err(Fault::in_file(FILE, format!("a version has at most {MAX_VARIABLES} variables")));
        }
        for (name, need) in &manifest.variables {
            let message = if !is_variable_name(name) {
                format!(
                    "a variable's name is up to {MAX_VARIABLE_NAME_CHARS} ASCII letters, digits or underscores, \
                     and starts with a letter"
                )
            } else if *need.get_ref() == Need::Required && manifest.kind != MailKind::PasswordReset {
                format!("`{name}` cannot be required: requests for {} mail carry no variables", manifest.kind)
            } else {
                continue;
            };
            return Err(at(need.span().start, &message));
        }
        Ok(manifest)
    }
}

fn is_variable_name(name: &str) -> bool {
    name.len() <= MAX_VARIABLE_NAME_CHARS
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}
