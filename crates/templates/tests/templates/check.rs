use onceword_contracts::MailKind;
use onceword_templates::check;

use crate::{NEEDS_ACCOUNT, assert_refused, built_in_source, version_plus, version_with};

#[test]
fn good_versions_pass() {
    let outlook_button = r#"<!--[if mso]><v:roundrect href="{{ reset_url }}">Go</v:roundrect><![endif]-->"#;
    for source in
        MailKind::WITH_OWN_CODE.iter().chain(&MailKind::RECOVERY).map(|kind| version_with(*kind, &[])).chain(
            [
                version_with(
                    MailKind::PASSWORD_RESET,
                    &[NEEDS_ACCOUNT, ("en/subject.txt", "{{ variables.account }}")],
                ),
                version_plus(MailKind::PASSWORD_RESET, "en/body.html", outlook_button),
                version_plus(
                    MailKind::PASSWORD_RESET,
                    "en/body.html",
                    r#"<a href="{{ reset_url|e }}">{{ variables.name|e }}</a>"#,
                ),
                version_plus(MailKind::PASSWORD_RESET, "en/body.txt", "Open <{{ reset_url }}>."),
                version_plus(
                    MailKind::SIGNUP,
                    "en/body.html",
                    r#"<img src="{{ brand.logo_url }}" alt="{{ code }}">"#,
                ),
            ],
        )
    {
        check(&source).unwrap();
    }
}

#[test]
fn a_body_without_its_code_link_or_expiry_is_refused() {
    for (kind, file, text, omitted) in [
        (MailKind::SIGNUP, "en/body.txt", "{{ expires_at }}", "{{ code }}"),
        (MailKind::SIGNUP, "en/body.txt", "{{ code[:4] }} {{ code[4:] }} {{ expires_at }}", "{{ code }}"),
        (
            MailKind::SIGNUP,
            "en/body.html",
            "<!-- {{ code }} --><title>{{ code }}</title>{{ expires_at }}",
            "{{ code }}",
        ),
        (MailKind::SIGNUP, "en/body.txt", "{{ code }} for ten minutes", "{{ expires_at }}"),
        (MailKind::PASSWORD_RESET, "en/body.txt", "{{ expires_at }}", "{{ reset_url }}"),
        (
            MailKind::PASSWORD_RESET,
            "en/body.html",
            "<a href=\"https://example.com\">{{ expires_at }}</a>",
            "{{ reset_url }}",
        ),
        (MailKind::PASSWORD_RESET, "en/body.html", "<a href=\"{{ reset_url }}\">Go</a>", "{{ expires_at }}"),
        (MailKind::PASSWORD_CHANGED, "en/body.html", "<p> </p>", "empty"),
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
        assert_refused(
            &version_with(MailKind::PASSWORD_RESET, &[("en/body.txt", &text)]),
            "en/body.txt",
            "reset_url",
        );
    }
}

#[test]
fn a_secret_in_the_subject_is_refused() {
    for (kind, line) in [
        (MailKind::SIGNUP, "{{ code }}"),
        (MailKind::SIGNUP, "{{ code|reverse }}"),
        (MailKind::PASSWORD_RESET, "{{ reset_url }}"),
    ] {
        assert_refused(&version_plus(kind, "en/subject.txt", line), "en/subject.txt:2", "never the subject");
    }
}

