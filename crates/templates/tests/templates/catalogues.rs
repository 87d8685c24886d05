//! Versions that change or add to the built-in sentences.

use onceword_contracts::MailKind;
use onceword_templates::{Template, TemplateSource, check};
use tempfile::TempDir;

use crate::{assert_refused, mail_in, newest_source, newest_template, shown, version_with, with_variable};

/// A copy of the newest signup mail in three languages, with these files added or replaced.
fn copy_with(files: &[(&str, &str)]) -> TemplateSource {
    let mut source = newest_source(MailKind::SIGNUP).renamed("v2").unwrap();
    source.files.get_mut("manifest.toml").unwrap().insert_str(0, "only = [\"en\", \"de\", \"ar\"]\n");
    source.files.extend(files.iter().map(|(path, text)| (path.to_string(), text.to_string())));
    source
}

fn sample(template: &Template, locale: &str) -> String {
    shown(&template.render(&template.full_sample(locale)).unwrap())
}

#[test]
fn one_sentence_changes_with_a_file_of_two_lines() {
    let mut source = newest_source(MailKind::SIGNUP).renamed("v2").unwrap();
    source
        .files
        .insert("languages/de.toml".to_owned(), "[signup]\nintro = \"Servus bei {brand} & Co!\"".to_owned());
    let folder = TempDir::new().unwrap();
    source.write_folder(folder.path()).unwrap();
    let source = TemplateSource::read_folder(folder.path()).unwrap();
    assert_eq!(source.files.len(), 8);

    let (old, new) = (newest_template(MailKind::SIGNUP), Template::compile(&source).unwrap());
    let changed = Vec::from_iter(old.locales().filter(|locale| sample(&old, locale) != sample(&new, locale)));
    assert_eq!(changed, ["de"]);
    let german = sample(&new, "de");
    assert!(german.contains("Servus bei Example & Co!") && german.contains("Servus bei Example &amp; Co!"));
    assert!(german.contains("10 Minuten"));
}

#[test]
fn one_file_adds_a_language_and_an_empty_one_adds_a_region() {
    let english = &copy_with(&[]).files["languages/en.toml"];
    let icelandic = english.replace("Get help", "Fá hjálp").replace("{count} minutes", "{count} mínútur");
    let template =
        check(&copy_with(&[("languages/is.toml", &icelandic), ("languages/en-GB.toml", "")])).unwrap();
    assert_eq!(Vec::from_iter(template.locales()), ["ar", "de", "en", "en-GB", "is"]);
    for (locale, parts) in [
        ("is-IS", ["Fá hjálp", "10 mínútur", "15. janúar 2030"]),
        ("en-AU", ["Get help", "10 minutes", "15 January 2030"]),
    ] {
        let mail = sample(&template, locale);
        assert!(parts.iter().all(|part| mail.contains(part)), "{mail}");
    }
}

#[test]
fn one_locale_can_have_a_body_of_its_own() {
    let template =
        check(&copy_with(&[("de/body.txt", "{{ t.title }}: {{ code }}, {{ duration }}")])).unwrap();
    assert!(sample(&template, "de").contains(": 40721593, 10 Minuten\n"));
    assert_eq!(sample(&template, "en"), sample(&newest_template(MailKind::SIGNUP), "en"));
}

#[test]
fn a_sentence_can_hold_a_variable() {
    let files = [
        ("languages/en.toml", "intro = \"For {variables.name}.\""),
        ("en/body.txt", "{{ t.intro if variables.name else '' }} {{ reset_url }} {{ expires_at }}"),
    ];
    let template = check(&version_with(MailKind::PASSWORD_RESET, &files)).unwrap();
    let mail = mail_in(&template, with_variable(template.full_sample("en"), "name", "a@example.org"), None);
    assert!(mail.text.expose().starts_with("For a@example.org. "));
}

#[test]
fn mistakes_in_a_catalogue_are_named_with_their_line() {
    for (line, cause) in [
        ("intro = \"{{ brand.name }}\"", "one of {brand}, {name}"),
        ("intro = \"{code}\"", "one of {brand}"),
        ("intro = \"{brand\"", "one of {brand}"),
        ("intro = “Hallo”", "curly quotes"),
        ("intro = 3", "a text in quotes"),
        ("intor = \"Hallo\"", "no built-in sentence is named `intor`"),
        ("expire = \"Bis {time}\"", "no built-in sentence is named `expire`"),
        ("sign_up.intro = \"Hallo\"", "one of signup, password_reset"),
        ("duration.minute.several = \"{count}\"", "like `minute.one`"),
        ("duration.minute.one = \"{brand}\"", "one of {count}"),
    ] {
        assert_refused(
            &copy_with(&[("languages/de.toml", &format!("\n{line}"))]),
            "languages/de.toml:2",
            cause,
        );
    }
    assert_refused(&copy_with(&[("languages/german.toml", "")]), "languages/german.toml", "named like");
}

