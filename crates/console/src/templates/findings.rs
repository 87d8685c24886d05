//! What `check` and `compare` say about a draft.

use std::collections::BTreeSet;

use onceword_publishing::Sample;
use onceword_settings::AppSettings;
use onceword_templates::{
    Aspect, Comparison, Difference, Faults, Reading, Template, TemplateSource, check_draft, compare,
    untranslated,
};
use serde::Serialize;

use crate::page_error::PageError;

#[derive(Serialize)]
pub struct Findings {
    pub faults: Vec<String>,
    /// Where English has changed and other languages have not.
    untranslated: Vec<String>,
    /// Only for locales in which something differs.
    comparisons: Vec<Compared>,
}

/// Locales that differ in the same way share one.
#[derive(Serialize)]
struct Compared {
    locales: Vec<String>,
    differences: Vec<Differs>,
}

#[derive(PartialEq, Serialize)]
struct Differs {
    title: &'static str,
    is_critical: bool,
    old: Vec<String>,
    new: Vec<String>,
}

impl Findings {
    /// Checks and compares in `locale`, or else in every locale of either version.
    pub fn of(
        draft: &TemplateSource,
        base: &TemplateSource,
        app: &AppSettings,
        locale: Option<&str>,
    ) -> Self {
        let (new, faults) = match check_draft(draft, locale) {
            Ok(template) => (Some(template), Vec::new()),
            Err(faults) => {
                (Template::compile(draft).ok(), faults.0.iter().map(ToString::to_string).collect())
            }
        };
        let notes = untranslated(draft, Some(base)).iter().map(|note| note.message.clone()).collect();
        let old = Template::compile(base).ok();
        let comparisons = old.as_ref().zip(new.as_ref()).map(|(old, new)| {
            let all = || old.locales().chain(new.locales()).collect();
            comparisons(old, new, app, locale.map_or_else(all, |locale| [locale].into()))
        });
        Self { faults, untranslated: notes, comparisons: comparisons.unwrap_or_default() }
    }
}

fn comparisons(old: &Template, new: &Template, app: &AppSettings, locales: BTreeSet<&str>) -> Vec<Compared> {
    let samples = Sample::default().with_shared_cases(old, new);
    let mut all: Vec<Compared> = Vec::new();
    for locale in locales {
        // A locale that one side lacks shows as the fallback that its readers would get.
        let read = |template: &Template, sample: &Sample| {
            let locale = template.resolve_locale(&[locale, &app.mail.default_locale]);
            sample.render(template, locale, app).ok().map(|mail| Reading::of(template.version(), &mail))
        };
        let mut comparison = Comparison::default();
        for (old, new) in samples.iter().filter_map(|sample| read(old, sample).zip(read(new, sample))) {
            comparison.add(compare(&old, &new));
        }
        let differences = comparison.differences.into_iter().filter(|it| it.aspect != Aspect::Version);
        let differences = merged(differences);
        match all.iter_mut().find(|known| known.differences == differences) {
            Some(known) => known.locales.push(locale.to_owned()),
            None if differences.is_empty() => {}
            None => all.push(Compared { locales: vec![locale.to_owned()], differences }),
        }
    }
    all
}

/// Most changes show alike in the text body and the HTML body, and are then listed once.
fn merged(differences: impl Iterator<Item = Difference>) -> Vec<Differs> {
    let mut merged: Vec<Differs> = Vec::new();
    for Difference { aspect, old, new } in differences {
        let title = aspect.title();
        let is_critical = aspect.is_critical();
        let topic = title.split(" in the ").next().unwrap_or(title);
        match merged
            .last_mut()
            .filter(|last| last.title.starts_with(topic) && last.old == old && last.new == new)
        {
            Some(last) => last.title = topic,
            None => merged.push(Differs { title, is_critical, old, new }),
        }
    }
    merged
}

pub fn check_fails(faults: Faults) -> PageError {
    PageError::Conflict(format!("The check fails: {faults}"))
}
