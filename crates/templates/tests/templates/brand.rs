//! A version's own colour and logo, and the other changes that the console's editor makes.

use onceword_contracts::MailKind;
use onceword_templates::{
    Aspect, BrandKey, Reading, Template, TemplateSource, all_built_in, check, compare, duration_keys, fold,
    language_tag,
};

use crate::{assert_refused, mail_in, newest_source, newest_template, source_of};

fn reading(source: &TemplateSource, locale: &str) -> Reading {
    let template = Template::compile(source).unwrap();
    Reading::of("", &template.render(&template.full_sample(locale)).unwrap())
}

fn branded(source: &TemplateSource) -> TemplateSource {
    let mut copy = source.renamed("branded").unwrap();
    copy.set_brand(BrandKey::Color, &BrandKey::Color.read("Gold").unwrap()).unwrap();
    copy.set_brand(BrandKey::Logo, "https://cdn.example.com/logo.png").unwrap();
    copy
}

#[test]
fn every_built_in_mail_takes_the_colour_and_the_logo_of_its_copy() {
    for source in all_built_in() {
        let html = reading(&branded(&source), "en").html;
        let name = format!("{} {}", source.kind, source.version);
        assert!(html.contains("src=\"https://cdn.example.com/logo.png\""), "{name}");
        assert!(!["#4a54e1", "#3f48cc", "#a5b0ff"].iter().any(|old| html.contains(old)), "{name}");
        if source.kind == MailKind::PASSWORD_RESET {
            assert!(html.contains("background:#ffd700") && html.contains("color:#000000;text-dec"), "{name}");
            check(&branded(&source)).unwrap();
        }
    }
}

#[test]
fn a_colour_or_a_logo_that_no_reader_would_see_is_refused_at_its_line() {
    for (line, cause) in [
        ("color = \"tael\"", "expected a colour"),
        ("logo_url = \"images/logo.png\"", "address on the web"),
        ("logo_url = \"https://example.com/logo.SVG\"", "no SVG"),
    ] {
        let mut source = newest_source(MailKind::SIGNUP);
        let manifest = source.files.get_mut("manifest.toml").unwrap();
        manifest.push_str(&format!("[brand]\n{line}"));
        let place = format!("manifest.toml:{}", manifest.lines().count());
        assert_refused(&source, &place, cause);
    }
}

#[test]
fn a_comparison_tells_a_change_of_looks_and_folds_what_languages_share() {
    let old = newest_source(MailKind::PASSWORD_RESET);
    let aspects = |new: &TemplateSource| {
        Vec::from_iter(
            compare(&reading(&old, "en"), &reading(new, "en")).differences.iter().map(|it| it.aspect),
        )
    };
    assert!(aspects(&branded(&old)).ends_with(&[Aspect::Picture, Aspect::Color]));
    assert_eq!(
        aspects(&crate::edited(old.clone(), "layout.html", "size:18px", "size:30px")),
        [Aspect::Design]
    );

    let mut new = old.renamed("new").unwrap();
    new.set_brand(BrandKey::Color, "#008080").unwrap();
    new.set_sentence("de", "title", "Neu").unwrap();
    let compared = ["de", "en", "fr"].map(|tag| (tag, compare(&reading(&old, tag), &reading(&new, tag))));
    let folded = fold(&compared).into_iter().map(|(tags, it)| (tags, it.differences[0].aspect));
    assert_eq!(Vec::from_iter(folded), [(vec!["de"], Aspect::Text), (vec!["de", "en", "fr"], Aspect::Color)]);
}

#[test]
fn an_older_copy_moves_to_the_newest_form_with_its_sentences_and_brand() {
    let mut copy = branded(&source_of(MailKind::PASSWORD_RESET, "onceword-2"));
    copy.set_sentence("de", "title", "Unser Titel").unwrap();
    assert!(copy.is_of_older_form() && !copy.takes_frame());
    copy.move_to_newest_form().unwrap();
    assert!(!copy.is_of_older_form() && copy.takes_frame());
    check(&copy).unwrap();
    let html = reading(&copy, "de").html;
    assert!(html.contains("Unser Titel") && html.contains("#ffd700"));
}

#[test]
fn a_language_starts_from_a_close_relative_and_has_a_key_for_each_plural() {
    let mut source = newest_source(MailKind::SIGNUP).renamed("v2").unwrap();
    for tag in ["nn", "de-CH"] {
        source.add_language(tag).unwrap();
    }
    check(&source).unwrap();
    assert_eq!(source.phrases("nn").get("minute.other"), source.phrases("nb").get("minute.other"));

    source.add_language("cy").unwrap();
    assert_eq!(source.phrases("cy").get("subject"), None);
    assert_eq!(duration_keys("cy").len(), 4 * 6);
    source.set_sentence("cy", "intro", "Croeso i {brnad}").unwrap();
    assert!(source.languages().contains(&"cy"), "a typo hides no language");
    let fault = &check(&source).unwrap_err().0[0];
    assert_eq!(source.sentence_at(fault), Some(("cy", "intro".to_owned())));

    source.keep_languages(|tag| ["de", "nn"].contains(&tag)).unwrap();
    assert_eq!(Vec::from_iter(check(&source).unwrap().locales()), ["de", "nn"]);
}

#[test]
fn a_tag_gets_its_usual_spelling_and_a_countrys_code_the_language_that_was_meant() {
    for (typed, tag) in
        [(" de_ch", "de-CH"), ("CY", "cy"), ("iw", "he"), ("ger", "de"), ("zh-CHT", "zh-Hant")]
    {
        assert_eq!(language_tag(typed).as_deref(), Ok(tag));
    }
    for (typed, meant) in [
        ("cz", "`cs`"),
        ("jp", "`ja`"),
        ("kr", "`ko`"),
        ("dk-DK", "`da`"),
        ("qq", "no language"),
        ("ve", "`ve-ZA`"),
    ] {
        assert!(
            language_tag(typed).is_err_and(|why| why.contains(meant)),
            "{typed}: {:?}",
            language_tag(typed)
        );
    }
    let mut source = newest_source(MailKind::SIGNUP).renamed("v2").unwrap();
    source.files.insert("languages/cz.toml".into(), source.files["languages/en.toml"].clone());
    assert_refused(&source, "languages/cz.toml", "`cs`");
    assert_eq!(newest_template(MailKind::SIGNUP).resolve_locale(&["zh-CHT"]), "zh-Hant");
}

#[test]
fn a_language_without_names_of_months_gets_its_dates_in_figures() {
    let mut source = newest_source(MailKind::SIGNUP).renamed("v2").unwrap();
    source.files.insert("languages/grc.toml".into(), source.files["languages/en.toml"].clone());
    check(&source).unwrap();
    assert!(reading(&source, "grc").text.contains("2030-01-15 09:10 UTC"));
}

#[test]
fn a_brand_that_ends_in_a_full_stop_gets_no_second_one() {
    let template = newest_template(MailKind::SIGNUP);
    let mut model = template.full_sample("en");
    model.brand.name = "Acme Inc.".into();
    let mail = mail_in(&template, model, None);
    assert!(
        mail.text.expose().contains("for Acme Inc.\n") && mail.html.expose().contains("for Acme Inc.</p>")
    );
}
