//! Minified CSS such as `@media(max-width:600px){#main{…}}` holds `{#`, which opens a template's comment.

use std::collections::BTreeMap;

use minijinja::machinery::tokenize;

use crate::Fault;

pub(super) fn taken_for_comments(files: &BTreeMap<String, String>) -> Vec<Fault> {
    let templates = files.iter().filter(|(path, _)| !path.ends_with(".toml"));
    templates.filter_map(|(path, text)| first_in(path, text)).collect()
}

fn first_in(path: &str, text: &str) -> Option<Fault> {
    let (start, selector) =
        comment_starts(text).into_iter().find_map(|at| Some((at, selector_at(text, at)?)))?;
    let message = format!(
        "`{{#{selector:.40}` is CSS, but `{{#` opens a comment: write `{{ #{selector:.40}`, \
         or put the style sheet between `{{% raw %}}` and `{{% endraw %}}`"
    );
    Some(Fault::after(path, &text.as_bytes()[..start], message))
}

/// Comments are what the tokenizer leaves out. It stops at one that has no end.
fn comment_starts(text: &str) -> Vec<usize> {
    let tokens = tokenize(text, false, Default::default()).map_while(Result::ok);
    let spans = tokens.map(|(_, span)| span.start_offset as usize..span.end_offset as usize);
    let mut starts = Vec::new();
    let mut at = 0;
    for span in spans.chain(std::iter::once(text.len()..text.len())) {
        while let Some(found) = text.get(at..span.start).and_then(|gap| gap.find("{#")) {
            starts.push(at + found);
            at = text[at + found..].find("#}").map_or(text.len(), |end| at + found + end);
        }
        at = at.max(span.end);
    }
    starts
}

/// What follows the `{#` at `start`, if that is a selector. A real comment may hold CSS, but whole rules.
fn selector_at(text: &str, start: usize) -> Option<&str> {
    let rest = &text[start + 2..];
    let comment = rest.split_once("#}").map(|(comment, _)| comment);
    let (selector, _) = comment.unwrap_or(rest).split_once('{')?;
    if selector.trim_start_matches(['-', '+']).starts_with(char::is_whitespace) {
        return None;
    }
    let depth = comment.unwrap_or(rest).chars().try_fold(0_usize, |depth, c| match c {
        '{' => Some(depth + 1),
        '}' => depth.checked_sub(1),
        _ => Some(depth),
    });
    let is_css = match depth {
        // It closes the brace of `{#`.
        None => true,
        Some(0) if comment.is_some() => false,
        Some(_) => is_in_style(&text[..start]),
    };
    is_css.then_some(selector)
}

fn is_in_style(before: &str) -> bool {
    let before = before.to_ascii_lowercase();
    before.rfind("<style") > before.rfind("</style")
}
