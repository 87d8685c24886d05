//! What a design brings along from the tool that made it, and what would then reach a reader broken.

use std::collections::HashSet;

use url::Url;

use super::MAX_FAULTS;
use super::literal::{FILLER, Literal};
use crate::html::{Attribute, Page};
use crate::{FRAME, Fault, Template, TemplateSource};

/// How other systems mark a value that they fill in.
const MERGE_TAGS: [(&str, &str); 9] = [
    ("*|", "|*"),
    ("%%", "%%"),
    ("${", "}"),
    ("<%", "%>"),
    ("[%", "%]"),
    ("[[", "]]"),
    ("[", "]"),
    ("%", "%"),
    ("{", "}"),
];
const FRAME_NAMES: &str = "`{{ recipient }}`, `{{ brand.name }}`, `{{ brand.logo_url }}`, `{{ brand.support_url }}`; \
                           the greeting, the code and the link come with the mail's own text";
const MAX_MERGE_TAG_BYTES: usize = 80;

const UNCOMPILED: [(&str, &str); 3] = [
    ("<mjml", "this is MJML, which no mail client reads; ask for the HTML that MJML exports, and use that"),
    ("<mj-", "this is MJML, which no mail client reads; ask for the HTML that MJML exports, and use that"),
    (" className=", "this is a React component; ask for the HTML that React Email exports, and use that"),
];

/// A file that is not what its name says. Other faults in it would only mislead.
pub(super) fn wrong_format(files: &[Literal<'_>]) -> Vec<Fault> {
    let in_file = |file: &Literal<'_>| {
        let find = |start: &str| file.text.to_ascii_lowercase().find(start);
        let (at, message) = match file.is_html() {
            true => UNCOMPILED
                .into_iter()
                .find_map(|(mark, message)| Some((file.text.find(mark)?, message)))
                .or_else(|| {
                    Some((
                        find("&lt;html")?,
                        "readers would see this HTML as text; copy it from the .html file itself",
                    ))
                })?,
            false => {
                (find("<html").or_else(|| find("<table"))?, "this is HTML, and a .txt file is plain text")
            }
        };
        Some(file.fault_at(at, message))
    };
    files.iter().filter_map(in_file).collect()
}

pub(super) fn left_over(source: &TemplateSource, files: &[Literal<'_>], template: &Template) -> Vec<Fault> {
    let mut faults = Vec::from_iter(frame_without_text(source));
    for file in files {
        let page = if file.is_html() { Page::read_all(&file.text) } else { Page::default() };
        let is_comment = |at: usize| {
            page.comments
                .get(page.comments.partition_point(|it| it.end <= at))
                .is_some_and(|it| it.contains(&at))
        };
        let tags = merge_tags(&file.text).filter(|(at, _)| !is_comment(*at));
        let mut found = Vec::from_iter(tags.take(MAX_FAULTS).map(|(at, tag)| {
            let names = names_for(file.path, source, template);
            (at, format!("nothing fills in `{tag}`, so readers would see it as it is; remove it, or use one of {names}"))
        }));
        let anchors = page.attributes.iter().filter(|it| ["id", "name"].contains(&&*it.name));
        let anchors = HashSet::from_iter(anchors.map(|it| it.value.as_str()));
        let broken =
            page.attributes.iter().filter_map(|it| Some((it.bytes.start, broken_address(it, &anchors)?)));
        found.extend(broken.take(3 * MAX_FAULTS));
        let blank = page.blank_links.iter().map(|&index| &page.attributes[index]);
        let message =
            "this link has no words, so nobody can click it; put `{{ t.button }}` before its `</a>`";
        let own = blank.filter(|link| link.value.starts_with(FILLER)).take(MAX_FAULTS);
        found.extend(own.map(|link| (link.bytes.start, message.to_owned())));
        found.sort();
        faults.extend(found.into_iter().map(|(at, message)| file.fault_at(at, message)));
    }
    faults.dedup();
    faults
}

/// A design that goes around every kind of mail cannot count on the values of one.
pub(super) fn names_for(path: &str, source: &TemplateSource, template: &Template) -> String {
    if path == FRAME && source.takes_frame() { FRAME_NAMES.into() } else { template.value_names() }
}

fn frame_without_text(source: &TemplateSource) -> Option<Fault> {
    let is_lacking = source.takes_frame() && !source.files[FRAME].contains("block content");
    let message = "the design has no place for the mail's own text; \
                   put `{% block content %}{% endblock %}` where that belongs (in the console, Insert does it)";
    is_lacking.then(|| Fault::in_file(FRAME, message))
}

/// Each with its place, in order.
pub(super) fn merge_tags(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end_of_last = 0;
    text.match_indices(['*', '%', '$', '<', '[', '{']).filter_map(move |(at, _)| {
        let near = &text[at..text.floor_char_boundary(at + MAX_MERGE_TAG_BYTES)];
        let tag = MERGE_TAGS.into_iter().filter(|_| at >= end_of_last).find_map(|(open, close)| {
            let (name, _) = near.strip_prefix(open)?.split_once(close)?;
            is_merged_name(&text[..at], open, name).then(|| &near[..open.len() + name.len() + close.len()])
        })?;
        end_of_last = at + tag.len();
        Some((at, tag))
    })
}

/// CSS has braces too, and a link has percent signs.
fn is_merged_name(before: &str, open: &str, name: &str) -> bool {
    let is_of = |name: &str, signs: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
    };
    match open {
        "%" => {
            let is_word = name.len() > 3 && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
            // An escape of two letters, such as `%AD`, is a character's later byte, so it follows another escape.
            let is_escape = before.bytes().nth_back(2) == Some(b'%');
            is_word && !is_escape || name.starts_with("recipient.") && is_of(name, "_.")
        }
        "[" => {
            let is_selector = before.ends_with(|c: char| c.is_ascii_alphanumeric());
            let lowercase = name.to_ascii_lowercase();
            !is_selector
                && is_of(name, "_ ")
                && ["name", "link", "url"].iter().any(|it| lowercase.ends_with(it))
        }
        "{" => is_of(name, "_."),
        _ => is_of(name.trim_matches([' ', '=', '_', '@']), "_.:- "),
    }
}

