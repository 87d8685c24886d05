//! What `check` says about a draft, told once for all kinds of mail, and at the field that is at fault.

use std::sync::{Arc, LazyLock};

use askama::Template;
use askama::filters::HtmlSafe;
use moka::sync::Cache;
use onceword_contracts::MailKind;
use onceword_publishing::Sample;
use onceword_templates::{BrandKey, FRAME, Fault, TemplateSource, check_draft, fixed_words, untranslated};

use super::draft::{Draft, Mail};
use super::fields::Field;
use super::view::{Tab, View, named};
use crate::error::{PageError, Result};
use crate::format::Text;

const MAX_SHOWN: usize = 20;

/// The faults and the notes of one mail.
type Checked = Arc<[Vec<Fault>; 2]>;

/// A full check takes long, and the review, the approval and the publication all need it.
static CHECKED: LazyLock<Cache<String, Checked>> = LazyLock::new(|| Cache::new(512));

/// An attribute that a value of the brand has left empty, and the remedy.
const UNSET: [(&str, &str); 2] = [
    (" src=\"\"", "the mail shows the logo, and there is none yet; give its address under Colour and logo"),
    (
        " href=\"\"",
        "a link is empty; remove it, or have an operator set `brand.support_url` or `brand.site_url`",
    ),
];

pub struct Finding {
    /// As the editor names it, such as `Subject` or `The design, line 12`.
    pub place: String,
    pub locale: Option<String>,
    pub kinds: Vec<MailKind>,
    pub message: String,
    /// The page on which to mend it.
    pub view: View,
    field: Option<Field>,
}

#[derive(Template)]
#[template(path = "findings.html")]
pub struct Findings {
    pub faults: Vec<Finding>,
    /// None of them keeps the draft from being published.
    notes: Vec<Finding>,
    /// The draft's, with the console's root.
    path: String,
    is_of_one_language: bool,
}

impl HtmlSafe for Findings {}

impl Findings {
    /// Tries only `locale`, which is quick enough for each pause in typing, or else every locale.
    pub fn of(draft: &Draft, root: &str, locale: Option<&str>) -> Self {
        let path = format!("{root}{}", draft.path());
        let mut findings =
            Self { faults: Vec::new(), notes: Vec::new(), path, is_of_one_language: locale.is_some() };
        for mail in draft.mails.iter().filter(|mail| mail.changed.is_some()) {
            let source = mail.completed();
            let [faults, notes] = &*checked(&source, &mail.base, locale);
            let with_settings = unset_values(&source, draft);
            for fault in faults.iter().chain(&with_settings) {
                add(&mut findings.faults, Finding::of(&source, fault));
            }
            for (tag, _) in mail.untranslated() {
                add(&mut findings.faults, Finding::of_translation(mail, tag));
            }
            for note in notes {
                add(&mut findings.notes, Finding::of(&source, note));
            }
        }
        findings
    }

    /// For the fields that `view` shows.
    pub fn at_fields(&self, view: &View) -> Vec<(&Field, String)> {
        let mut at_fields: Vec<(&Field, String)> = Vec::new();
        for fault in &self.faults {
            let (field, text) = match &fault.field {
                Some(field @ Field::Sentence(..)) if fault.locale.as_ref() == Some(&view.locale) => {
                    (field, fault.message.capitalized())
                }
                Some(field @ Field::File(_)) if fault.kinds.iter().any(|it| Some(*it) == view.kind) => {
                    (field, fault.cause_at_line())
                }
                Some(field @ Field::Frame) => (field, fault.cause_at_line()),
                _ => continue,
            };
            match at_fields.iter_mut().find(|(known, _)| *known == field) {
                Some((_, known)) => *known = format!("{known}\n{text}"),
                None => at_fields.push((field, text)),
            }
        }
        at_fields
    }

    pub fn require_passing(&self) -> Result<()> {
        let faults = Vec::from_iter(self.faults.iter().map(Finding::told));
        if faults.is_empty() {
            Ok(())
        } else {
            Err(PageError::Conflict(format!("The check fails.\n{}", faults.join("\n"))))
        }
    }
}

fn checked(source: &TemplateSource, base: &TemplateSource, locale: Option<&str>) -> Checked {
    let key =
        [source.kind.as_str(), &source.version, &source.digest(), &base.digest(), locale.unwrap_or_default()];
    CHECKED.get_with(key.join(" "), || {
        let faults = check_draft(source, locale).err().map(|faults| faults.0).unwrap_or_default();
        let mut notes = untranslated(source, Some(base));
        if faults.is_empty() {
            notes.extend(fixed_words(source));
        }
        let ignores_color = |it: onceword_templates::Template| !it.uses_brand_color();
        if !source.brand(BrandKey::Color).is_empty()
            && onceword_templates::Template::compile(source).is_ok_and(ignores_color)
        {
            let message = "the design has colours of its own, so the brand's colour does not show".into();
            notes.push(Fault { file: String::new(), line: None, message });
        }
        Arc::new([faults, notes])
    })
}

