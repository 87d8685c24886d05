//! What commit 1bd3d96 could publish renders as it did there.

use std::fs;

use chrono::TimeDelta;
use onceword_contracts::MailKind;
use onceword_templates::{TemplateSource, check};
use tempfile::TempDir;

use crate::{built_in_source, mail_in, version_plus, version_with};

#[test]
fn a_guarded_name_stays_undefined() {
    for kind in [MailKind::SIGNUP, MailKind::PASSWORD_RESET, MailKind::PASSWORD_CHANGED] {
        for line in [
            "{{ site_url | default('as released') }}",
            "{{ dir if dir is defined else 'as released' }}",
            "{% if duration is defined %}{{ duration }}{% else %}as released{% endif %}",
            "{{ t.title if t is defined else 'as released' }}",
            "{{ plural | d('as') }} {{ greeting_name | d('released') }}",
            "{% if locale == 'ar' %}{{ dir }}{% endif %}as released",
        ] {
            let template = check(&version_plus(kind, "en/body.txt", line)).unwrap();
            let text = mail_in(&template, template.full_sample("en"), None).text;
            assert!(text.expose().ends_with("\nas released"), "{kind} {line}");
        }
    }
}

#[test]
fn a_guarded_plural_changes_no_lifetime() {
    let files = [
        ("en/duration.txt", "{{ count }} {{ plural | default(unit) }}"),
        ("en/body.txt", "{{ duration }} {{ reset_url }} {{ expires_at }}"),
    ];
    let template = check(&version_with(MailKind::PASSWORD_RESET, &files)).unwrap();
    let mut model = template.full_sample("en");
    model.expires_at -= TimeDelta::seconds(1);
    assert!(mail_in(&template, model, None).text.expose().starts_with("29 minute "));
}

#[test]
fn a_name_that_one_branch_needs_brings_all_the_new_values() {
    let line = "{% if not variables.name %}{{ dir }}{% endif %}{{ site_url is defined }}";
    let template = check(&version_plus(MailKind::SIGNUP, "en/body.txt", line)).unwrap();
    let text = mail_in(&template, template.full_sample("en"), None).text;
    assert!(text.expose().to_lowercase().ends_with("true"));
}

#[test]
fn a_catalogue_is_a_stray_file_unless_a_template_uses_it() {
    let (released, folder) = (built_in_source(MailKind::SIGNUP), TempDir::new().unwrap());
    let write = |path: &str, bytes: &[u8]| fs::write(folder.path().join(path), bytes).unwrap();
    released.write_folder(folder.path()).unwrap();
    fs::create_dir(folder.path().join("languages")).unwrap();
    for stray in [&b"subject = \"Hallo\""[..], b"[tool]\nx = 1", b"\xff"] {
        write("languages/de.toml", stray);
        assert_eq!(TemplateSource::read_folder(folder.path()).unwrap(), released);
    }

    write("languages/de.toml", b"subject = \"Hallo\"");
    write("subject.txt", b"{{ t.subject }}");
    for body in ["body.txt", "body.html"] {
        write(body, b"{{ code }} {{ expires_at }}");
    }
    let template = check(&TemplateSource::read_folder(folder.path()).unwrap()).unwrap();
    assert_eq!(template.render(&template.full_sample("de")).unwrap().subject.expose(), "Hallo");
}
