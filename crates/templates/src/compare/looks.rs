//! What an HTML body looks like, apart from its words.

use std::collections::BTreeSet;

use crate::html::Page;

pub(super) fn pictures(page: &Page) -> Vec<String> {
    let sources = page.attributes.iter().filter(|it| ["src", "background"].contains(&&*it.name));
    BTreeSet::from_iter(sources.map(|it| it.value.trim().to_owned())).into_iter().collect()
}

/// Those that are written as `#rrggbb` or `#rgb`. Any other counts as layout.
pub(super) fn colors(page: &Page) -> Vec<String> {
    let styles = page.attributes.iter().filter(|it| ["style", "bgcolor", "color"].contains(&&*it.name));
    let codes = styles.flat_map(|it| it.value.split('#').skip(1)).map(|rest| &rest[..code_length(rest)]);
    let codes = codes.filter(|code| !code.is_empty()).map(|code| format!("#{}", code.to_ascii_lowercase()));
    BTreeSet::from_iter(codes).into_iter().collect()
}

/// Every attribute without its spaces. Colours are left out where they are reported by themselves.
pub(super) fn layout(page: &Page, has_colors: bool) -> Vec<(&str, String)> {
    let plain = |value: &str| {
        let parts = value.split('#').map(|rest| if has_colors { rest } else { &rest[code_length(rest)..] });
        parts.flat_map(str::split_whitespace).collect()
    };
    // A sentence gives its values a direction.
    page.attributes
        .iter()
        .filter(|it| it.name != "dir")
        .map(|it| (it.name.as_str(), plain(&it.value)))
        .collect()
}

fn code_length(after_sign: &str) -> usize {
    let digits = after_sign.bytes().take_while(u8::is_ascii_hexdigit).count();
    if [3, 6].contains(&digits) { digits } else { 0 }
}
