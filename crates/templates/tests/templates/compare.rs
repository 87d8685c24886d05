use chrono::TimeDelta;
use onceword_contracts::Address;
use onceword_contracts::MailKind;
use onceword_templates::{Aspect, Comparison, Reading, Template, TemplateSource, compare};

use crate::{built_in_source, mail_in, newest_source, newest_template};

fn reading(source: &TemplateSource) -> Reading {
    let template = Template::compile(source).unwrap();
    Reading::of(&source.version, &template.render(&template.full_sample("en")).unwrap())
}

fn v1() -> Reading {
    reading(&built_in_source(MailKind::PASSWORD_RESET))
}

fn compare_v1_with_edit(file: &str, from: &str, to: &str) -> Comparison {
    let mut source = built_in_source(MailKind::PASSWORD_RESET).renamed("v2").unwrap();
    let edited = source.files[file].replace(from, to);
    assert_ne!(source.files.insert(file.to_owned(), edited.clone()), Some(edited));
    compare(&v1(), &reading(&source))
}

fn aspects(comparison: &Comparison) -> Vec<Aspect> {
    comparison.differences.iter().map(|difference| difference.aspect).collect()
}

#[test]
fn a_changed_link_host_is_caught_even_on_one_button_of_two() {
    let moved = "button\" href=\"{{ reset_url|replace('app.example.com', 'click.example.net') }}";
    let comparison = compare_v1_with_edit("layout.html", "button\" href=\"{{ reset_url }}", moved);
    assert!(comparison.is_critical());
    assert_eq!(
        comparison.to_string(),
        "~ version\n    - v1\n    + v2\n! link host in the HTML body\n    + https://click.example.net\n"
    );
}

#[test]
fn a_link_that_loses_https_has_changed_host() {
    let comparison = compare_v1_with_edit("en/body.txt", "reset_url", "reset_url|replace('https', 'http')");
    let hosts = &comparison.differences[1];
    assert_eq!(hosts.aspect, Aspect::TextLinkHost);
    assert_eq!([&hosts.old[..], &hosts.new[..]], [["https://app.example.com"], ["http://app.example.com"]]);
}

#[test]
fn changed_expiry_wording_is_critical_and_other_copy_is_not() {
    let expiry = compare_v1_with_edit("en/body.html", "{{ duration }}", "one hour");
    assert_eq!(aspects(&expiry), [Aspect::Version, Aspect::HtmlExpiry]);
    assert!(expiry.is_critical());

    let copy = compare_v1_with_edit("en/body.txt", "We received", "We got");
    assert_eq!(aspects(&copy), [Aspect::Version, Aspect::Text]);
    assert!(!copy.is_critical());
}

#[test]
fn another_destination_is_critical_and_letter_case_is_not() {
    let to = |address| Reading { destinations: vec![Address::parse(address).unwrap()], ..v1() };
    assert_eq!(aspects(&compare(&v1(), &to("Recipient@EXAMPLE.com"))), []);
    let elsewhere = compare(&v1(), &to("other@example.com"));
    assert_eq!(aspects(&elsewhere), [Aspect::Destination]);
    assert!(elsewhere.is_critical());
}

#[test]
fn wrapping_indentation_and_entity_spelling_are_no_difference() {
    let v1 = v1();
    let respaced = Reading {
        subject: v1.subject.replace(' ', "  "),
        text: v1.text.replace('\n', " \r\n").replace(" the ", "\r\n\tthe ").replace(" at ", "\u{a0}at\r\n"),
        html: v1
            .html
            .replace("><", ">\r\n  <")
            .replace(" the ", "\n\n the&nbsp;")
            .replace("://", ":&#x2F;&#47;"),
        ..v1.clone()
    };
    assert_eq!(compare(&v1, &respaced).to_string(), "");
}

#[test]
fn the_report_is_bounded_and_safe_for_a_terminal() {
    let flood = (0..5_000).map(|n| format!("\u{1b}[2J{}{n}. ", "x".repeat(300))).collect();
    let report = compare(&v1(), &Reading { text: flood, ..v1() }).to_string();
    assert!(
        report.len() < 3_000 && report.contains("+ and 4995 more") && !report.contains('\u{1b}'),
        "{report}"
    );
}

