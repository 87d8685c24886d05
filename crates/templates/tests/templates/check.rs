use onceword_contracts::MailKind::{self, PasswordChanged, PasswordReset, Signup};
use onceword_templates::{TemplateSource, check};

use crate::{NEEDS_ACCOUNT, built_in_source, version_plus, version_with};

#[track_caller]
fn assert_refused(source: &TemplateSource, place: &str, cause: &str) {
    let Err(faults) = check(source) else { panic!("accepted, but expected {place}: {cause}") };
    let faults = faults.to_string();
    let is_named = |fault: &str| fault.starts_with(&format!("{place}: ")) && fault.contains(cause);
    assert!(faults.lines().any(is_named), "expected {place}: {cause}, got:\n{faults}");
}

#[test]
fn good_versions_pass() {
    let outlook_button = r#"<!--[if mso]><v:roundrect href="{{ reset_url }}">Go</v:roundrect><![endif]-->"#;
    for source in MailKind::ALL.iter().map(|kind| version_with(*kind, &[])).chain([
        version_with(PasswordReset, &[NEEDS_ACCOUNT, ("en/subject.txt", "{{ variables.account }}")]),
        version_plus(PasswordReset, "en/body.html", outlook_button),
        version_plus(
            PasswordReset,
            "en/body.html",
            r#"<a href="{{ reset_url|e }}">{{ variables.name|e }}</a>"#,
        ),
        version_plus(PasswordReset, "en/body.txt", "Open <{{ reset_url }}>."),
        version_plus(Signup, "en/body.html", r#"<img src="{{ brand.logo_url }}" alt="{{ code }}">"#),
    ]) {
        check(&source).unwrap();
    }
}

#[test]
fn a_body_without_its_code_link_or_expiry_is_refused() {
    for (kind, file, text, omitted) in [
        (Signup, "en/body.txt", "{{ expires_at }}", "{{ code }}"),
        (Signup, "en/body.txt", "{{ code[:4] }} {{ code[4:] }} {{ expires_at }}", "{{ code }}"),
        (
            Signup,
            "en/body.html",
            "<!-- {{ code }} --><title>{{ code }}</title>{{ expires_at }}",
            "{{ code }}",
        ),
        (Signup, "en/body.txt", "{{ code }} for ten minutes", "{{ expires_at }}"),
        (PasswordReset, "en/body.txt", "{{ expires_at }}", "{{ reset_url }}"),
        (
            PasswordReset,
            "en/body.html",
            "<a href=\"https://example.com\">{{ expires_at }}</a>",
            "{{ reset_url }}",
        ),
        (PasswordReset, "en/body.html", "<a href=\"{{ reset_url }}\">Go</a>", "{{ expires_at }}"),
        (PasswordChanged, "en/body.html", "<p> </p>", "empty"),
    ] {
        assert_refused(&version_with(kind, &[(file, text)]), file, omitted);
    }
}

#[test]
fn an_omission_is_found_on_either_side_of_a_condition() {
    for condition in
        ["variables.name", "not variables.name", "brand.logo_url", "brand.support_url or not variables.name"]
    {
        let text = format!("{{% if {condition} %}}{{{{ reset_url }}}}{{% endif %}} {{{{ expires_at }}}}");
        assert_refused(&version_with(PasswordReset, &[("en/body.txt", &text)]), "en/body.txt", "reset_url");
    }
}

#[test]
fn a_secret_in_the_subject_is_refused() {
    for (kind, line) in
        [(Signup, "{{ code }}"), (Signup, "{{ code|reverse }}"), (PasswordReset, "{{ reset_url }}")]
    {
        assert_refused(&version_plus(kind, "en/subject.txt", line), "en/subject.txt:2", "never the subject");
    }
}

#[test]
fn a_secret_in_an_image_url_is_refused() {
    for (kind, line) in [
        (Signup, r#"<img src="https://qr.example/?c={{ code }}">"#),
        (Signup, r#"<IMG SRCSET='https://qr.example/{{ code|reverse }} 2x'>"#),
        (Signup, r#"<td background="https://qr.example/{{ code }}">"#),
        (Signup, r#"<p style="background:url(https://qr.example/{{ code }})">"#),
        (Signup, "<style>p{background:url(https://qr.example/{{ code }})}</style>"),
        (Signup, r#"<!--[if mso]><img src="https://qr.example/{{ code }}"><![endif]-->"#),
        (PasswordReset, r#"<img src="{{ reset_url }}">"#),
        (PasswordReset, r#"<link rel="prefetch" href="{{ reset_url }}">"#),
        (PasswordReset, r#"<img src="https://qr.example/{{ reset_url[-12:] }}">"#),
    ] {
        assert_refused(&version_plus(kind, "en/body.html", line), "en/body.html:3", "image");
    }
}

#[test]
fn a_changed_link_or_a_code_in_a_link_is_refused() {
    for (kind, file, line) in [
        (PasswordReset, "en/body.txt", "{{ reset_url }}&utm_source=mail"),
        (PasswordReset, "en/body.txt", "Open {{ reset_url }}."),
        (PasswordReset, "en/body.html", r#"<a href="https://click.example/?u={{ reset_url }}">Go</a>"#),
        (PasswordReset, "en/body.html", r#"<a href="{{ reset_url|safe }}">Go</a>"#),
        (Signup, "en/body.txt", "https://app.example.com/confirm?code={{ code }}"),
    ] {
        assert_refused(&version_plus(kind, file, line), &format!("{file}:3"), "link");
    }
}

#[test]
fn a_value_that_could_add_markup_is_refused() {
    for (line, cause) in [
        ("{{ variables.name|safe }}", "not escaped"),
        ("{% autoescape false %}{{ brand.name|upper }}{% endautoescape %}", "not escaped"),
        ("<img alt={{ variables.name }}>", "quotes"),
    ] {
        assert_refused(&version_plus(PasswordReset, "en/body.html", line), "en/body.html:3", cause);
    }
}

#[test]
fn template_mistakes_are_named_with_file_and_line() {
    for (line, cause) in [
        ("{% if %}", "syntax error"),
        ("{{ cdoe }}", "`cdoe` is undefined"),
        ("{{ variables.plan }}", "`variables.plan` is undefined; manifest.toml must declare it"),
        ("{{\u{a0}code }}", "no-break"),
        ("{{ variables.name or “friend” }}", "curly quotes"),
        ("{% if variables.name %}{{ reset_url }}{% endif %}", "`reset_url` is undefined"),
        ("{{ code|shout }}", "unknown filter"),
        ("{% include 'footer.txt' %}", "footer.txt"),
        ("{{ 'x' * 99999999 }}", "too much work"),
        ("\0", "NUL"),
    ] {
        assert_refused(&version_plus(Signup, "en/body.txt", line), "en/body.txt:3", cause);
    }
    let only_minutes = [("en/duration.txt", "{{ count }}\n{{ {'minute': 'min'}[unit] }}")];
    assert_refused(&version_with(Signup, &only_minutes), "en/duration.txt:2", "undefined");
    assert_refused(&version_with(Signup, &[("en/subject.txt", "\n")]), "en/subject.txt", "1 to 255");
}

#[test]
fn a_fault_is_placed_in_the_layout_or_locale_that_has_it_and_told_once() {
    let mut source = built_in_source(Signup);
    source.files.get_mut("es/body.html").unwrap().insert_str(0, "\n\n");
    let broken = source.files["es/body.html"].replace("Confirma", "{{ typo }}");
    source.files.insert("es/body.html".to_owned(), broken);
    assert_refused(&source, "es/body.html:4", "typo");

    let mut source = built_in_source(Signup);
    source
        .files
        .get_mut("layout.html")
        .unwrap()
        .insert_str(0, "\n<img src=\"https://qr.example/{{ code }}\">");
    assert_refused(&source, "layout.html:2", "image");
    assert_eq!(check(&source).unwrap_err().0.len(), 1);
}

#[test]
fn manifest_mistakes_are_named_with_their_line() {
    for (kind, line, cause) in [
        (Signup, "plan = \"required\"", "cannot be required"),
        (PasswordChanged, "plan = \"required\"", "cannot be required"),
        (PasswordReset, "plan = \"needed\"", "`required` or `optional`"),
        (PasswordReset, "\"first name\" = \"optional\"", "variable's name"),
        (PasswordReset, "name = \"required\"", "duplicate"),
        (PasswordReset, "plan = “optional”", "curly quotes"),
        (PasswordReset, "[varaibles]", "unknown field"),
    ] {
        assert_refused(&version_plus(kind, "manifest.toml", line), "manifest.toml:6", cause);
    }
    for (text, place, cause) in [
        ("kind = \"signup\"\nversion = \"my copy\"", "manifest.toml:2", "version's name"),
        ("kind = \"welcome\"\nversion = \"v2\"", "manifest.toml:1", "`password_reset`"),
        ("kind = \"signup\"", "manifest.toml:1", "missing field `version`"),
    ] {
        assert_refused(&version_with(Signup, &[("manifest.toml", text)]), place, cause);
    }
}

#[test]
fn incomplete_misnamed_and_doubled_locales_are_refused() {
    assert_refused(&version_with(Signup, &[("fr/subject.txt", "Salut")]), "fr/body.html", "missing");
    assert_refused(&version_with(Signup, &[("french/body.txt", "")]), "french", "named like");
    assert_refused(&version_with(Signup, &[("EN/body.txt", "")]), "en", "same locale");
    let mut no_locale = version_with(Signup, &[]);
    no_locale.files.retain(|path, _| path == "manifest.toml");
    assert_refused(&no_locale, "en/subject.txt", "no locale");
}
