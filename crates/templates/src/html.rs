//! An HTML body as a mail client reads it.

use std::ops::Range;

use html5gum::{DefaultEmitter, Token, Tokenizer};

use crate::conditional;

/// Elements whose content is not shown.
const UNSEEN: [&str; 3] = ["script", "style", "title"];
const HIDING: [&str; 5] =
    ["display:none", "visibility:hidden", "opacity:0", "max-height:0", "max-height:0px"];
/// Elements that have no end tag.
const VOID: [&str; 6] = ["br", "hr", "img", "input", "link", "meta"];
/// Elements that end a paragraph.
pub(crate) const BLOCKS: [&str; 14] =
    ["blockquote", "div", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "p", "pre", "td", "th"];
/// Elements whose `href` is followed on a click. The last is how Outlook's buttons are drawn.
pub(crate) const CLICKED: [&str; 3] = ["a", "area", "v:roundrect"];

#[derive(Default)]
pub(crate) struct Page {
    /// What is shown, with an empty line between paragraphs.
    pub text: String,
    /// With each style sheet as a `style` attribute.
    pub attributes: Vec<Attribute>,
    pub elements: Vec<String>,
    pub comments: Vec<Range<usize>>,
    /// Elements that their own attributes hide, such as a preheader.
    hidden: Vec<Range<usize>>,
    /// Indexes of the `attributes` that are links with neither words nor a picture.
    pub blank_links: Vec<usize>,
}

pub(crate) struct Attribute {
    pub name: String,
    pub value: String,
    pub is_link: bool,
    /// In the HTML.
    pub bytes: Range<usize>,
}

impl Page {
    /// As clients other than Outlook for Windows show it.
    pub fn read(html: &str) -> Self {
        Self::tokenize(html, true)
    }

    /// Of the page that was [`Self::read`] from `html`: what is left without what is hidden, if anything is. A style
    /// sheet may hide more, unnoticed.
    pub fn without_hidden(&self, html: &str) -> Option<Self> {
        let starts = [0].into_iter().chain(self.hidden.iter().map(|it| it.end));
        let ends = self.hidden.iter().map(|it| it.start).chain([html.len()]);
        let shown = starts.zip(ends).filter_map(|(start, end)| html.get(start..end));
        (!self.hidden.is_empty()).then(|| Self::read(&String::from_iter(shown)))
    }

    /// With `has_raw_text`, what is in an element such as `<title>` is text up to its end tag.
    fn tokenize(html: &str, has_raw_text: bool) -> Self {
        // No mail client runs scripts, so all read what is in <noscript>.
        let html = overwrite(html, "<noscript", "<x-script");
        let mut emitter = DefaultEmitter::<usize>::new_with_span();
        emitter.naively_switch_states(has_raw_text);
        let string = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();

        let mut page = Self::default();
        let mut open_element = String::new();
        let mut blank_link = None;
        // Its name, its start, and how many of that name are open.
        let mut hiding: Option<(String, usize, usize)> = None;
        for Ok(token) in Tokenizer::new_with_emitter(html.as_str(), emitter) {
            match token {
                Token::StartTag(tag) => {
                    open_element = string(&tag.name);
                    page.break_at(&open_element);
                    page.elements.push(open_element.clone());
                    match &mut hiding {
                        Some((name, _, depth)) => *depth += usize::from(*name == open_element),
                        None if !VOID.contains(&&*open_element)
                            && tag.attributes.iter().any(|(name, value)| hides(name, &string(value))) =>
                        {
                            hiding = Some((open_element.clone(), tag.span.start, 1));
                        }
                        None => {}
                    }
                    let href = tag.attributes.keys().position(|name| *name == b"href");
                    match open_element.as_str() {
                        "a" => blank_link = href.map(|index| page.attributes.len() + index),
                        "img" | "svg" => blank_link = None,
                        _ => {}
                    }
                    page.attributes.extend(tag.attributes.iter().map(|(name, value)| Attribute {
                        name: string(name),
                        value: string(value),
                        is_link: *name == b"href" && CLICKED.contains(&open_element.as_str()),
                        bytes: value.span.start..value.span.end,
                    }));
                }
                Token::EndTag(tag) => {
                    open_element.clear();
                    page.break_at(&string(&tag.name));
                    page.blank_links.extend(blank_link.take_if(|_| tag.name == b"a"));
                    let closed = hiding.take_if(|(name, _, depth)| {
                        *depth -= usize::from(*name == string(&tag.name));
                        *depth == 0
                    });
                    page.hidden.extend(closed.map(|(_, start, _)| start..tag.span.end));
                }
                Token::Comment(comment) => page.comments.push(comment.span.start..comment.span.end),
                Token::String(sheet) if open_element == "style" => page.attributes.push(Attribute {
                    name: open_element.clone(),
                    value: string(&sheet),
                    is_link: false,
                    bytes: sheet.span.start..sheet.span.end,
                }),
                Token::String(text) if !UNSEEN.contains(&open_element.as_str()) => {
                    let text = string(&text).replace('\n', " ");
                    blank_link.take_if(|_| !text.trim().is_empty());
                    page.text.push_str(&text);
                }
                _ => {}
            }
        }
        page
    }

    /// With whatever any client reads. What hides a tag from one, such as a `<title>` in a conditional
    /// comment or in an `<svg>`, does not hide it from another. So an attribute may be here several times.
    pub fn read_all(html: &str) -> Self {
        let opened = conditional::opened(html);
        let mut page = Self::read(&opened);
        page.attributes.extend(Self::tokenize(&opened, false).attributes);
        if opened != html {
            page.attributes.extend(Self::read(html).attributes);
        }
        page
    }

    /// `None` if Outlook skips nothing.
    pub fn read_as_outlook(html: &str) -> Option<Self> {
        let kept = conditional::kept_by_outlook(html);
        (kept != html).then(|| Self::read(&conditional::opened(&kept)))
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        self.attributes.iter().filter(|attribute| attribute.is_link).map(|link| link.value.trim())
    }

    fn break_at(&mut self, element: &str) {
        if BLOCKS.contains(&element) {
            self.text.push_str("\n\n");
        } else if element == "br" {
            self.text.push('\n');
        }
    }
}

fn hides(attribute: &[u8], value: &str) -> bool {
    let style = || value.to_ascii_lowercase().replace(char::is_whitespace, "").replace("!important", "");
    attribute == b"hidden" || attribute == b"style" && style().split(';').any(|rule| HIDING.contains(&rule))
}

/// Replaces in any letter case. `with` is as long as `lowercase`, so every position stays.
fn overwrite(html: &str, lowercase: &str, with: &str) -> String {
    let mut changed = html.to_owned();
    for (at, _) in html.match_indices('<') {
        let range = at..at + lowercase.len();
        if html.get(range.clone()).is_some_and(|found| found.eq_ignore_ascii_case(lowercase)) {
            changed.replace_range(range, with);
        }
    }
    changed
}

/// The words of a text that are links, without the angle brackets that may enclose them.
pub(crate) fn links_in_text(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || c == '<' || c == '>').filter(|word| word.contains("://"))
}