#[test]
fn a_saved_mail_is_decoded_as_a_mail_client_would() {
    let eml = "\u{feff}To: Ana <ana@example.com>\r\nBcc: audit@example.net\r\n\
               Subject: =?ISO-8859-1?Q?Contrase=F1a?=\r\nContent-Type: text/html; charset=windows-1252\r\n\
               Content-Transfer-Encoding: quoted-printable\r\n\r\n<a href=3D\"https://app.exam=\r\nple.com\">Aqu=ED</a>";
    let mail = Reading::from_eml("old", eml.as_bytes()).unwrap();
    let destinations: Vec<_> = mail.destinations.iter().map(Address::expose).collect();
    assert_eq!(destinations, ["ana@example.com", "audit@example.net"]);
    assert_eq!((&*mail.subject, &*mail.text), ("Contraseña", ""));
    assert_eq!(mail.html, "<a href=\"https://app.example.com\">Aquí</a>");
}

#[test]
fn a_body_without_headers_is_no_saved_mail() {
    for bytes in [&b"<html><p>Hello: you</p>"[..], b"", b"\xff\xfeT\0o\0:\0"] {
        assert!(Reading::from_eml("old", bytes).unwrap_err().to_string().contains("`To` header"));
    }
}

#[test]
fn another_lifetime_changes_the_expiry_wording_and_nothing_else_in_every_language() {
    let template = newest_template(MailKind::PASSWORD_RESET);
    for locale in template.locales() {
        let lasting = |minutes| {
            let mut model = template.full_sample(locale);
            model.expires_at = model.requested_at + TimeDelta::minutes(minutes);
            Reading::of("v", &mail_in(&template, model, Some("Europe/Berlin")))
        };
        for minutes in [1, 2, 45, 60, 120] {
            let comparison = compare(&lasting(30), &lasting(minutes));
            assert_eq!(
                aspects(&comparison),
                [Aspect::TextExpiry, Aspect::HtmlExpiry],
                "{locale}\n{comparison}"
            );
        }
    }
}

#[test]
fn other_sentences_are_not_taken_for_expiry_wording_in_any_language() {
    for (kind, sentence) in [
        (MailKind::SIGNUP, "intro"),
        (MailKind::SIGNUP, "code_unrequested"),
        (MailKind::PASSWORD_RESET, "link_unrequested"),
    ] {
        let mut source = newest_source(kind);
        for body in ["body.txt", "body.html"] {
            source
                .files
                .insert(body.to_owned(), source.files[body].replace(&format!("t.{sentence}"), "'Other.'"));
        }
        let sides = [newest_template(kind), Template::compile(&source).unwrap()];
        for locale in sides[0].locales() {
            let [old, new] =
                sides.each_ref().map(|it| Reading::of("v", &it.render(&it.full_sample(locale)).unwrap()));
            let comparison = compare(&old, &new);
            assert_eq!(aspects(&comparison), [Aspect::Text, Aspect::Html], "{locale}\n{comparison}");
        }
    }
}

#[test]
fn another_systems_expiry_wording_is_found_without_a_number() {
    for sentence in [
        "Der Link läuft bald ab.",
        "Ссылка скоро истечёт.",
        "このリンクは本日のみ有効です。",
        "الرابط صالح اليوم فقط.",
    ] {
        let text = |text: &str| Reading { text: text.to_owned(), ..v1() };
        assert_eq!(aspects(&compare(&text(""), &text(sentence))), [Aspect::TextExpiry], "{sentence}");
    }
}

#[test]
fn a_colour_that_moves_and_an_element_that_changes_are_differences() {
    let of = |html: &str| Reading { html: html.to_owned(), ..v1() };
    let old = of(r##"<h1 style="color:#000">A</h1><p style="color:#fff">B</p>"##);
    for new in [
        r##"<h1 style="color:#fff">A</h1><p style="color:#000">B</p>"##,
        r##"<h6 style="color:#000">A</h6><p style="color:#fff">B</p>"##,
    ] {
        assert_eq!(aspects(&compare(&old, &of(new))), [Aspect::Design], "{new}");
    }
}
