//! Finds where a secret could reach a link, an image or another host, without rendering anything.
//!
//! `walk` takes every branch of a body, and gives one `Shape` that stands for all that the body can become.
//! `reader` then reads that shape as a mail client would. Branches are joined where they end, so the work
//! grows with the size of a template, not with its number of paths. Where either is unsure, it refuses.

mod budget;
mod expressions;
mod files;
mod filters;
mod finding;
mod given;
mod markup;
mod reader;
mod scopes;
mod shape;
mod tag;
mod walk;
mod word;

use std::collections::BTreeMap;

use minijinja::machinery::parse;
use onceword_contracts::Holds;

use self::budget::Budget;
use self::files::Files;
use self::finding::{Cause, Finding};
use self::given::Given;
use self::reader::Reader;
use self::shape::Secret;
use self::walk::Walk;
use super::MAX_FAULTS;
use crate::context::Part;
use crate::locale::Locale;
use crate::{Fault, Template, TemplateSource};

const MAX_LANGUAGES_NAMED: usize = 5;

/// Only those faults of `check` by which a secret could reach a link, an image or another host, in any
/// language. A version that does not compile sends no mail, and so has none.
pub fn leaks(source: &TemplateSource) -> Vec<Fault> {
    let Ok(template) = Template::compile(source) else { return Vec::new() };
    in_locales(source, &template, &Vec::from_iter(&template.locales))
}

pub(super) fn in_locales(source: &TemplateSource, template: &Template, locales: &[&Locale]) -> Vec<Fault> {
    if template.holds() != Holds::Secret {
        return Vec::new();
    }
    let code = if template.kind().has_own_code() { Secret::Code } else { Secret::GivenCode };
    let code = template.may_have_code().then_some((code, "code"));
    let link = template.link_names().first().map(|name| (Secret::Link, *name));
    let files = parsed(source, template);
    code.into_iter()
        .chain(link)
        .flat_map(|(secret, name)| follow(secret, name, &files, template, locales))
        .collect()
}

/// Follows one secret. Meanwhile the other stands for any text of its sort.
fn follow<'a>(
    secret: Secret,
    name: &str,
    files: &'a Files<'a>,
    template: &Template,
    locales: &[&'a Locale],
) -> Vec<Fault> {
    let budget = Budget::for_locales(locales.len());
    let mut reader = Reader::new(&budget);
    let mut languages_by_finding = BTreeMap::<Finding<'_>, Vec<&str>>::new();
    for &locale in locales {
        let mut findings = Vec::new();
        let read = [(&locale.text, Part::Text), (&locale.html, Part::Html)].into_iter().try_for_each(
            |(body, part)| {
                let given = Given::new(template, locale, secret, part);
                let shape = Walk::body(files, body, given, &budget, &mut findings)?;
                reader.read_body(&shape, body, part, &mut findings)
            },
        );
        findings.extend(read.err());
        findings.sort_unstable();
        findings.dedup();
        for finding in findings {
            languages_by_finding.entry(finding).or_default().push(&locale.tag);
        }
        if read.is_err_and(|finding| finding.cause == Cause::TooMuch) {
            break;
        }
    }
    let faults = languages_by_finding.into_iter().take(MAX_FAULTS).map(|(finding, languages)| {
        let fault = finding.to_fault(secret, name);
        let is_everywhere = languages.len() == locales.len() || finding.cause == Cause::TooMuch;
        if is_everywhere { fault } else { naming(&languages, fault) }
    });
    faults.collect()
}

fn parsed<'a>(source: &'a TemplateSource, template: &Template) -> Files<'a> {
    let templates = source.files.iter().filter(|(path, _)| template.engine.get_template(path).is_ok());
    let syntax = template.engine.syntax();
    templates.filter_map(|(path, text)| Some((&**path, parse(text, path, syntax.clone()).ok()?))).collect()
}

/// A shared file may be at fault only with the sentences of some languages.
fn naming(languages: &[&str], mut fault: Fault) -> Fault {
    if !matches!(languages, [only] if fault.file.starts_with(&format!("{only}/"))) {
        let named = &languages[..languages.len().min(MAX_LANGUAGES_NAMED)];
        let more = if named.len() < languages.len() { " and others" } else { "" };
        fault.message.push_str(&format!(" (in {}{more})", named.join(", ")));
    }
    fault
}
