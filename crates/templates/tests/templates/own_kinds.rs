//! Kinds that an operator adds, and what `check` asks of a version with `holds`.

use onceword_contracts::{Holds, MailKind};
use onceword_templates::{
    Circumstances, RenderError, Template, TemplateSource, built_in_kinds, check, leaks,
};

use crate::{
    assert_refused, edited, mail_in, newest_source, newest_template, shown, source_of, version_with,
    with_variable,
};

const UNLOCK: MailKind = MailKind::named("unlock_account");
const EXPIRY: &str = "{% if expires_at is defined %}{{ expires_at }}{% endif %}";

/// A small good version of this kind. Line 2 of each body is `line`.
fn own(kind: MailKind, manifest: &str, line: &str) -> TemplateSource {
    let manifest = format!("kind = \"{kind}\"\nversion = \"v2\"\n{manifest}");
    let body = |link| {
        format!(
            "{{% if code is defined %}}{{{{ code }}}}{{% endif %}} {EXPIRY} {{% if link is defined %}}{link}{{% endif %}}\n{line}"
        )
    };
    let text = body("{{ link }}");
    let html = body("<a href=\"{{ link }}\">Go</a>");
    version_with(kind, &[("manifest.toml", &manifest), ("en/body.txt", &text), ("en/body.html", &html)])
}

fn secret(line: &str) -> TemplateSource {
    own(UNLOCK, "holds = \"secret\"\n[variables]\nname = \"optional\"", line)
}

#[test]
fn a_new_kind_starts_from_any_callers_kind_and_speaks_only_the_languages_that_it_was_given() {
    for &from in built_in_kinds().iter().filter(|kind| !kind.has_own_code()) {
        let source = newest_source(from).as_new_kind(UNLOCK, "v1").unwrap();
        let template = check(&source).unwrap_or_else(|faults| panic!("{from}: {faults}"));
        assert_eq!((template.kind(), Vec::from_iter(template.locales())), (UNLOCK, vec!["en"]));
        assert_eq!(template.holds(), newest_template(from).holds());
    }
    let mut source = newest_source(MailKind::named("sign_in")).as_new_kind(UNLOCK, "v1").unwrap();
    let german =
        "[unlock_account]\nsubject = 'Entsperren'\ntitle = 'Konto'\nintro = 'Bitte sehr.'\nbutton = 'Los'";
    source.files.insert("languages/de.toml".to_owned(), german.to_owned());
    let template = check(&source).unwrap();
    let mail = shown(&template.render(&template.full_sample("de")).unwrap());
    assert!(mail.contains("Bitte sehr.") && mail.contains("30 Minuten"), "{mail}");
    assert!(source_of(MailKind::PASSWORD_RESET, "onceword-2").as_new_kind(UNLOCK, "v1").is_err());
}

#[test]
fn a_copy_has_each_english_sentence_that_it_can_show_and_reads_as_before() {
    for &kind in built_in_kinds() {
        let copy = edited(
            newest_source(kind).renamed("v2").unwrap(),
            "manifest.toml",
            "languages = \"onceword-3\"",
            "",
        );
        let [old, new] =
            [newest_template(kind), check(&copy).unwrap_or_else(|faults| panic!("{kind}: {faults}"))];
        for (name, model) in old.cases_of(&old.full_sample("en")) {
            assert_eq!(mail_in(&old, model.clone(), None), mail_in(&new, model, None), "{kind} {name}");
        }
    }
}

#[test]
fn a_slip_in_a_built_in_kinds_name_makes_no_new_kind() {
    for (typed, meant) in [
        ("signin", "sign_in"),
        ("sign_up", "signup"),
        ("pasword_rest", "password_reset"),
        ("reset_password", "password_reset"),
        ("invitaiton", "invitation"),
    ] {
        let kind = MailKind::named(typed);
        assert_refused(
            &own(kind, "holds = \"secret\"", ""),
            "manifest.toml",
            &format!("did you mean {meant}?"),
        );
        assert!(newest_source(MailKind::named("sign_in")).as_new_kind(kind, "v1").is_err());
    }
    for name in ["sign_out", "phone_changed", "account_locked", "verify_device"] {
        assert_eq!(
            check(&own(MailKind::named(name), "holds = \"secret\"", "")).unwrap().holds(),
            Holds::Secret
        );
    }
}

#[test]
fn mistakes_about_a_kind_are_named() {
    for (kind, manifest, place, cause) in [
        ("sign_in", "holds = 'link'", "", "has `holds = \"secret\"`"),
        ("sign_in", "", ":1", "say what it holds"),
        ("signup", "holds = 'secret'", ":1", "Onceword's own code"),
        ("password_reset", "holds = 'secret'\nsends_per_hour = 9", ":1", "its quota is a setting"),
        ("duration", "holds = 'secret'", ":1", "no kind can have that name"),
        ("unlock", "holds = 'code'", ":3", "`secret`, `link`, `nothing`"),
        ("unlock", "holds = 'secret'\nsends_per_hour = 0", "", "from 1 to 1000"),
        ("unlock", "holds = 'secret'\nsend_within = '31d'", "", "\"30d\""),
        ("unlock", "holds = 'secret'\ntrusted = ['team']", ":4", "[variables] declares"),
        ("unlock", "holds = 'secret'\nvariables.why = []", ":4", "1 to 32 words"),
        ("unlock", "holds = 'secret'\nvariables.new_email = 'required'", ":4", "masked"),
    ] {
        assert_refused(&own(MailKind::named(kind), manifest, ""), &format!("manifest.toml{place}"), cause);
    }
}

