//! How two mails differ, as their recipient would see it.

mod expiry;
mod fold;
mod looks;

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use onceword_contracts::{Address, RenderedMail};
use url::Url;

use self::expiry::is_about_expiry;
pub use self::fold::fold;
use crate::context::one_line;
use crate::html::{Page, links_in_text};

const MAX_ITEMS_SHOWN: usize = 5;
const MAX_CHARS_SHOWN: usize = 200;

/// They are invisible.
const DIRECTION_MARKS: [char; 7] =
    ['\u{61c}', '\u{200e}', '\u{200f}', '\u{2066}', '\u{2067}', '\u{2068}', '\u{2069}'];
const SENTENCE_ENDS: [char; 6] = ['.', '!', '?', '؟', '۔', '।'];
/// No space follows these.
const WIDE_SENTENCE_ENDS: [char; 3] = ['。', '！', '？'];

/// One side of a comparison. Another system's mail may lack a body.
#[derive(Debug, Clone)]
pub struct Reading {
    pub version: String,
    pub destinations: Vec<Address>,
    pub subject: String,
    pub text: String,
    pub html: String,
}

impl Reading {
    pub fn of(version: &str, mail: &RenderedMail) -> Self {
        Self {
            version: version.to_owned(),
            destinations: vec![mail.to.address.clone()],
            subject: mail.subject.expose().to_owned(),
            text: mail.text.expose().to_owned(),
            html: mail.html.expose().to_owned(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Aspect {
    Version,
    Destination,
    TextLinkHost,
    HtmlLinkHost,
    TextExpiry,
    HtmlExpiry,
    Subject,
    Text,
    Html,
    Picture,
    Color,
    /// The HTML differs in some other way. It has no items.
    Design,
}

impl Aspect {
    /// Whether it changes where a person is sent, or how long they believe they have.
    pub fn is_critical(self) -> bool {
        matches!(
            self,
            Self::Destination | Self::TextLinkHost | Self::HtmlLinkHost | Self::TextExpiry | Self::HtmlExpiry
        )
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Version => "version",
            Self::Destination => "destination",
            Self::TextLinkHost => "link host in the text body",
            Self::HtmlLinkHost => "link host in the HTML body",
            Self::TextExpiry => "expiry wording in the text body",
            Self::HtmlExpiry => "expiry wording in the HTML body",
            Self::Subject => "subject",
            Self::Text => "other wording in the text body",
            Self::Html => "other wording in the HTML body",
            Self::Picture => "pictures",
            Self::Color => "colours",
            Self::Design => "layout or links",
        }
    }
}

/// What only the old mail has, and what only the new one has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub aspect: Aspect,
    pub old: Vec<String>,
    pub new: Vec<String>,
}

/// Its `Display` is bounded, however large the mails are.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Comparison {
    pub differences: Vec<Difference>,
}

impl Comparison {
    /// Takes in what is new in a comparison of the same versions on other data.
    pub fn add(&mut self, other: Self) {
        for Difference { aspect, old, new } in other.differences {
            let Some(known) = self.differences.iter_mut().find(|known| known.aspect == aspect) else {
                self.differences.push(Difference { aspect, old, new });
                continue;
            };
            for (items, more) in [(&mut known.old, old), (&mut known.new, new)] {
                let unknown = Vec::from_iter(more.into_iter().filter(|item| !items.contains(item)));
                items.extend(unknown);
            }
        }
        self.differences.sort_by_key(|difference| difference.aspect as u8);
    }

