//! The page on which a draft is changed.

use actix_web::HttpResponse;
use actix_web::web::Path;
use askama::Template;
use onceword_contracts::MailKind;
use onceword_templates::{BrandKey, SentenceText, language_tag};
use serde::Deserialize;

use super::changes::color_of;
use super::draft::{Draft, Mail};
use super::fields::{Field, mark_of};
use super::findings::Findings;
use super::view::{Done, Preview, Tab, View, named};
use crate::error::Result;
use crate::format::{Options, Text};
use crate::page::{self, Frame};
use crate::visit::Visit;

const TABS: [(Tab, &str); 5] = [
    (Tab::Brand, "Colour and logo"),
    (Tab::Wording, "Wording"),
    (Tab::Design, "Design"),
    (Tab::Languages, "Languages"),
    (Tab::Files, "Files"),
];

/// A request may give a link, a code or both, and need not state an expiry.
const LINK: &str = r#"{% if link is defined %}<a href="{{ link }}">{{ t.button }}</a>{% endif %}"#;
const CODE: &str = "{% if code is defined %}{{ code }}{% endif %}";
const EXPIRY: &str = "{% if local_expires_at is defined %}{{ t.expires }}{% endif %}";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refused {
    /// What was typed as a new language.
    language: String,
}

struct Input {
    field: Field,
    label: String,
    text: String,
    fault: String,
    /// For a translator.
    english: Option<String>,
    /// The mail that the preview shows while this is typed in.
    kind: MailKind,
}

impl Input {
    fn was(&self) -> String {
        mark_of(&self.text)
    }

    fn is_code(&self) -> bool {
        matches!(self.field, Field::Frame | Field::File(_))
    }
}

struct Section {
    title: String,
    inputs: Vec<Input>,
    is_of_durations: bool,
}

#[derive(Template)]
#[template(path = "editor.html")]
struct EditorPage {
    frame: Frame,
    done: Option<Done>,
    names_apps: bool,
    draft: Draft,
    tab: Tab,
    kind: MailKind,
    kinds: Options,
    preview: Preview,
    sections: Vec<Section>,
    findings: Findings,
    files: Options,
    languages: Vec<String>,
    color: String,
    /// The kinds of mail to which this tab's changes do not reach.
    older: Vec<MailKind>,
    /// What was typed as a new language, and what is wrong with it.
    refused: Option<(String, String)>,
}

impl EditorPage {
    fn link(&self, view: View) -> String {
        view.at(&format!("{}{}", self.frame.root, self.preview.path))
    }

    /// Each with its link, and whether it is the open one.
    fn tabs(&self) -> Vec<(&'static str, String, bool)> {
        TABS.map(|(tab, title)| (title, self.link(self.preview.view.in_tab(tab)), tab == self.tab)).into()
    }

    /// The two scopes of Wording or Design, in the same form.
    fn scopes(&self) -> [(String, String, bool); 2] {
        let view = self.preview.view.in_tab(self.tab);
        let is_for_all =
            if self.tab == Tab::Design { !self.preview.view.alone } else { self.preview.view.all };
        let alone = View { alone: self.tab == Tab::Design, ..view.clone() };
        [
            (
                "All kinds of mail".to_owned(),
                self.link(View { all: self.tab == Tab::Wording, ..view }),
                is_for_all,
            ),
            (self.kind.as_str().words(), self.link(alone), !is_for_all),
        ]
    }

    /// What a design can hold, for people who know no template language.
    fn inserts(&self) -> Vec<(&'static str, &'static str)> {
        let own = match self.preview.view.alone {
            false => vec![("The mail’s own text", "{% block content %}{% endblock %}")],
            true if self.kind.has_own_code() => vec![
                ("Title", "{{ t.title }}"),
                ("Intro", "{{ t.intro }}"),
                ("Code", "{{ code }}"),
                ("Expiry", "{{ t.expires }}"),
            ],
            true => vec![
                ("Title", "{{ t.title }}"),
                ("Intro", "{{ t.intro }}"),
                ("Link", LINK),
                ("Code", CODE),
                ("Expiry", EXPIRY),
            ],
        };
        let brand = [
            ("Greeting", "{% if greeting_name %}{{ t.greeting }}{% endif %}"),
            ("Logo’s address", "{{ brand.logo_url }}"),
            ("Colour", "{{ brand.color }}"),
            ("Company’s name", "{{ brand.name }}"),
        ];
        // The mail's own text has the greeting.
        own.into_iter().chain(brand.into_iter().skip(usize::from(!self.preview.view.alone))).collect()
    }

    fn link_to_wording(&self, tag: &str) -> String {
        self.link(View { locale: tag.to_owned(), ..self.preview.view.in_tab(Tab::Wording) })
    }
}

pub async fn show(visit: Visit, id: Path<String>) -> Result<HttpResponse> {
    let draft = Draft::load(&visit, &id).await?;
    page::show(&visit.compute(move |visit| page_of(visit, draft)).await?)
}

