//! Which locale a reader gets.

use onceword_contracts::MailKind;
use onceword_templates::Template;

use crate::{built_in_template, newest_template, version_with};

fn version_in(tags: &[&str]) -> Template {
    let mut source = version_with(MailKind::SIGNUP, &[]);
    for (path, text) in source.files.extract_if(.., |path, _| path.starts_with("en/")).collect::<Vec<_>>() {
        source.files.extend(tags.iter().map(|tag| (path.replacen("en", tag, 1), text.clone())));
    }
    Template::compile(&source).unwrap()
}

#[test]
fn a_locale_is_found_exactly_then_by_language_then_by_the_next_wish() {
    let template = built_in_template(MailKind::SIGNUP);
    for (wanted, found) in [
        (&["pt-BR"][..], "pt-BR"),
        (&["pt_br"], "pt-BR"),
        (&["pt-PT", "es"], "pt-BR"),
        (&[" PT "], "pt-BR"),
        (&["es_ES.UTF-8"], "es"),
        (&["es-not a tag"], "es"),
        (&["xx", "es-419"], "es"),
        (&["xx", "", "*", "und"], "en"),
        (&[], "en"),
    ] {
        assert_eq!(template.resolve_locale(wanted), found, "{wanted:?}");
    }
}

#[test]
fn without_english_the_first_locale_is_the_fallback() {
    let template = version_in(&["fr", "pt-BR", "pt-PT"]);
    assert_eq!(template.resolve_locale(&["en"]), "fr");
    assert_eq!(template.resolve_locale(&["pt_pt"]), "pt-PT");
}

#[test]
fn script_and_region_choose_among_the_locales_of_one_language() {
    let template = version_in(&["en-GB", "en-US", "es", "es-MX", "sr", "sr-Latn", "zh-CN", "zh-TW"]);
    for (wish, found) in [
        ("zh-HK", "zh-TW"),
        ("zh-MO", "zh-TW"),
        ("zh-Hant", "zh-TW"),
        ("zh-Hans-HK", "zh-CN"),
        ("zh-SG", "zh-CN"),
        ("zh", "zh-CN"),
        ("en", "en-US"),
        ("en-AU", "en-GB"),
        ("es-AR", "es-MX"),
        ("es-ES", "es"),
        ("sr-ME", "sr-Latn"),
        ("sr-RS", "sr"),
    ] {
        assert_eq!(template.resolve_locale(&[wish]), found, "{wish}");
    }
    assert_eq!(version_in(&["en", "zh-CN"]).resolve_locale(&["zh-HK"]), "zh-CN");
}

#[test]
fn what_browsers_and_phones_ask_for_finds_a_built_in_language() {
    let template = newest_template(MailKind::SIGNUP);
    for (wish, found) in [
        ("de-CH", "de"),
        ("pt", "pt-BR"),
        ("pt-AO", "pt-PT"),
        ("zh-TW", "zh-Hant"),
        ("zh-CN", "zh-Hans"),
        ("no", "nb"),
        ("nn-NO", "nb"),
        ("iw-IL", "he"),
        ("in_ID", "id"),
        ("tl", "fil"),
        ("sr-Latn-RS", "sr"),
        ("ar-EG-u-nu-arab", "ar"),
        ("is", "en"),
    ] {
        assert_eq!(template.resolve_locale(&[wish]), found, "{wish}");
    }
}

#[test]
fn a_list_limits_the_choice() {
    let template = newest_template(MailKind::SIGNUP);
    for (wanted, allowed, found) in [
        (&["fr", "de-AT"][..], &["en", "de"][..], "de"),
        (&["fr"], &["de", "en"], "en"),
        (&["fr"], &["nl", "de"], "nl"),
        (&["pt-PT"], &["en", "pt"], "pt-PT"),
        (&["pt-PT"], &["en", "pt-BR"], "pt-BR"),
        (&["zh-HK"], &["zh-CN", "zh-TW"], "zh-Hant"),
        (&["fr"], &["is"], "en"),
    ] {
        assert_eq!(template.resolve_locale_among(wanted, allowed), found, "{wanted:?} among {allowed:?}");
    }
}

#[test]
fn the_same_language_comes_before_a_relative_in_cldr() {
    // CLDR makes Indian English the parent of Hindi in Latin letters.
    for wish in ["en-GB", "en-IN", "en-AU"] {
        assert_eq!(version_in(&["en", "hi-Latn"]).resolve_locale(&[wish]), "en");
        assert_eq!(version_in(&["fr", "hi-Latn"]).resolve_locale(&[wish, "fr"]), "fr");
    }
    assert_eq!(version_in(&["en", "hi"]).resolve_locale(&["hi-Latn"]), "hi");
    assert_eq!(version_in(&["nb-SJ", "no"]).resolve_locale(&["nb"]), "nb-SJ");
}

#[test]
fn only_the_start_of_a_long_wish_is_read() {
    let template = version_in(&["en", "hy", "hyw", "zh-CN", "zh-TW"]);
    let variants = String::from_iter((10_000..20_000).map(|number| format!("-{number}")));
    // This variant makes it another language.
    assert_eq!(template.resolve_locale(&["hy-10000-arevmda"]), "hyw");
    assert_eq!(template.resolve_locale(&[&format!("hy{variants}-arevmda")]), "hy");
    for tail in [variants, "-é".repeat(20_000), "-".repeat(60_000)] {
        assert_eq!(template.resolve_locale(&[&format!("zh-HK{tail}")]), "zh-TW");
    }
}
