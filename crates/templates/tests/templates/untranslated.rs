//! `check` tells of a change to English alone.

use onceword_contracts::MailKind;
use onceword_templates::{TemplateSource, all_built_in, untranslated};

use crate::{built_in_source, edited, newest_source};

fn notes(source: &TemplateSource, base: Option<&TemplateSource>) -> Vec<String> {
    untranslated(source, base).iter().map(ToString::to_string).collect()
}

#[test]
fn a_plain_copy_has_no_note() {
    for source in all_built_in() {
        assert_eq!(
            notes(&source.renamed("copy").unwrap(), None),
            [""; 0],
            "{} {}",
            source.kind,
            source.version
        );
    }
}

#[test]
fn a_sentence_is_named_until_every_kept_language_has_changed_with_it() {
    let copy = newest_source(MailKind::named("sign_in")).renamed("v2").unwrap();
    let changed = edited(copy, "languages/en.toml", "Enter this code to sign in", "Read this code out");
    let note = "languages/en.toml: `code_intro` differs from onceword-3 in English, but not in \
                ar, bg, bn, ca, cs and 42 more; if its meaning changed, translate it";
    assert_eq!(notes(&changed, None), [note]);

    let mut fewer = edited(changed, "manifest.toml", "holds", "only = ['en', 'de']\nholds");
    assert!(notes(&fewer, None)[0].contains("but not in de;"));
    fewer.files.insert("languages/de.toml".to_owned(), "sign_in.code_intro = 'Vorlesen'".to_owned());
    assert_eq!(notes(&fewer, None), [""; 0]);

    let again = edited(fewer.renamed("v3").unwrap(), "languages/en.toml", "Read this", "Sing this");
    assert!(notes(&again, Some(&fewer))[0].contains("differs from v2 in English, but not in de;"));
}

#[test]
fn a_version_of_locale_folders_has_its_file_named() {
    let copy = built_in_source(MailKind::PASSWORD_RESET).renamed("v2").unwrap();
    let notes = notes(&edited(copy, "en/subject.txt", "Reset", "Keep"), None);
    assert!(
        notes.len() == 1
            && notes[0].contains("en/subject.txt differs from v1 in English, but not in es, pt-BR")
    );
}
