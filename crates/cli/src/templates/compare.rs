//! Renders two versions on the same data, and shows how they differ. It sends nothing.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use onceword_settings::AppSettings;
use onceword_templates::{Comparison, Difference, Reading, Template, compare, fold};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::sample::Sample;
use super::versions;
use crate::operator::Operator;
use crate::output;

#[derive(Debug, clap::Args)]
pub struct Compare {
    /// A folder, a published version as KIND:VERSION, or another system's mail saved as an .eml file
    old: String,
    /// The same choices
    new: String,
    #[command(flatten)]
    sample: Sample,
}

enum Side {
    Version(Box<Template>),
    SavedMail(Reading),
}

impl Compare {
    pub fn run(self, operator: &Operator) -> Result<Value> {
        let settings = operator.app()?;
        let sides = [Side::open(&self.old, operator)?, Side::open(&self.new, operator)?];
        let templates: Vec<&Template> = sides.iter().filter_map(Side::template).collect();
        let sample = self.sample.checked_for(&templates)?;
        if let [old, new] = templates[..] {
            ensure!(
                old.kind() == new.kind(),
                "{} mail cannot be compared with {} mail",
                old.kind(),
                new.kind()
            );
        }
        let locales: BTreeSet<&str> = match (&self.sample.locale, &templates[..]) {
            (Some(wish), _) => [wish.as_str()].into(),
            // A locale that one side lacks shows as the fallback that its readers would get.
            (None, [old, new]) => old.locales().chain(new.locales()).collect(),
            (None, _) => [settings.mail.default_locale.as_str()].into(),
        };

        let samples = match templates[..] {
            [old, new] => sample.with_shared_cases(old, new),
            _ => vec![sample],
        };

        let compare_in = |locale| {
            let mut comparison = Comparison::default();
            for sample in &samples {
                let [old, new] = sides.each_ref().map(|side| side.read(sample, locale, settings));
                comparison.add(compare(&old?, &new?));
            }
            Ok((locale, comparison))
        };
        // In two steps, so that the error is always the first locale's.
        let compared: Vec<Result<_>> = locales.into_par_iter().map(compare_in).collect();
        let compared = compared.into_iter().collect::<Result<Vec<_>>>()?;
        let folded = fold(&compared);
        for (locales, comparison) in &folded {
            let is_everywhere = locales.len() > 1 && locales.len() == compared.len();
            print!(
                "[{}]\n{comparison}",
                if is_everywhere { "every language".into() } else { locales.join(", ") }
            );
        }
        if folded.is_empty() {
            println!("no difference");
        }
        let is_critical = folded.iter().any(|(_, comparison)| comparison.is_critical());
        let differences = folded.iter().flat_map(|(locales, comparison)| {
            comparison.differences.iter().map(move |Difference { aspect, old, new }| {
                json!({ "locales": locales, "aspect": aspect.title(), "is_critical": aspect.is_critical(), "old": old, "new": new })
            })
        });
        output::failing_if(
            is_critical,
            differences.collect(),
            "the mails differ in destination, link host or expiry wording: see the lines with `!`",
        )
    }
}

impl Side {
    fn open(typed: &str, operator: &Operator) -> Result<Self> {
        let path = Path::new(typed);
        if path.is_file() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let read = || anyhow::Ok(Reading::from_eml(&name, File::open(path)?)?);
            return read().map(Self::SavedMail).with_context(|| format!("cannot read {typed}"));
        }
        // Not checked: a version that `check` refuses is often the one worth comparing.
        let template = Template::compile(&versions::find(typed, operator)?);
        Ok(Self::Version(Box::new(template.map_err(|faults| versions::placed(path, faults))?)))
    }

    fn template(&self) -> Option<&Template> {
        match self {
            Self::Version(template) => Some(template),
            Self::SavedMail(_) => None,
        }
    }

    fn read(
        &self,
        sample: &onceword_publishing::Sample,
        locale: &str,
        settings: &AppSettings,
    ) -> Result<Reading> {
        let template = match self {
            Self::Version(template) => template,
            Self::SavedMail(mail) => return Ok(mail.clone()),
        };
        let locale = template.resolve_locale(&[locale, &settings.mail.default_locale]);
        let mail = sample.render(template, locale, settings).with_context(|| {
            format!("{} does not render; `onceword templates check` says more", template.version())
        })?;
        Ok(Reading::of(template.version(), &mail))
    }
}