    pub fn is_critical(&self) -> bool {
        self.differences.iter().any(|difference| difference.aspect.is_critical())
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Difference { aspect, old, new } in &self.differences {
            writeln!(f, "{} {}", if aspect.is_critical() { '!' } else { '~' }, aspect.title())?;
            for (sign, items) in [('-', old), ('+', new)] {
                for item in items.iter().take(MAX_ITEMS_SHOWN) {
                    let cut = if item.chars().count() > MAX_CHARS_SHOWN { "…" } else { "" };
                    writeln!(f, "    {sign} {:.MAX_CHARS_SHOWN$}{cut}", one_line(item))?;
                }
                if items.len() > MAX_ITEMS_SHOWN {
                    writeln!(f, "    {sign} and {} more", items.len() - MAX_ITEMS_SHOWN)?;
                }
            }
        }
        Ok(())
    }
}

pub fn compare(old: &Reading, new: &Reading) -> Comparison {
    let only_in = |these: &[String], those: &[String]| -> Vec<String> {
        let those: HashSet<&String> = those.iter().collect();
        these.iter().filter(|item| !those.contains(item)).cloned().collect()
    };
    let [old_page, new_page] = [old, new].map(|mail| Page::read_all(&mail.html));
    let differences = aspects(old, &old_page).into_iter().zip(aspects(new, &new_page)).filter_map(
        |((aspect, old), (_, new))| {
            let difference = Difference { aspect, old: only_in(&old, &new), new: only_in(&new, &old) };
            let is_only_spacing = old.join(" ") == new.join(" ");
            (!is_only_spacing && difference.old.len() + difference.new.len() > 0).then_some(difference)
        },
    );
    let mut differences = Vec::from_iter(differences);
    let has = |aspect| differences.iter().any(|it| it.aspect == aspect);
    let is_explained = has(Aspect::HtmlLinkHost) || has(Aspect::Picture);
    // Other words bring other elements.
    let is_reworded = has(Aspect::Html) || has(Aspect::HtmlExpiry);
    let [old_layout, new_layout] =
        [&old_page, &new_page].map(|page| looks::layout(page, !has(Aspect::Color)));
    if !is_explained && (old_layout != new_layout || !is_reworded && old_page.elements != new_page.elements) {
        differences.push(Difference { aspect: Aspect::Design, old: Vec::new(), new: Vec::new() });
    }
    Comparison { differences }
}

fn aspects(mail: &Reading, for_any_client: &Page) -> [(Aspect, Vec<String>); 11] {
    let page = Page::read(&mail.html);
    let by_topic = |text| sentences(text).into_iter().partition(|sentence| is_about_expiry(sentence));
    let (text_expiry, text) = by_topic(&mail.text);
    let (html_expiry, html) = by_topic(&page.text);
    let destinations = mail.destinations.iter().map(|address| address.canonical().expose().to_owned());
    [
        (Aspect::Version, vec![mail.version.clone()]),
        (Aspect::Destination, destinations.collect()),
        (Aspect::TextLinkHost, origins(links_in_text(&mail.text))),
        (Aspect::HtmlLinkHost, origins(for_any_client.links().chain(links_in_text(&for_any_client.text)))),
        (Aspect::TextExpiry, text_expiry),
        (Aspect::HtmlExpiry, html_expiry),
        (
            Aspect::Subject,
            vec![mail.subject.replace(DIRECTION_MARKS, "").split_whitespace().collect::<Vec<_>>().join(" ")],
        ),
        (Aspect::Text, text),
        (Aspect::Html, html),
        (Aspect::Picture, looks::pictures(for_any_client)),
        (Aspect::Color, looks::colors(for_any_client)),
    ]
}

/// With scheme and port, since a change to either also sends people elsewhere.
fn origins<'a>(links: impl Iterator<Item = &'a str>) -> Vec<String> {
    let urls = links.filter_map(|link| {
        let start = link.to_ascii_lowercase().find("http")?;
        Url::parse(link[start..].trim_end_matches(|c: char| c.is_ascii_punctuation())).ok()
    });
    let origins = urls.filter(Url::has_host).map(|url| url.origin().ascii_serialization());
    origins.collect::<BTreeSet<_>>().into_iter().collect()
}

/// A sentence ends at its punctuation, a link or an empty line, so wrapping and indentation change nothing.
fn sentences(text: &str) -> Vec<String> {
    let text = text.replace(DIRECTION_MARKS, "");
    let lines: Vec<&str> = text.lines().collect();
    let mut sentences = Vec::new();
    for paragraph in lines.split(|line| line.trim().is_empty()) {
        let words = paragraph.iter().flat_map(|line| line.split_whitespace());
        let words = Vec::from_iter(words.flat_map(|word| word.split_inclusive(WIDE_SENTENCE_ENDS)));
        sentences
            .extend(words.split_inclusive(|word| ends_sentence(word)).map(|sentence| sentence.join(" ")));
    }
    sentences
}

fn ends_sentence(word: &str) -> bool {
    // As in "15. Januar".
    let is_ordinal = word.strip_suffix('.').is_some_and(|rest| rest.parse::<u8>().is_ok());
    (word.ends_with(SENTENCE_ENDS) && !is_ordinal)
        || word.ends_with(WIDE_SENTENCE_ENDS)
        || word.contains("://")
}