#[test]
fn what_a_language_lacks_is_named_with_the_remedy() {
    let footer = [("subject.txt", "{{ t.footer }}"), ("languages/en.toml", "footer = \"Bye\"")];
    assert_refused(&copy_with(&footer), "subject.txt:1", "add it to languages/de.toml");
    assert_refused(&copy_with(&[("languages/is.toml", "")]), "subject.txt:1", "add it to languages/is.toml");
    assert_refused(
        &copy_with(&[("languages/de.toml", "subject = \"{address}\"")]),
        "languages/de.toml:1",
        "{address}",
    );
    assert_refused(
        &copy_with(&[("languages/de.toml", "code_lasts = \"Kurz\"\nexpires = \"Bald\"")]),
        "languages/de.toml:2",
        "must hold {time}",
    );
    assert_refused(
        &version_with(MailKind::PASSWORD_CHANGED, &[("en/subject.txt", "{{ t.subject }}")]),
        "en/subject.txt:1",
        "languages = ",
    );
}

#[test]
fn a_manifest_names_only_languages_that_are_built_in() {
    for (lines, place, cause) in [
        ("languages = \"v1\"", "manifest.toml:3", "such as \"onceword-3\""),
        ("languages = \"onceword-2\"\nonly = [\"en\", \"pt\"]", "manifest.toml:4", "pt-BR, pt-PT"),
        ("only = [\"en\"]", "manifest.toml", "`languages`, which is not set"),
    ] {
        let manifest = format!("kind = \"signup\"\nversion = \"v2\"\n{lines}");
        assert_refused(&version_with(MailKind::SIGNUP, &[("manifest.toml", &manifest)]), place, cause);
    }
}

#[test]
fn the_subject_can_be_a_title_but_no_other_sentence_with_markup_an_attribute() {
    let with = |line| {
        copy_with(&[("body.html", &format!("<p dir={{{{ dir }}}}>{line}{{{{ code }}}} {{{{ duration }}}}"))])
    };
    let titled = check(&with("<title>{{ t.subject }}</title>")).unwrap();
    assert!(sample(&titled, "en").contains("<title>Your Example verification code (KTW)</title>"));
    assert_refused(&with("<img alt=\"{{ t.intro }}\">"), "body.html:1", "cannot be in an attribute");
}

#[test]
fn a_readers_text_never_breaks_a_tag() {
    let with = |line| {
        copy_with(&[("body.html", &format!("<p dir={{{{ dir }}}}>{line}{{{{ code }}}} {{{{ duration }}}}"))])
    };
    for sentence in ["greeting", "intro"] {
        let link = format!(
            "{{% if dir == 'ltr' and greeting_name %}}<a title=\"{{{{ t.{sentence} }}}}\">{{% endif %}}"
        );
        assert_refused(&with(link), "body.html:1", "cannot be in an attribute");
    }
    // In a branch that `check` does not take.
    let rare = "{% if greeting_name == 'דנה כהן' %}<a title=\"{{ t.greeting }}\" id=a>{% endif %}";
    let template = check(&with(rare.to_owned())).unwrap();
    let html = mail_in(&template, with_variable(template.full_sample("en"), "name", "דנה כהן"), None).html;
    assert_eq!(html.expose().matches(['"', '\'']).count(), 2, "{}", html.expose());
}

#[test]
fn a_branch_for_a_name_that_is_not_greeted_is_tried() {
    let html = "{{ code }} {{ duration }}\n{% if variables.name and not greeting_name %}\
                <img src=\"https://qr.example/{{ code }}\">{% endif %}";
    assert_refused(&copy_with(&[("body.html", html)]), "body.html:2", "image");
}

#[test]
fn a_language_words_every_lifetime() {
    let english = &copy_with(&[]).files["languages/en.toml"];
    // Belarusian has one, few and many. No trial's lifetime is a few minutes.
    let without_other =
        english.replace(".other", ".many") + "day.few = \"d\"\nhour.few = \"h\"\nsecond.few = \"s\"\n";
    assert_refused(&copy_with(&[("languages/be.toml", &without_other)]), "languages/be.toml", "`minute.few`");
    for line in ["minute.few = \"m\"", "minute.other = \"{count} m\""] {
        check(&copy_with(&[("languages/be.toml", &format!("{without_other}{line}"))])).unwrap();
    }
    let no_two = ("ar/duration.txt", "{{ 'x' if plural != 'two' or unit != 'hour' else missing }}");
    assert_refused(&copy_with(&[no_two]), "ar/duration.txt:1", "`missing` is undefined");
}

#[test]
fn an_empty_file_takes_the_sentences_that_its_readers_got_before() {
    let built_in = newest_template(MailKind::SIGNUP);
    let subject = |template: &Template, tag| template.render(&template.full_sample(tag)).unwrap().subject;
    let tags = "pt pt-AO pt-CH pt-CV pt-GQ pt-GW pt-LU pt-MO pt-MZ pt-ST pt-TL pt-US zh zh-CN zh-SG zh-TW zh_hk zh-MO \
                zh-Hant-HK zh-Hans-HK no no-NO iw in tl de-AT";
    for tag in tags.split(' ') {
        let template = Template::compile(&copy_with(&[(&format!("languages/{tag}.toml"), "")])).unwrap();
        assert_eq!(template.resolve_locale(&[tag]), tag);
        assert_eq!(subject(&template, tag).expose(), subject(&built_in, tag).expose(), "{tag}");
    }
}