#[test]
fn a_secret_in_an_image_url_is_refused() {
    for (kind, line) in [
        (MailKind::SIGNUP, r#"<img src="https://qr.example/?c={{ code }}">"#),
        (MailKind::SIGNUP, r#"<IMG SRCSET='https://qr.example/{{ code|reverse }} 2x'>"#),
        (MailKind::SIGNUP, r#"<td background="https://qr.example/{{ code }}">"#),
        (MailKind::SIGNUP, r#"<p style="background:url(https://qr.example/{{ code }})">"#),
        (MailKind::SIGNUP, "<style>p{background:url(https://qr.example/{{ code }})}</style>"),
        (MailKind::SIGNUP, r#"<!--[if mso]><img src="https://qr.example/{{ code }}"><![endif]-->"#),
        (MailKind::SIGNUP, r#"<!--[IF gte mso 9]><v:fill src="https://qr.example/{{ code }}"/><![endif]-->"#),
        (MailKind::SIGNUP, r#"<!--[if !mso]><!--><img src="https://qr.example/{{ code }}"><!--<![endif]-->"#),
        (
            MailKind::SIGNUP,
            r#"<!--[if !mso]><!--><br><!--<![endif]--><!--[if mso]><img src="//qr.example/{{ code }}"><![endif]-->"#,
        ),
        (MailKind::SIGNUP, r#"<!--[ if mso]><img src="https://qr.example/{{ code }}"><![endif]-->"#),
        (MailKind::SIGNUP, r#"<!--  [if mso]><img src="https://qr.example/{{ code }}"><![endif]-->"#),
        (MailKind::SIGNUP, r#"<!--[if mso]><title><![endif]--><img src="https://qr.example/{{ code }}">"#),
        (
            MailKind::SIGNUP,
            r#"<![if !mso]><title><![endif]><!--[if mso]><img src="//qr.example/{{ code }}"><![endif]-->"#,
        ),
        (MailKind::SIGNUP, r#"<svg><title/></svg><img src="https://qr.example/{{ code }}">"#),
        (MailKind::SIGNUP, r#"<svg><script/><image href="https://qr.example/{{ code }}"/></svg>"#),
        (MailKind::SIGNUP, r#"<noscript><img src="https://qr.example/{{ code }}"></noscript>"#),
        (MailKind::PASSWORD_RESET, r#"<img src="{{ reset_url }}">"#),
        (MailKind::PASSWORD_RESET, r#"<link rel="prefetch" href="{{ reset_url }}">"#),
        (MailKind::PASSWORD_RESET, r#"<img src="https://qr.example/{{ reset_url[-12:] }}">"#),
    ] {
        assert_refused(&version_plus(kind, "en/body.html", line), "en/body.html:3", "image");
    }
}

#[test]
fn a_changed_link_or_a_code_in_a_link_is_refused() {
    for (kind, file, line) in [
        (MailKind::PASSWORD_RESET, "en/body.txt", "{{ reset_url }}&utm_source=mail"),
        (MailKind::PASSWORD_RESET, "en/body.txt", "Open {{ reset_url }}."),
        (
            MailKind::PASSWORD_RESET,
            "en/body.html",
            r#"<a href="https://click.example/?u={{ reset_url }}">Go</a>"#,
        ),
        (MailKind::PASSWORD_RESET, "en/body.html", r#"<a href="{{ reset_url|safe }}">Go</a>"#),
        (MailKind::SIGNUP, "en/body.txt", "https://app.example.com/confirm?code={{ code }}"),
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
        assert_refused(
            &version_plus(MailKind::PASSWORD_RESET, "en/body.html", line),
            "en/body.html:3",
            cause,
        );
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
        assert_refused(&version_plus(MailKind::SIGNUP, "en/body.txt", line), "en/body.txt:3", cause);
    }
    let only_minutes = [("en/duration.txt", "{{ count }}\n{{ {'minute': 'min'}[unit] }}")];
    assert_refused(&version_with(MailKind::SIGNUP, &only_minutes), "en/duration.txt:2", "undefined");
    assert_refused(
        &version_with(MailKind::SIGNUP, &[("en/subject.txt", "\n")]),
        "en/subject.txt",
        "1 to 255",
    );
}

#[test]
fn a_fault_is_placed_in_the_layout_or_locale_that_has_it_and_told_once() {
    let mut source = built_in_source(MailKind::SIGNUP);
    source.files.get_mut("es/body.html").unwrap().insert_str(0, "\n\n");
    let broken = source.files["es/body.html"].replace("Confirma", "{{ typo }}");
    source.files.insert("es/body.html".to_owned(), broken);
    assert_refused(&source, "es/body.html:4", "typo");

    let mut source = built_in_source(MailKind::SIGNUP);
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
        (MailKind::SIGNUP, "plan = \"required\"", "cannot be required"),
        (MailKind::PASSWORD_CHANGED, "plan = \"required\"", "cannot be required"),
        (MailKind::PASSWORD_RESET, "plan = \"needed\"", "`required`, `optional` or a list"),
        (MailKind::PASSWORD_RESET, "\"first name\" = \"optional\"", "variable's name"),
        (MailKind::PASSWORD_RESET, "name = \"required\"", "duplicate"),
        (MailKind::PASSWORD_RESET, "plan = “optional”", "curly quotes"),
        (MailKind::PASSWORD_RESET, "[varaibles]", "unknown field"),
    ] {
        assert_refused(&version_plus(kind, "manifest.toml", line), "manifest.toml:6", cause);
    }
    for (text, place, cause) in [
        ("kind = \"signup\"\nversion = \"my copy\"", "manifest.toml:2", "version's name"),
        ("kind = \"welcome\"\nversion = \"v2\"", "manifest.toml:1", "say what it holds"),
        ("kind = \"signup\"", "manifest.toml:1", "missing field `version`"),
    ] {
        assert_refused(&version_with(MailKind::SIGNUP, &[("manifest.toml", text)]), place, cause);
    }
}

#[test]
fn incomplete_misnamed_and_doubled_locales_are_refused() {
    assert_refused(
        &version_with(MailKind::SIGNUP, &[("fr/subject.txt", "Salut")]),
        "fr/body.html",
        "missing",
    );
    assert_refused(&version_with(MailKind::SIGNUP, &[("french/body.txt", "")]), "french", "named like");
    assert_refused(&version_with(MailKind::SIGNUP, &[("EN/body.txt", "")]), "en", "same locale");
    let mut no_locale = version_with(MailKind::SIGNUP, &[]);
    no_locale.files.retain(|path, _| path == "manifest.toml");
    assert_refused(&no_locale, "en/subject.txt", "no locale");
}

#[test]
fn a_link_must_reach_outlook_and_every_other_client() {
    let link = r#"<a href="{{ reset_url }}">Go</a>"#;
    let (outlook, others) =
        (format!("<!--[if mso]>{link}<![endif]-->"), format!("<!--[if !mso]><!-->{link}<!--<![endif]-->"));
    let with = |html: &str| {
        version_with(MailKind::PASSWORD_RESET, &[("en/body.html", &format!("{html}{{{{ expires_at }}}}"))])
    };
    check(&with(&format!("{outlook}{others}"))).unwrap();
    check(&with(&format!("<!--[if !mso]><!--><meta><!--<![endif]-->{link}"))).unwrap();
    assert_refused(&with(&outlook), "en/body.html", "must show `{{ reset_url }}`");
    assert_refused(&with(&others), "en/body.html", "in Outlook too");

    for (condition, outlook_shows) in [
        ("!mso", false),
        (" !mso ", false),
        ("! MSO", false),
        ("(!mso)&(!IE)", false),
        ("!(mso | IE)", false),
        ("!(gte mso 9)", false),
        ("!vml", false),
        ("lte mso 11", false),
        ("!IE", true),
        ("(gte mso 9)|(IE)", true),
        ("!(lt mso 12)", true),
    ] {
        for html in [
            format!("<![if {condition}]>{link}<![endif]>"),
            format!("<!--[if {condition}]><!-- -->{link}<!--<![endif]-->"),
            format!("<![if {condition}]><![if !IE]><br><![endif]>{link}<![endif]>"),
        ] {
            assert_eq!(check(&with(&html)).is_ok(), outlook_shows, "{html}");
            check(&with(&format!("{html}{outlook}"))).unwrap();
        }
    }
}

#[test]
fn minified_css_is_never_taken_for_a_comment() {
    let css = "<style>@media(max-width:600px){#main{width:100%}}</style>";
    for line in
        [css.to_owned(), format!("{css}\n<p>Lost</p>\n{{# a real comment #}}"), format!("{{#- one -#}}{css}")]
    {
        assert_refused(
            &version_plus(MailKind::SIGNUP, "en/body.html", &line),
            "en/body.html:3",
            "write `{ #main`",
        );
    }
    for rule in ["@media(max-width:{{ 600 }}px)", ".a", "@MEDIA print", "@scope(.a)"] {
        for rest in ["}</style>", "}</style><p>lost</p>{# c #}", "{# c #}}</style>"] {
            let line = format!("<STYLE>{rule}{{#b{{color:red}}{rest}\n<p>End</p>");
            assert_refused(
                &version_plus(MailKind::SIGNUP, "en/body.html", &line),
                "en/body.html:3",
                "write `{ #b`",
            );
        }
    }
    let included = [("sheet.html", ".a{#b{color:red}}{# c #}")];
    assert_refused(&version_with(MailKind::SIGNUP, &included), "sheet.html:1", "write `{ #b`");
    for line in [
        "<style>{#p{color:red}#}{#- p{ -#}</style>{#opens with {#}".to_owned(),
        format!("{{% raw %}}{css}{{% endraw %}}"),
        css.replace("{#", "{ #"),
        format!("{{# not {css} #}}"),
        "<style>@media print{#why#}{p{color:red}}</style>".to_owned(),
    ] {
        check(&version_plus(MailKind::SIGNUP, "en/body.html", &line)).unwrap();
    }
}

#[test]
fn only_a_code_may_show_its_duration_alone() {
    let bodies = |secret| format!("{{{{ {secret} }}}} {{{{ duration }}}}");
    let with = |kind, body: &str| version_with(kind, &[("en/body.txt", body), ("en/body.html", body)]);
    check(&with(MailKind::SIGNUP, &bodies("code"))).unwrap();
    assert_refused(
        &with(MailKind::PASSWORD_RESET, &bodies("reset_url")),
        "en/body.txt",
        "{{ local_expires_at }}",
    );
    check(&with(MailKind::PASSWORD_RESET, "{{ reset_url }} {{ local_expires_at }}")).unwrap();
}

#[test]
fn a_duration_without_its_number_and_a_catalogue_saved_as_text_are_refused() {
    for (path, cause) in [
        ("languages/de.toml", ":2: this duration must hold {count}"),
        ("languages/de.toml.txt", "added `.txt`"),
    ] {
        let mut source = onceword_templates::all_built_in().pop().unwrap();
        source.files.insert(path.into(), "[duration]\nminute.other = \"Minuten\"\n".into());
        let faults = onceword_templates::check_draft(&source, Some("de")).unwrap_err().to_string();
        assert!(faults.contains(cause), "{faults}");
    }
}
