//! What a page about a version or a draft shows, as its URL says it.

use onceword_contracts::{MailKind, text_enum};
use onceword_publishing::Sample;
use onceword_settings::AppSettings;
use onceword_templates::{Template, TemplateSource};
use serde::Deserialize;

use crate::format::{Options, Text, listed};
use crate::page::with_query;

const MAX_KINDS_NAMED: usize = 3;

text_enum! {
    pub enum Tab {
        Brand = "brand",
        Wording = "wording",
        Design = "design",
        Languages = "languages",
        Files = "files",
    }
}

text_enum! {
    /// What the last form did.
    pub enum Done {
        Published = "published",
        RolledOut = "rolled-out",
        RolledBack = "rolled-back",
        Sent = "sent",
        Discarded = "discarded",
    }
}

impl Done {
    pub fn news(self) -> &'static str {
        match self {
            Self::Published => "Published. Nobody gets this version until you roll it out.",
            Self::RolledOut => "The rollout is in force.",
            Self::RolledBack => "Rolled back. Nobody gets this version now.",
            Self::Sent => "A provider has taken the test mail for your address.",
            Self::Discarded => "The draft is discarded.",
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct View {
    pub tab: Option<Tab>,
    pub kind: Option<MailKind>,
    pub locale: String,
    /// One of the ways in which the mail can read.
    pub case: String,
    pub file: String,
    /// Wording shows every kind of mail, or Design only this one.
    pub all: bool,
    pub alone: bool,
    pub done: Option<Done>,
}

impl View {
    /// Keeps the choice of the mail alone.
    pub fn in_tab(&self, tab: Tab) -> Self {
        Self { tab: Some(tab), kind: self.kind, locale: self.locale.clone(), ..Self::default() }
    }

    pub fn at(&self, path: &str) -> String {
        with_query(path, &self.pairs())
    }

    /// Those that are set.
    pub fn pairs(&self) -> Vec<(&'static str, &str)> {
        let flag = |is_set| if is_set { "true" } else { "" };
        let pairs = [
            ("tab", self.tab.map_or("", |tab| tab.as_str())),
            ("kind", self.kind.as_ref().map_or("", |kind| kind.as_str())),
            ("locale", &self.locale),
            ("case", &self.case),
            ("file", &self.file),
            ("all", flag(self.all)),
            ("alone", flag(self.alone)),
            ("done", self.done.map_or("", |done| done.as_str())),
        ];
        pairs.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }

    /// Names this mail and one of its own locales, and forgets the news.
    pub fn of(self, source: &TemplateSource, app: &AppSettings) -> Self {
        let languages = source.languages();
        let wishes = [self.locale.as_str(), &app.mail.default_locale, "en"];
        let closest = || Some(Template::compile(source).ok()?.resolve_locale(&wishes).to_owned());
        let listed = |wish: &&str| languages.contains(wish);
        let locale = Some(wishes[0]).filter(listed).map(str::to_owned).or_else(closest);
        let locale =
            locale.or_else(|| Some(wishes.into_iter().chain(languages.clone()).find(listed)?.to_owned()));
        Self { kind: Some(source.kind), locale: locale.unwrap_or_default(), done: None, ..self }
    }

    pub fn sample(&self) -> Sample {
        Sample { case: self.case.clone(), ..Sample::default() }
    }
}

/// For `choosers.html` and `preview.html`.
pub struct Preview {
    /// Of the version or the draft.
    pub path: String,
    pub view: View,
    pub locales: Options,
    pub cases: Options,
    pub subject: String,
}

impl Preview {
    /// `view` is what [`View::of`] gave for the source.
    pub fn new(path: String, view: View, source: &TemplateSource, app: &AppSettings) -> Self {
        let template = Template::compile(source).ok();
        let mail = template.as_ref().and_then(|it| view.sample().render(it, &view.locale, app).ok());
        Self {
            locales: Options::new(source.languages(), &view.locale),
            cases: Options::labelled(
                template.iter().flat_map(Template::sample_cases),
                &view.case,
                str::words,
            ),
            subject: mail.map(|mail| mail.subject.expose().to_owned()).unwrap_or_default(),
            path,
            view,
        }
    }

    pub fn picture(&self) -> String {
        let View { kind, locale, case, .. } = self.view.clone();
        View { kind, locale, case, ..View::default() }.at(&format!("{}/preview", self.path))
    }
}

/// `Signup and Password reset`, or `12 kinds of mail`.
pub fn named(kinds: &[MailKind]) -> String {
    match kinds.len() {
        ..=MAX_KINDS_NAMED => listed(&Vec::from_iter(kinds.iter().map(|kind| kind.as_str().words()))),
        count => format!("{count} kinds of mail"),
    }
}
