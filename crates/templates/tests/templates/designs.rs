//! What MJML, React Email and Maizzle compile. `tests/designs` has the sources, and records the output.

use std::fs;

use onceword_contracts::MailKind;
use onceword_templates::{TemplateSource, check};

use crate::{assert_refused, source_of};

const COMPILED: [&str; 6] = [
    "mjml.plain",
    "mjml.minified",
    "react-email.plain",
    "react-email.minified",
    "maizzle.plain",
    "maizzle.minified",
];

fn compiled(name: &str) -> String {
    fs::read_to_string(format!("{}/tests/designs/compiled/{name}.html", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn version(html: &str) -> TemplateSource {
    let mut source = source_of(MailKind::PASSWORD_RESET, "onceword-2").renamed("designed").unwrap();
    source.files.get_mut("manifest.toml").unwrap().insert_str(0, "only = [\"en\", \"ar\"]\n");
    source.files.insert("body.html".to_owned(), html.to_owned());
    source
}

fn place_of(html: &str, part: &str) -> String {
    format!("body.html:{}", html.split_once(part).unwrap().0.split('\n').count())
}

#[test]
fn each_tools_output_passes_plain_and_minified() {
    for name in COMPILED {
        let template = check(&version(&compiled(name))).unwrap_or_else(|faults| panic!("{name}: {faults}"));
        let mail = template.render(&template.full_sample("en")).unwrap();
        for part in
            ["Reset your password", "font-size", "href=\"https://app.example.com/reset?token=sample-token\""]
        {
            assert!(mail.html.expose().contains(part), "{name} lacks {part}");
        }
    }
}

#[test]
fn a_minified_rule_for_an_id_is_named_with_a_remedy_that_works() {
    for html in ["mjml.minified-id", "maizzle.minified-id"].map(compiled) {
        assert_refused(&version(&html), &place_of(&html, "{#title"), "write `{ #title`");
        check(&version(&html.replace("{#title", "{ #title"))).unwrap();
    }
}

#[test]
fn a_quote_that_react_escaped_is_named_with_its_remedy() {
    let html = compiled("react-email.quoted");
    assert_refused(&version(&html), &place_of(&html, "&#x27;"), "raw HTML");
}

#[test]
fn a_link_that_only_outlook_would_fetch_is_refused() {
    for html in ["mjml.plain", "mjml.minified", "maizzle.plain", "maizzle.minified"].map(compiled) {
        let (before, after) = html.split_once("<v:fill").unwrap();
        let leaking = format!("{before}<v:fill{}", after.replacen("sky.png", "sky.png?{{ reset_url }}", 1));
        assert_refused(&version(&leaking), &place_of(&leaking, "sky.png?"), "an image's host");
    }
}
