//! `v1`, which stays as it was released.

use chrono::TimeDelta;
use onceword_contracts::{Code, MailContent, MailKind, MailModel};
use onceword_templates::{Template, all_built_in, built_in, check};

use crate::{built_in_template, shown, with_link, with_variable};

#[test]
fn every_built_in_passes_check_in_three_locales() {
    assert_eq!(built_in().len(), 3);
    for source in built_in() {
        assert_eq!(check(&source).unwrap().locales().collect::<Vec<_>>(), ["en", "es", "pt-BR"]);
    }
}

/// Deployments hold these versions under these digests. Other content needs a new version.
#[test]
fn built_in_versions_never_change() {
    let lines = all_built_in()
        .into_iter()
        .map(|source| format!("{} {} {}\n", source.kind, source.version, source.digest()));
    insta::assert_snapshot!("digests", lines.collect::<String>());
}

#[test]
fn every_built_in_renders_its_smallest_model() {
    for source in built_in() {
        let template = Template::compile(&source).unwrap();
        for locale in template.locales() {
            let model = template.smallest_sample(locale);
            assert!(model.variables.is_empty(), "{} requires a variable", source.kind);
            insta::assert_snapshot!(
                format!("{}_{locale}", source.kind),
                shown(&template.render(&model).unwrap())
            );
        }
    }
}

#[test]
fn each_optional_value_shows_when_given_and_can_be_left_out() {
    type LeaveOut = fn(&mut MailModel);
    let optional: [(&str, LeaveOut); 3] = [
        ("https://example.com/logo.png", |model| model.brand.logo_url = None),
        ("https://example.com/help", |model| model.brand.support_url = None),
        ("[name]", |model| model.variables.clear()),
    ];
    for kind in built_in().iter().map(|source| source.kind) {
        let template = built_in_template(kind);
        let optional = if kind == MailKind::PASSWORD_RESET { &optional[..] } else { &optional[..2] };
        for locale in template.locales() {
            for (left_out, leave_out) in optional {
                let mut model = template.full_sample(locale);
                model.brand.logo_url = Some(optional[0].0.to_owned());
                leave_out(&mut model);
                let mail = shown(&template.render(&model).unwrap());
                for (value, _) in optional {
                    assert_eq!(
                        mail.contains(value),
                        value != left_out,
                        "{kind} {locale}: {value}, no {left_out}"
                    );
                }
            }
        }
    }
}

#[test]
fn markup_template_syntax_and_line_breaks_stay_text() {
    for kind in built_in().iter().map(|source| source.kind) {
        let template = built_in_template(kind);
        let mut model = template.full_sample("en");
        model.brand.name = "Tom & \"Zoë's\" <b>\r\nBcc: x@example.com".to_owned();
        model.brand.logo_url = Some("https://example.com/logo.png?a=1&b=\"2\"".to_owned());
        if kind == MailKind::PASSWORD_RESET {
            model = with_variable(
                model,
                "name",
                "<script>{{ 7 * 7 }}</script>\r\n\r\n{% raw %}\u{2028}\u{1b}[0m",
            );
        }
        insta::assert_snapshot!(format!("{kind}_escaped"), shown(&template.render(&model).unwrap()));
    }
}

#[test]
fn the_code_is_the_only_long_number_and_is_not_in_the_subject() {
    let template = built_in_template(MailKind::SIGNUP);
    for locale in template.locales() {
        for length in 6..=12 {
            let code = Code::from_number(4_217, length);
            let mut model = template.full_sample(locale);
            model.content = MailContent::Signup { code: code.clone(), code_label: "KTW".to_owned() };
            let mail = template.render(&model).unwrap();
            for body in [mail.text.expose(), mail.html.expose()] {
                let numbers: Vec<_> =
                    body.split(|c: char| !c.is_ascii_digit()).filter(|run| run.len() >= 6).collect();
                assert_eq!(numbers, [code.expose()]);
            }
            assert!(!mail.subject.expose().contains(|c: char| c.is_ascii_digit()));
        }
    }
}

#[test]
fn any_valid_link_arrives_unchanged_in_both_bodies() {
    let template = built_in_template(MailKind::PASSWORD_RESET);
    let long = format!("https://app.example.com/{}", "a".repeat(8_000));
    for (link, in_html) in [
        ("https://app.example.com/r/a%2Fb?t=x+y==#/z", "https://app.example.com/r/a%2Fb?t=x+y==#/z"),
        ("https://APP.example.com:8443/é/../{{x}}", "https://APP.example.com:8443/é/../{{x}}"),
        (
            "https://app.example.com/?a=1&copy=2&amp;b='3'",
            "https://app.example.com/?a=1&amp;copy=2&amp;amp;b=&#39;3&#39;",
        ),
        (&long, &long),
    ] {
        for locale in template.locales() {
            let mail = template.render(&with_link(template.full_sample(locale), link)).unwrap();
            assert_eq!(mail.text.expose().lines().filter(|line| *line == link).count(), 1);
            assert!(mail.html.expose().contains(&format!("href=\"{in_html}\"")), "{link}");
        }
    }
}

#[test]
fn the_duration_is_localized_and_rounded_down() {
    let template = built_in_template(MailKind::PASSWORD_RESET);
    for (milliseconds, en, pt, es) in [
        (59_999, "09:00 UTC, 59 seconds ", "59 segundos ", "59 segundos "),
        (60_000, "09:01 UTC, 1 minute ", "1 minuto ", "1 minuto "),
        (1_799_999, "09:29 UTC, 29 minutes ", "29 minutos ", "29 minutos "),
        (3_600_000, "10:00 UTC, 1 hour ", "1 hora ", "1 hora "),
        (5_400_000, "10:30 UTC, 90 minutes ", "90 minutos ", "90 minutos "),
        (86_399_000, "08:59 UTC, 23 hours ", "23 horas ", "23 horas "),
        (259_199_000, "08:59 UTC, 2 days ", "2 dias ", "2 días "),
    ] {
        for (locale, wording) in [("en", en), ("pt-BR", pt), ("es", es)] {
            let mut model = template.smallest_sample(locale);
            model.expires_at = model.requested_at + TimeDelta::milliseconds(milliseconds);
            let text = template.render(&model).unwrap().text;
            assert!(text.expose().contains(&format!(" {wording}")), "{wording} in {}", text.expose());
        }
    }
}
