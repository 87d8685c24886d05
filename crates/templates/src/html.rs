//! An HTML body as a mail client reads it.

use std::ops::Range;

use html5gum::{DefaultEmitter, Token, Tokenizer};

/// Elements whose content is not shown.
const UNSEEN: [&str; 3] = ["script", "style", "title"];
/// Elements that end a paragraph.
const BLOCKS: [&str; 14] =
    ["blockquote", "div", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "p", "pre", "td", "th"];
/// Elements whose `href` is followed on a click. The last is how Outlook's buttons are drawn.
const CLICKED: [&str; 3] = ["a", "area", "v:roundrect"];

#[derive(Default)]
pub(crate) struct Page {
    /// What is shown, with an empty line between paragraphs.
    pub text: String,
    /// With each style sheet as a `style` attribute.
    pub attributes: Vec<Attribute>,
}

pub(crate) struct Attribute {
    pub name: String,
    pub value: String,
    pub is_link: bool,
    /// In the HTML.
    pub bytes: Range<usize>,
}

impl Page {
    pub fn read(html: &str) -> Self {
        // Outlook reads what is inside conditional comments. The lengths are kept, and so the positions.
        let html = html.replace("<!--[if", "<!  [if").replace("<![endif]-->", "<![endif]  >");
        let mut emitter = DefaultEmitter::<usize>::new_with_span();
        emitter.naively_switch_states(true);
        let string = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();

        let mut page = Self::default();
        let mut open_element = String::new();
        for Ok(token) in Tokenizer::new_with_emitter(html.as_str(), emitter) {
            match token {
                Token::StartTag(tag) => {
                    open_element = string(&tag.name);
                    page.break_at(&open_element);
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
                }
                Token::String(sheet) if open_element == "style" => page.attributes.push(Attribute {
                    name: open_element.clone(),
                    value: string(&sheet),
                    is_link: false,
                    bytes: sheet.span.start..sheet.span.end,
                }),
                Token::String(text) if !UNSEEN.contains(&open_element.as_str()) => {
                    page.text.push_str(&string(&text).replace('\n', " "));
                }
                _ => {}
            }
        }
        page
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

/// The words of a text that are links, without the angle brackets that may enclose them.
pub(crate) fn links_in_text(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || c == '<' || c == '>').filter(|word| word.contains("://"))
}
