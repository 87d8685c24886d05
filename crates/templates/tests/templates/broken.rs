//! What would reach a reader broken: a design as its tool left it, and a sentence with a gap.

use onceword_contracts::MailKind;
use onceword_templates::{TemplateSource, check, fixed_words};

use crate::{assert_refused, edited, newest_source, version_plus};

/// In three languages, so that it is checked quickly.
fn copy_of(kind: MailKind) -> TemplateSource {
    let mut source = newest_source(kind).renamed("v2").unwrap();
    source.keep_languages(|tag| ["de", "en", "ja"].contains(&tag)).unwrap();
    source
}

fn with_frame(line: &str) -> TemplateSource {
    let mut source = copy_of(MailKind::SIGNUP);
    source
        .set_file("layout.html", &format!("<body>\n{line}\n{{% block content %}}{{% endblock %}}"))
        .unwrap();
    source
}

#[test]
fn what_a_design_tool_leaves_behind_is_refused_at_its_line() {
    for (line, cause) in [
        (r#"<img src="images/logo.png">"#, "`images/logo.png` would not load"),
        (r#"<img src="/static/logo.png">"#, "would not load"),
        (r#"<img src="//cdn.example.com/logo.png">"#, "would not load"),
        (r#"<img src="C:\Users\logo.png">"#, "would not load"),
        (r#"<img src="http://localhost:3000/logo.png">"#, "would not load"),
        (r#"<img src="data:image/png;base64,AAAA">"#, "would not load"),
        (r#"<td background="bg.jpg">"#, "would not load"),
        (r#"<td style="background:url('bg.jpg')">"#, "would not load"),
        (r#"<link rel="stylesheet" href="mail.css">"#, "would not load"),
        (r#"{% if locale == "ja" %}<img src="ja.png">{% endif %}"#, "would not load"),
        (r##"<a href="#">Go</a>"##, "leads nowhere"),
        (r#"<a href="">Go</a>"#, "leads nowhere"),
        (r#"<a href="www.example.com">Go</a>"#, "leads nowhere"),
        ("Hi *|FNAME|*", "nothing fills in `*|FNAME|*`"),
        ("Hi %%first_name%%", "`{{ brand.name }}`"),
        ("Hi %FIRSTNAME%", "nothing fills in"),
        ("Hi %recipient.name%", "nothing fills in"),
        ("Hi ${user.name}", "nothing fills in"),
        ("Hi <%= @user.name %>", "nothing fills in"),
        ("Hi [[name]]", "nothing fills in"),
        ("Hi {name}", "nothing fills in"),
        ("Hi [First Name]", "nothing fills in"),
        ("Hi %first_name%", "nothing fills in"),
        ("On %DATE%", "nothing fills in"),
        (r#"<img srcset="https://example.com/a.png 1x, images/a@2x.png 2x">"#, "would not load"),
        (r#"<a class="button" href="{{ brand.site_url }}"> <b></b></a>"#, "has no words"),
        ("Dear {{ greeting_name }}:", "Hi ,"),
        ("{{ greeting_name }}, welcome", "Hi ,"),
        (r#"<a href="*|UNSUB|*">Leave</a>"#, "nothing fills in"),
        ("Hi {{ first_name }}", "this design can show `{{ recipient }}`"),
        ("Hi {{ greeting_name }},", "Hi ,"),
        ("{{ t.greeting }}", "{% if greeting_name %}"),
        ("<mjml><mj-body>", "this is MJML"),
        ("&lt;html&gt;", "see this HTML as text"),
    ] {
        assert_refused(&with_frame(line), "layout.html:2", cause);
    }
    assert_refused(&version_plus(MailKind::SIGNUP, "en/body.txt", "<table>"), "en/body.txt:3", "plain text");
    assert_refused(
        &edited(with_frame(""), "layout.html", "block content", "block text"),
        "layout.html",
        "no place",
    );
}

#[test]
fn what_only_looks_like_that_passes() {
    for line in [
        r#"<img src="https://cdn.example.com/a%20b%C3%A9.png" width="100%" height="50%">"#,
        r#"<img src="{{ brand.logo_url }}"><img src="https://{{ locale }}.example.com/a.png">"#,
        r##"<a href="mailto:help@example.com">@</a><a href="tel:+123">1</a><a href="#top" id="top">^</a>"##,
        "<style>p{margin:0}v\\:*{behavior:url(#default#VML)}</style>",
        "Acme Inc.",
        "<!-- *|MC:SUBJECT|* --><style>a[name]{margin:0}</style>",
        r#"<img src="https://example.com/%D0%BAabc%D0%BA.png">"#,
    ] {
        check(&with_frame(line)).unwrap_or_else(|faults| panic!("{line}: {faults}"));
    }
}

#[test]
fn fixed_words_are_refused_in_place_of_the_translations_and_noted_beside_them() {
    let mut source = copy_of(MailKind::SIGNUP);
    let html = "<body>\n<h1>Confirm your email address</h1>\n<p>{{ code }}</p><p>{{ t.expires }}</p>";
    source.set_file("body.html", html).unwrap();
    assert_refused(&source, "body.html:2", "2 languages would lose their translation");
    source.keep_languages(|tag| tag == "en").unwrap();
    check(&source).unwrap();

    let mut source = copy_of(MailKind::SIGNUP);
    source.set_file("subject.txt", "Welcome to the club").unwrap();
    assert_refused(&source, "subject.txt:1", "`{{ t.subject }}`");

    let footer = with_frame("<p>Acme, 1 Main Street, Springfield</p>");
    check(&footer).unwrap();
    let notes = Vec::from_iter(fixed_words(&footer).iter().map(ToString::to_string));
    assert!(notes.len() == 1 && notes[0].starts_with("layout.html:2: “Acme, 1 Main"), "{notes:?}");
}

#[test]
fn a_sentence_with_a_gap_is_refused_at_that_sentence_in_any_language() {
    let invitation = MailKind::named("invitation");
    for (kind, key, text, cause) in [
        (MailKind::PASSWORD_RESET, "button", "", "has no words"),
        (MailKind::PASSWORD_RESET, "help", "\u{200b}\u{a0}", "has no words"),
        (MailKind::PASSWORD_RESET, "minute.one", "", "has no words"),
        (MailKind::PASSWORD_RESET, "expires", "Soon", "must hold {time}"),
        (MailKind::PASSWORD_RESET, "link_lasts", "It is valid for 24 hours.", "must hold {duration}"),
        (MailKind::SIGNUP, "greeting", "Hi [name],", "nothing fills in"),
        (MailKind::EMAIL_CHANGED, "new_address", "New address", "must hold {address}"),
        (MailKind::PASSWORD_CHANGED, "changed_at", "Just now", "must hold {time}"),
        (MailKind::SIGNUP, "code_label", "Label", "must hold {label}"),
        (invitation, "inviter", "Invited", "must hold {variables.inviter}"),
        (MailKind::SIGNUP, "intro", "Hi {name}, welcome", "only `greeting`"),
        (MailKind::SIGNUP, "subject", "For {name}", "only `greeting`"),
        (invitation, "intro", "Join {variables.organization}", "no such value"),
        (MailKind::PASSWORD_RESET, "title", "Reset {label}", "no such value"),
        (MailKind::SIGNUP, "intro", "Hi *|FNAME|*", "nothing fills in"),
    ] {
        for tag in ["en", "de"] {
            let mut source = copy_of(kind);
            source.set_sentence(tag, key, text).unwrap();
            let faults = check(&source).expect_err(text).0;
            assert!(faults[0].message.contains(cause), "{key}: {faults:?}");
            assert_eq!(source.sentence_at(&faults[0]), Some((tag, key.to_owned())), "{faults:?}");
        }
    }
    let mut source = copy_of(MailKind::SIGNUP);
    for (key, text) in
        [("code_newest", ""), ("subject", "Your code"), ("greeting", "Hi {name},"), ("help", "{brand}")]
    {
        source.set_sentence("en", key, text).unwrap();
    }
    check(&source).unwrap();
}

#[test]
fn arabic_runs_from_right_to_left_in_any_design_or_is_refused() {
    let mut source = newest_source(MailKind::SIGNUP).renamed("v2").unwrap();
    source.keep_languages(|tag| ["ar", "en"].contains(&tag)).unwrap();
    source.set_file("layout.html", r#"<html lang="en" dir="ltr">{% block content %}{% endblock %}"#).unwrap();
    let template = check(&source).unwrap();
    let mail = template.render(&template.full_sample("ar")).unwrap();
    assert!(mail.html.expose().contains(r#"lang="ar" dir="rtl""#));

    source.set_file("body.html", "<body>{{ t.intro }} {{ code }} {{ t.expires }}").unwrap();
    assert_refused(&source, "body.html", "from left to right");
}

#[test]
fn a_script_that_is_dropped_is_lost_though_its_language_stays() {
    let all = newest_source(MailKind::SIGNUP).renamed("v2").unwrap();
    let mut fewer = all.clone();
    fewer.keep_languages(|tag| tag != "zh-Hant").unwrap();
    assert_eq!(fewer.languages_lost_from(&all), ["zh-Hant"]);
}

#[test]
fn text_that_is_put_into_a_preheader_is_refused() {
    for kind in [MailKind::SIGNUP, MailKind::PASSWORD_RESET, MailKind::PASSWORD_CHANGED] {
        let mut source = copy_of(kind);
        let preheader = r#"<div style="DISPLAY: none !important">"#;
        let text = "{% block content %}{% endblock %}";
        source.set_file("layout.html", &format!("Acme {preheader}{text}</div>")).unwrap();
        assert_refused(&source, "body.html", "the design hides");
        source.set_file("layout.html", &format!("{preheader}<div>Acme</div></div>{text}")).unwrap();
        check(&source).unwrap();
    }
}
