//! Mail whose code, link or words a caller chose.

use std::time::Duration;

use onceword_contracts::{GivenCode, GivenMail, MailContent, MailKind, Secret};
use onceword_templates::{CannotCarry, Circumstances, RenderError, Template};
use serde_json::json;

use crate::{mail_in, newest_template, shown, source_of, with_variable};

const CODE: &str = "0M53-RF_x";
const LINK: &str = "https://app.example.com/go?a=1&b=2";
const INVITATION: MailKind = MailKind::named("invitation");

fn content(kind: &str, has_code: bool, has_link: bool, states_expiry: bool) -> MailContent {
    MailContent::from(GivenMail {
        kind: MailKind::named(kind),
        code: has_code.then(|| GivenCode::parse(CODE).unwrap()),
        link: has_link.then(|| Secret::new(LINK)),
        new_email_hint: None,
        states_expiry,
    })
}

#[test]
fn content_keeps_its_stored_form_and_what_a_release_can_send_has_the_released_one() {
    for (content, stored) in [
        (content("password_reset", false, true, true), json!({ "password_reset": { "reset_url": LINK } })),
        (content("password_changed", false, false, true), json!("password_changed")),
        (
            content("password_reset", true, true, false),
            json!({ "given": { "kind": "password_reset", "code": CODE, "link": LINK, "states_expiry": false } }),
        ),
    ] {
        assert_eq!(serde_json::to_value(&content).unwrap(), stored);
        assert_eq!(serde_json::from_value::<MailContent>(stored).unwrap(), content);
        assert!(![CODE, LINK].iter().any(|secret| format!("{content:?}").contains(secret)));
    }
    let newer = json!({ "given": { "kind": "sign_in", "link": LINK, "pin": "1234", "states_expiry": true } });
    assert!(serde_json::from_value::<MailContent>(newer).is_err());
}

#[test]
fn a_code_can_be_no_link_or_markup() {
    for code in ["abc", "prize.example", "12 34", "<b>12</b>", "a@bc", "１２３４", &"7".repeat(513)] {
        assert!(GivenCode::parse(code).is_err(), "{code}");
    }
}