#[test]
fn every_combination_of_code_link_and_expiry_is_tried() {
    check(&secret("")).unwrap();
    for (from, to, place, cause) in [
        (
            "{% if code is defined %}",
            "{% if link is undefined %}",
            "",
            "also in a mail with a code and a link",
        ),
        ("{% if link is defined %}", "{% if true %}", ":1", "ask `{% if link is defined %}`"),
        ("{% if code is defined %}", "{% if true %}", ":1", "ask `{% if code is defined %}`"),
        (EXPIRY, "{{ expires_at }}", ":1", "ask `{% if expires_at is defined %}`"),
        (
            "{% if expires_at is defined",
            "{% if expires_at is defined and code is undefined",
            "",
            "`{{ expires_at }}`",
        ),
        ("{% if link is defined", "{% if link is defined and expires_at is defined", "", "`{{ link }}`"),
    ] {
        assert_refused(&edited(secret(""), "en/body.txt", from, to), &format!("en/body.txt{place}"), cause);
    }
    assert_refused(
        &edited(secret(""), "en/subject.txt", "Hello", "{{ link }}"),
        "en/subject.txt:1",
        "is a secret",
    );
    let unescaped = "{% if link is undefined %}{{ variables.name|safe }}{% endif %}";
    assert_refused(&secret(unescaped), "en/body.html:2", "not escaped");
    let listed = "holds = 'nothing'\nvariables.why = ['one', 'two']";
    assert_refused(
        &own(UNLOCK, listed, "{{ oops if variables.why == 'two' else 'x' }}"),
        "en/body.txt:2",
        "undefined",
    );
    let without_link = edited(own(UNLOCK, "holds = 'link'", "Hello"), "en/body.txt", "{{ link }}", "");
    assert_refused(&without_link, "en/body.txt", "must show `{{ link }}`");
}

#[test]
fn both_secrets_are_followed_through_branches_that_no_trial_takes() {
    for (kind, line, cause) in [
        (UNLOCK, "<img src=\"https://a.example/{{ code }}\">", "`code` is a secret"),
        (UNLOCK, "<img src=\"{{ link }}\">", "`link` is a secret"),
        (UNLOCK, "{{ link }}&utm=1", "must be `link` alone"),
        (UNLOCK, "{{ link }}{{ code }}", "`code` is a secret"),
        (UNLOCK, "<a href=\"{{ link }}#{{ code }}\">Go</a>", "`code` is a secret"),
        (UNLOCK, "{{ new_email_hint }}{{ code }}", "`code` is a secret"),
        (UNLOCK, "prize.{{ code }}", "`code` is a secret"),
        (MailKind::PASSWORD_RESET, "<img src=\"{{ reset_url }}\">", "is a secret"),
        (MailKind::PASSWORD_RESET, "<img src=\"https://a.example/{{ code }}\">", "`code` is a secret"),
    ] {
        let hidden = format!("{{% if recipient == 'a@example.org' %}}{line}{{% endif %}}");
        let source = own(kind, "holds = 'secret'", &hidden);
        assert_refused(&source, "en/body.html:2", cause);
        assert!(!leaks(&source).is_empty(), "{line}");
    }
}

#[test]
fn only_a_trusted_variable_may_look_like_a_link() {
    let manifest = "holds = 'nothing'\ntrusted = ['site']\n\
                    variables = { site = 'optional', team = 'optional', device = 'required' }";
    let template = check(&own(UNLOCK, manifest, "({{ variables.site }})({{ variables.team }})")).unwrap();
    let with = |name| with_variable(template.full_sample("en"), name, "a.example");
    assert!(mail_in(&template, with("site"), None).text.expose().contains("(a.example)([team])"));
    assert!(mail_in(&template, with("team"), None).text.expose().contains("([site])(a example)"));
    let refused = template.localize(&mut with("device"), Circumstances::default());
    assert!(matches!(refused, Err(RenderError::BadVariable { name, .. }) if name == "device"));
}

#[test]
fn a_shorter_list_breaks_callers_and_a_name_that_the_route_passes_over_does_not() {
    let with =
        |variables| Template::compile(&own(UNLOCK, &format!("holds = 'nothing'\n{variables}"), "")).unwrap();
    let [long, short] =
        ["variables = { why = ['a', 'b'], name = 'optional' }", "variables.why = ['a']"].map(with);
    assert_eq!(short.breaks_callers_of(&long), ["takes fewer values of the variable `why`"]);
    assert_eq!(long.breaks_callers_of(&short), [""; 0]);
}