fn broken_address(attribute: &Attribute, anchors: &HashSet<&str>) -> Option<String> {
    let value = attribute.value.trim();
    match attribute.name.as_str() {
        "href" if attribute.is_link => broken_link(value, anchors),
        "srcset" => value.split(", ").find_map(|choice| broken_picture(choice.split_whitespace().next()?)),
        "href" | "src" | "background" => broken_picture(value),
        "style" => value.split("url(").skip(1).find_map(|rest| {
            let address = rest.split(')').next()?.trim_matches([' ', '"', '\'']);
            // Outlook's shapes and embedded fonts.
            broken_picture(Some(address).filter(|it| !it.starts_with('#') && !it.starts_with("data:"))?)
        }),
        _ => None,
    }
}

fn broken_link(address: &str, anchors: &HashSet<&str>) -> Option<String> {
    let works =
        address.strip_prefix('#').map_or_else(|| is_reachable(address), |name| anchors.contains(name));
    (!works).then(|| {
        format!(
            "the link `href=\"{}\"` leads nowhere in a mail; give it a whole address that begins with https://, \
             or remove it (a design for one kind of mail can have `{{{{ link }}}}` there)",
            shown(address)
        )
    })
}

fn broken_picture(address: &str) -> Option<String> {
    let is_embedded = ["data:", "cid:"].iter().any(|scheme| address.starts_with(scheme));
    (is_embedded || !is_reachable(address)).then(|| {
        format!(
            "`{}` would not load, because a mail carries no files; put it on the web and give its whole address, \
             which begins with https://, or write `{{{{ brand.logo_url }}}}` for the logo",
            shown(address)
        )
    })
}

/// Another check names a merge tag, and the value of a template's own tag is not known here.
fn is_reachable(address: &str) -> bool {
    let fixed_start = address.split(FILLER).next().unwrap_or_default();
    if address.starts_with(FILLER) || merge_tags(address).next().is_some() {
        return true;
    }
    let is_local = |url: Url| {
        ["file", "blob", "about", "javascript", "localhost"].contains(&url.scheme())
            || url.scheme().len() == 1
            || url.host_str() == Some("localhost")
    };
    let completed = if fixed_start == address { address.to_owned() } else { format!("{fixed_start}1") };
    Url::parse(&completed).is_ok_and(|url| !is_local(url))
}

fn shown(address: &str) -> String {
    format!("{:.60}", Vec::from_iter(address.split(FILLER).filter(|part| !part.is_empty())).join("…"))
}