fn page_of(visit: &Visit, draft: Draft) -> Result<EditorPage> {
    let asked: View = visit.form()?;
    let frame = visit.frame("templates");
    let mail = draft.mail(asked.kind);
    let source = mail.source();
    let tab = asked.tab.unwrap_or(Tab::Wording);
    let mut view = View { tab: Some(tab), ..asked.clone().of(source, &draft.app) };
    view.alone |= tab == Tab::Design && !draft.mails.iter().any(|mail| mail.source().takes_frame());
    if tab == Tab::Files && !source.files.contains_key(&view.file) {
        view.file = source.files.keys().next().cloned().unwrap_or_default();
    }
    let findings = Findings::of(&draft, &frame.root, Some(&view.locale));
    let is_out_of_reach = |mail: &&Mail| match tab {
        Tab::Design => mail.source().is_of_older_form(),
        Tab::Wording | Tab::Languages => mail.source().is_of_older_form() && !mail.source().has_catalogues(),
        Tab::Brand | Tab::Files => false,
    };
    let Refused { language } = visit.form()?;
    Ok(EditorPage {
        done: asked.done,
        names_apps: visit.console.settings.apps.are_several(),
        tab,
        kind: mail.kind(),
        kinds: Options::labelled(draft.mails.iter().map(Mail::kind), mail.kind(), str::words),
        sections: Form { draft: &draft, view: &view, faults: findings.at_fields(&view) }.sections(tab),
        files: Options::new(source.files.keys(), &view.file),
        languages: source.languages().into_iter().map(str::to_owned).collect(),
        color: color_of(source, &draft.app),
        older: draft.mails.iter().filter(is_out_of_reach).map(Mail::kind).collect(),
        refused: language_tag(&language).err().filter(|_| !language.is_empty()).map(|why| (language, why)),
        preview: Preview::new(draft.path(), view, &mail.completed(), &draft.app),
        frame,
        findings,
        draft,
    })
}

struct Form<'a> {
    draft: &'a Draft,
    view: &'a View,
    faults: Vec<(&'a Field, String)>,
}

impl Form<'_> {
    fn sections(&self, tab: Tab) -> Vec<Section> {
        let mail = self.draft.mail(self.view.kind);
        let file = |path: &str| (Field::File(path.to_owned()), path.to_owned());
        let own_files = || {
            let compiled = [mail.source(), &mail.base]
                .into_iter()
                .find_map(|it| onceword_templates::Template::compile(it).ok());
            Vec::from_iter(compiled.iter().flat_map(|it| it.files_of(&self.view.locale)).map(file))
        };
        let fields = match tab {
            Tab::Wording if !mail.sentence_keys().is_empty() => return self.sentences(mail),
            Tab::Wording => own_files(),
            Tab::Brand => vec![
                (Field::Brand(BrandKey::Color), "Colour".to_owned()),
                (Field::Brand(BrandKey::Logo), "Address of the logo".to_owned()),
            ],
            Tab::Design if self.view.alone => {
                Vec::from_iter(own_files().pop().map(|(field, _)| (field, "The mail’s HTML".to_owned())))
            }
            Tab::Design => vec![(Field::Frame, "The design’s HTML".to_owned())],
            Tab::Files => vec![file(&self.view.file)],
            Tab::Languages => return Vec::new(),
        };
        let inputs = fields.into_iter().filter_map(|(field, label)| self.input(field, label, mail));
        vec![Section { title: String::new(), inputs: inputs.collect(), is_of_durations: false }]
    }

    fn sentences(&self, chosen: &Mail) -> Vec<Section> {
        let locale = &self.view.locale;
        let is_shown =
            |mail: &&Mail| (self.view.all || mail.kind() == chosen.kind()) && mail.has_language(locale);
        let section = |title: &str, is_of_durations| Section {
            title: title.to_owned(),
            inputs: Vec::new(),
            is_of_durations,
        };
        let mut sections = Vec::new();
        let mut shared = section("Shared by several kinds of mail", false);
        let mut durations = section("How a lifetime is worded", true);
        for mail in self.draft.mails.iter().filter(is_shown) {
            let mut own = section(&mail.kind().as_str().words(), false);
            let sentences = mail.sentence_keys().into_iter().map(|key| (key.words(), key, false));
            let lifetimes =
                mail.durations(locale).into_iter().map(|SentenceText { key, text }| (text, key, true));
            for (label, key, is_duration) in sentences.chain(lifetimes) {
                let field = Field::of_sentence(mail.kind(), key);
                let section = match field {
                    _ if is_duration => &mut durations,
                    Field::Sentence(None, _) => &mut shared,
                    _ => &mut own,
                };
                if section.inputs.iter().all(|input| input.field != field) {
                    section.inputs.extend(self.input(field, label, mail));
                }
            }
            sections.push(own);
        }
        sections.extend([shared, durations]);
        sections.retain(|section| !section.inputs.is_empty());
        sections
    }

    fn input(&self, field: Field, label: String, mail: &Mail) -> Option<Input> {
        let english = match &field {
            Field::Sentence(_, key) if !self.view.locale.starts_with("en") => {
                mail.source().phrases("en").get(key)
            }
            _ => None,
        };
        Some(Input {
            text: field.text(self.draft, self.view)?,
            fault: self
                .faults
                .iter()
                .filter(|(at, _)| **at == field)
                .map(|(_, fault)| fault.as_str())
                .collect(),
            kind: mail.kind(),
            field,
            label,
            english,
        })
    }
}