/// `check` knows no settings, and so cannot tell whether a logo will be there.
fn unset_values(source: &TemplateSource, draft: &Draft) -> Vec<Fault> {
    let template = onceword_templates::Template::compile(source).ok();
    let mail = template.and_then(|template| Sample::default().render(&template, "en", &draft.app).ok());
    let unset =
        UNSET.into_iter().filter(|(empty, _)| mail.iter().any(|mail| mail.html.expose().contains(empty)));
    unset.map(|(_, remedy)| Fault { file: String::new(), line: None, message: remedy.into() }).collect()
}

/// The names that a remedy offers differ by kind, so only the cause is compared.
fn add(findings: &mut Vec<Finding>, new: Finding) {
    let is_same = |it: &&mut Finding| {
        (&it.place, &it.locale, &it.field, it.cause()) == (&new.place, &new.locale, &new.field, new.cause())
    };
    match findings.iter_mut().find(is_same) {
        Some(known) => {
            known.kinds.extend(new.kinds.first().filter(|kind| !known.kinds.contains(kind)).copied())
        }
        None => findings.push(new),
    }
}

impl Finding {
    fn of(source: &TemplateSource, fault: &Fault) -> Self {
        let kind = source.kind;
        let view = View { kind: Some(kind), ..View::default() };
        let mut finding = Self {
            place: String::new(),
            locale: None,
            kinds: vec![kind],
            message: fault.message.trim_start_matches("undefined value: ").to_owned(),
            view: view.in_tab(Tab::Brand),
            field: None,
        };
        let line = fault.line.map(|line| format!(", line {line}")).unwrap_or_default();
        if let Some((tag, key)) = source.sentence_at(fault) {
            finding.place = key.words();
            finding.locale = Some(tag.to_owned());
            // The field's label says which sentence it is.
            let message = fault.message.split_once("`, ").filter(|(start, _)| start.starts_with("in `"));
            finding.message =
                message.map_or(&*fault.message, |(_, rest)| rest).replacen(&format!("`{key}` "), "it ", 1);
            finding.view = View { locale: tag.to_owned(), ..view.in_tab(Tab::Wording) };
            finding.field = Some(Field::of_sentence(kind, key));
        } else if fault.file == FRAME && source.takes_frame() {
            finding.place = format!("The design{line}");
            finding.view = view.in_tab(Tab::Design);
            finding.field = Some(Field::Frame);
        } else if fault.file == "body.html" {
            finding.place = format!("The mail’s HTML{line}");
            finding.view = View { alone: true, ..view.in_tab(Tab::Design) };
            finding.field = Some(Field::File(fault.file.clone()));
        } else if fault.file.starts_with("languages/") && fault.line.is_none() {
            finding.view = view.in_tab(Tab::Wording);
        } else if !fault.file.is_empty() {
            finding.place = format!("{}{line}", fault.file);
            finding.view = View { file: fault.file.clone(), ..view.in_tab(Tab::Files) };
            finding.field = Some(Field::File(fault.file.clone()));
        }
        finding
    }

    fn of_translation(mail: &Mail, tag: &str) -> Self {
        Self {
            place: String::new(),
            locale: Some(tag.to_owned()),
            kinds: vec![mail.kind()],
            message: "some fields are not translated yet; fill them in, or remove the language".into(),
            view: View {
                tab: Some(Tab::Wording),
                kind: Some(mail.kind()),
                locale: tag.into(),
                all: true,
                ..View::default()
            },
            field: None,
        }
    }

    /// What the editor's script selects: the field, and its line. With no field, the first that is empty.
    pub fn spot(&self) -> String {
        let field = self.field.as_ref().map(ToString::to_string).unwrap_or_default();
        let line = self.place.rsplit_once(", line ").map_or("", |(_, line)| line);
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("at", &*field), ("line", line)])
            .finish()
    }

    /// For a file's field, below which the remedies are listed.
    fn cause_at_line(&self) -> String {
        let line = self.place.split_once(", ").map(|(_, line)| format!("{line}: ")).unwrap_or_default();
        format!("{line}{}.", self.cause()).capitalized()
    }

    fn cause(&self) -> &str {
        self.message.split("; ").next().unwrap_or_default()
    }

    /// In plain text.
    pub fn told(&self) -> String {
        let place =
            Vec::from_iter(self.locale.iter().chain([&self.place]).filter(|it| !it.is_empty()).cloned());
        if place.is_empty() {
            self.message.capitalized()
        } else {
            format!("{}: {}", place.join(", "), self.message)
        }
    }
}
