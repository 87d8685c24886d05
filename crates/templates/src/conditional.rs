//! Conditional comments, such as `<!--[if mso]>…<![endif]-->`. Only Outlook for Windows obeys them.

use std::cmp::Ordering;
use std::ops::Range;

/// Every Outlook since 2016.
const OUTLOOK_VERSION: u32 = 16;
/// Bounds the recursion of [`holds_in_outlook`].
const MAX_MARKER_BYTES: usize = 200;

/// `<![if …]>` or `<![endif]>`, with or without a comment's hyphens.
struct Marker<'a> {
    bytes: Range<usize>,
    /// `None` at an `endif`.
    condition: Option<&'a str>,
}

fn markers(lowercase: &str) -> impl Iterator<Item = Marker<'_>> {
    lowercase.match_indices("<!").filter_map(|(start, _)| {
        let rest = &lowercase[start..lowercase.floor_char_boundary(start + MAX_MARKER_BYTES)];
        let (tag, _) = rest.split_once('>')?;
        let (inside, _) = tag[2..].trim_start_matches('-').trim_start().strip_prefix('[')?.split_once(']')?;
        let condition = if inside.trim() == "endif" { None } else { Some(inside.trim().strip_prefix("if")?) };
        Some(Marker { bytes: start..start + tag.len() + 1, condition })
    })
}

/// With what is inside each as ordinary HTML. Every position stays.
pub(crate) fn opened(html: &str) -> String {
    let mut opened = html.to_owned();
    for Marker { bytes, .. } in markers(&html.to_ascii_lowercase()) {
        if html[bytes.start..].starts_with("<!--") {
            opened.replace_range(bytes.start..bytes.start + 4, "<!  ");
        }
    }
    opened
}

/// Without the sections that Outlook skips.
pub(crate) fn kept_by_outlook(html: &str) -> String {
    let mut kept = String::new();
    let mut from = 0;
    let mut skipped_depth = 0_usize;
    for Marker { bytes, condition } in markers(&html.to_ascii_lowercase()) {
        match (condition, skipped_depth) {
            (Some(condition), 0) if !holds_in_outlook(condition) => {
                kept.push_str(html.get(from..bytes.start).unwrap_or_default());
                skipped_depth = 1;
            }
            (_, 0) => {}
            (Some(_), _) => skipped_depth += 1,
            (None, _) => (from, skipped_depth) = (bytes.end, skipped_depth - 1),
        }
    }
    if skipped_depth == 0 { kept + &html[from..] } else { kept }
}

/// For a condition such as `(gte mso 9)|(!ie)`.
fn holds_in_outlook(condition: &str) -> bool {
    let condition = condition.trim();
    if let Some((left, right)) = split_outside_brackets(condition, '|') {
        holds_in_outlook(left) || holds_in_outlook(right)
    } else if let Some((left, right)) = split_outside_brackets(condition, '&') {
        holds_in_outlook(left) && holds_in_outlook(right)
    } else if let Some(negated) = condition.strip_prefix('!') {
        !holds_in_outlook(negated)
    } else if let Some(inner) = condition.strip_prefix('(') {
        holds_in_outlook(inner.strip_suffix(')').unwrap_or(inner))
    } else {
        let order = |version: &str| version.parse().ok().map(|version| OUTLOOK_VERSION.cmp(&version));
        match Vec::from_iter(condition.split_whitespace())[..] {
            ["mso" | "true"] | ["vml", ..] | ["gte", "vml", _] => true,
            ["mso", version] => order(version).is_some_and(Ordering::is_eq),
            ["gte", "mso", version] => order(version).is_some_and(Ordering::is_ge),
            ["gt", "mso", version] => order(version).is_some_and(Ordering::is_gt),
            ["lte", "mso", version] => order(version).is_some_and(Ordering::is_le),
            ["lt", "mso", version] => order(version).is_some_and(Ordering::is_lt),
            _ => false,
        }
    }
}

fn split_outside_brackets(condition: &str, operator: char) -> Option<(&str, &str)> {
    let mut depth = 0;
    condition.split_once(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0 && c == operator
    })
}