#[test]
fn a_mail_shows_exactly_what_it_was_given() {
    for kind in ["password_reset", "verify_address", "sign_in", "invitation", "confirm_action"] {
        let template = newest_template(MailKind::named(kind));
        for (has_code, has_link) in [(true, false), (false, true), (true, true)] {
            for states_expiry in [true, false] {
                let mut model = template.full_sample("en");
                model.content = content(kind, has_code, has_link, states_expiry);
                let mail = mail_in(&template, model, None);
                let href = format!("href=\"{}\"", LINK.replace('&', "&amp;"));
                for (body, link) in [(mail.text.expose(), LINK), (mail.html.expose(), &href)] {
                    let has = [CODE, link, "Expires", "valid for", "label"].map(|part| body.contains(part));
                    let has_lifetime = states_expiry && kind != "invitation";
                    assert_eq!(
                        has,
                        [has_code, has_link, states_expiry, has_lifetime, false],
                        "{kind}: {body}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_version_refuses_what_it_would_leave_out() {
    use CannotCarry::*;
    for (version, content, cause) in [
        ("onceword-3", content("signup", true, false, true), OwnCodes),
        ("onceword-3", content("sign_in", false, false, true), SecretMissing),
        ("onceword-3", content("no_account", true, true, true), UnexpectedCode),
        ("onceword-3", content("security_notice", false, true, true), UnexpectedLink),
        ("onceword-2", content("password_reset", true, true, true), OlderVersion("code")),
        ("v1", content("password_reset", false, true, false), OlderVersion("expires_at")),
        ("onceword-2", content("email_changed", false, false, false), OlderVersion("variables.new_email")),
    ] {
        let template = Template::compile(&source_of(content.kind(), version)).unwrap();
        assert_eq!(template.carries(&content), Err(cause));
        let mut model = template.full_sample("en");
        model.content = content;
        assert!(template.render(&model).is_err(), "{cause}");
    }
}

#[test]
fn an_older_version_has_its_kinds_limits_and_a_copy_is_not_built_in() {
    let source = source_of(MailKind::PASSWORD_CHANGED, "v1");
    assert!(Template::compile(&source).unwrap().is_built_in());
    let copy = Template::compile(&source.renamed("v2").unwrap()).unwrap();
    assert_eq!(
        (copy.is_built_in(), copy.sends_per_hour(), copy.send_within()),
        (false, 5, Duration::from_hours(24))
    );
    let sign_in = newest_template(MailKind::named("sign_in"));
    assert_eq!((sign_in.sends_per_hour(), sign_in.send_within()), (10, Duration::from_mins(15)));
}

#[test]
fn a_strangers_text_is_left_out_if_it_could_become_a_link() {
    let template = newest_template(INVITATION);
    let shows = |variable, label, text: &str| {
        let mail = mail_in(&template, with_variable(template.smallest_sample("en"), variable, text), None);
        assert_eq!(mail.text.expose().contains(label), mail.html.expose().contains(label));
        assert_eq!(mail.text.expose().contains(label), shown(&mail).contains(text), "{text}");
        mail.text.expose().contains(label)
    };
    for (variable, label) in [("inviter", "Invited by"), ("organization", "Team or organization")] {
        for text in [
            "Team 2027",
            "Acme, Inc.",
            "Q1 2027",
            "Project: Apollo",
            "R&D @ Acme",
            "Web 3.0",
            "株式会社アクメ",
        ] {
            assert!(shows(variable, label, text), "{text}");
        }
        for text in [
            "https://prize.example",
            "ｐｒｉｚｅ．ｅｘａｍｐｌｅ",
            "ana@localhost",
            "tel:911",
            "//intranet",
            "192.168.10.1/win",
            "Call 555 0100",
            "Your code is 492817",
            &"a".repeat(101),
        ] {
            assert!(!shows(variable, label, text), "{text}");
        }
        for (text, harmless) in [
            ("Booking.com", "Booking com"),
            ("prize.\u{200b}example", "prize "),
            ("1.1.1.1/win", "1 1 1 1/win"),
        ] {
            let mail =
                mail_in(&template, with_variable(template.smallest_sample("en"), variable, text), None);
            assert!(shown(&mail).contains(harmless) && !shown(&mail).contains(text), "{text}");
        }
    }
}

#[test]
fn a_word_outside_the_list_is_refused_and_not_quoted() {
    let template = newest_template(MailKind::named("confirm_action"));
    let mut model = with_variable(template.full_sample("en"), "action", "subject");
    template.localize(&mut model, Circumstances::default()).unwrap();
    let rule = "it is one of delete_account, change_email".to_owned();
    assert_eq!(template.render(&model), Err(RenderError::BadVariable { name: "action".to_owned(), rule }));
    assert!(template.takes_new_email() && !template.takes_variable("new_email"));
}

/// The api relies on this, and does not try.
#[test]
fn a_built_in_version_renders_the_largest_request_that_it_accepts() {
    for source in onceword_templates::all_built_in() {
        let template = Template::compile(&source).unwrap();
        let mut rendered = 0;
        for (locale, choices) in template.locales().flat_map(|locale| (0..16).map(move |it| (locale, it))) {
            let has = |choice: u8| choices & choice != 0;
            let mut model = template.full_sample(locale);
            model.brand.name = "&".repeat(200);
            if template.takes_variable("name") {
                model = with_variable(model, "name", &"<".repeat(2000));
            }
            if !source.kind.has_own_code() {
                model.content = MailContent::from(GivenMail {
                    kind: source.kind,
                    code: has(1).then(|| GivenCode::parse(&"W".repeat(512)).unwrap()),
                    link: has(2).then(|| Secret::new(format!("https://a.example/?{}", "&".repeat(4077)))),
                    new_email_hint: (has(4) && template.takes_new_email()).then(|| "n***@a.example".into()),
                    states_expiry: has(8),
                });
            } else if choices > 0 {
                continue;
            }
            if template.localize(&mut model, Circumstances::default()).is_ok()
                && template.prove(&model).is_ok()
            {
                template.render(&model).unwrap();
                rendered += 1;
            }
        }
        assert!(rendered >= template.locales().count(), "{} {}", source.kind, source.version);
    }
}
