//! The newest built-in version, of every kind and in every language.

use onceword_contracts::MailKind;
use onceword_contracts::{MailContent, Palette, Queue};
use onceword_templates::{Circumstances, Template, built_in_kinds, check, first_built_in};

use crate::{mail_in, newest_source, newest_template, shown, with_link, with_variable};

fn each_mail(mut visit: impl FnMut(&Template, &str)) {
    for template in built_in_kinds().iter().map(|kind| newest_template(*kind)) {
        template.locales().for_each(|locale| visit(&template, locale));
    }
}

#[test]
fn every_kind_passes_check_in_every_language() {
    for &kind in built_in_kinds() {
        check(&newest_source(kind)).unwrap_or_else(|faults| panic!("{kind}: {faults}"));
    }
}

#[test]
fn a_kind_without_a_rollout_gets_its_first_version() {
    assert_eq!(
        [MailKind::SIGNUP, MailKind::CHANGE_EMAIL, MailKind::EMAIL_CHANGED].map(first_built_in),
        ["v1", "onceword-2", "onceword-2"].map(Some)
    );
}

#[test]
fn thirteen_kinds_are_built_in_and_only_three_share_the_recovery_queue() {
    let recovery = built_in_kinds().iter().filter(|kind| kind.queue() == Queue::Recovery);
    assert_eq!((built_in_kinds().len(), recovery.count()), (13, 3));
    assert_eq!(
        ["sign_in", "unlock_account"].map(MailKind::named).map(first_built_in),
        [Some("onceword-3"), None]
    );
}

#[test]
fn each_case_of_each_kind_reads_so_in_english() {
    for template in built_in_kinds().iter().map(|kind| newest_template(*kind)) {
        let cases = template.cases_of(&template.full_sample("en")).into_iter().map(|(name, model)| {
            let mail = mail_in(&template, model, None);
            format!("===== {name}\nSubject: {}\n\n{}", mail.subject.expose(), mail.text.expose())
        });
        insta::assert_snapshot!(template.kind().as_str(), String::from_iter(cases));
    }
}

#[test]
fn the_html_says_what_the_text_says() {
    for template in built_in_kinds().iter().map(|kind| newest_template(*kind)) {
        for (name, model) in template.cases_of(&template.full_sample("en")) {
            let mail = mail_in(&template, model, None);
            let html = mail.html.expose().replace("<b>", "").replace("</b>", "");
            for line in mail.text.expose().lines() {
                assert!(html.contains(line), "{} {name}: {line}", template.kind());
            }
        }
    }
}

#[test]
fn the_brands_colour_replaces_every_default_one() {
    let palette = ["#ffd400", "#000000", "#856e00", "#ffd401"].map(str::to_owned);
    let [color, text_on_color, color_on_light, color_on_dark] = palette.clone();
    let template = newest_template(MailKind::PASSWORD_RESET);
    let mut model = template.full_sample("en");
    let plain = template.render(&model).unwrap().html;
    model.brand.palette = Some(Palette { color, text_on_color, color_on_light, color_on_dark });
    let html = template.render(&model).unwrap().html;
    assert!(
        html.expose().contains("background:#ffd400") && palette.iter().all(|it| html.expose().contains(it))
    );
    for default in ["#4a54e1", "#3f48cc", "#a5b0ff"] {
        assert!(plain.expose().contains(default) && !html.expose().contains(default), "{default}");
    }
}

#[test]
fn only_a_signup_speaks_of_signing_up() {
    for kind in [MailKind::SIGNUP, MailKind::CHANGE_EMAIL, MailKind::CONFIRM_EMAIL] {
        let template = newest_template(kind);
        let mail = shown(&template.render(&template.full_sample("en")).unwrap());
        assert_eq!(mail.contains("sign"), kind == MailKind::SIGNUP, "{kind}");
    }
}

#[test]
fn the_code_is_the_only_long_number_and_has_a_line_to_itself() {
    each_mail(|template, locale| {
        let model = template.full_sample(locale);
        let Some((code, _)) = model.content.own_code() else { return };
        let mail = mail_in(template, model.clone(), Some("Asia/Kathmandu"));
        for body in [mail.text.expose(), mail.html.expose()] {
            let numbers =
                Vec::from_iter(body.split(|c: char| !c.is_numeric()).filter(|run| run.chars().count() >= 6));
            assert_eq!(numbers, [code.expose()], "{locale}");
        }
        assert!(mail.text.expose().lines().any(|line| line == code.expose()), "{locale}");
    });
}

#[test]
fn any_link_arrives_unchanged_in_every_language() {
    let (template, link) =
        (newest_template(MailKind::PASSWORD_RESET), "https://app.example.com/é/{x}?a=1&b='2'#/");
    for locale in template.locales() {
        let mail = mail_in(&template, with_link(template.full_sample(locale), link), None);
        assert!(mail.text.expose().lines().any(|line| line == link), "{locale}");
        assert!(
            mail.html.expose().contains("href=\"https://app.example.com/é/{x}?a=1&amp;b=&#39;2&#39;#/\"")
        );
    }
}

#[test]
fn four_languages_run_right_to_left_and_the_others_hold_no_direction_marks() {
    each_mail(|template, locale| {
        let mail = shown(&template.render(&template.full_sample(locale)).unwrap());
        let is_right_to_left = ["ar", "fa", "he", "ur"].contains(&locale);
        let dir = if is_right_to_left { "rtl" } else { "ltr" };
        assert!(mail.contains(&format!("<html lang=\"{locale}\" dir=\"{dir}\">")), "{locale}");
        assert_eq!(mail.contains("\u{2068}Example\u{2069}"), is_right_to_left, "{locale}");
        assert_eq!(mail.contains(['\u{2066}', '\u{2068}', '\u{200f}']), is_right_to_left, "{locale}");
    });
}

#[test]
fn a_name_or_an_address_keeps_its_own_direction() {
    let template = newest_template(MailKind::SIGNUP);
    let mail =
        mail_in(&template, with_variable(template.full_sample("en"), "name", "\u{202e}דנה\u{2069}"), None);
    assert!(mail.text.expose().contains("Hello, \u{2068}דנה\u{2069}."));
    assert!(mail.html.expose().contains("Hello, <span dir=auto>דנה</span>."));

    let template = newest_template(MailKind::EMAIL_CHANGED);
    let mut model = template.full_sample("he");
    model.content = MailContent::EmailChanged { new_email_hint: "***@example.org".to_owned() };
    let mail = mail_in(&template, model, None);
    assert!(mail.text.expose().contains("\u{2066}***@example.org\u{2069}"));
    assert!(mail.html.expose().contains("<b dir=ltr>***@example.org</b>"));
}

#[test]
fn a_name_is_left_out_if_a_mail_client_could_make_a_link_of_it() {
    for kind in built_in_kinds() {
        let template = newest_template(*kind);
        let greets = |name: &str| {
            let mail = mail_in(&template, with_variable(template.full_sample("en"), "name", name), None);
            assert_eq!(mail.text.expose().contains("Hello"), mail.html.expose().contains("Hello"));
            mail.text.expose().contains("Hello")
        };
        for name in [
            "Ana",
            "J.R.R. Tolkien",
            "Dr. O'Neil-Smith Jr.",
            "Ram s/o Kumar",
            "李小龙",
            "علی\u{200c}رضا",
            "ana99",
        ] {
            assert!(greets(name), "{name}");
        }
        for name in [
            "https://prize.example",
            "Claim at prize.example now",
            "www.prize.example",
            "PRIZE.EXAMPLE/win",
            "prize。example",
            "ｐｒｉｚｅ．ｅｘａｍｐｌｅ",
            "prize.\u{200b}example",
            "пример.испытание",
            "उदाहरण.परीक्षा",
            "ana@localhost",
            "tel:911",
            "//intranet",
            "\\\\server\\share",
            "192.0.2.1",
            "Call 555 01 00",
            "\u{200b} ",
            &"a".repeat(101),
        ] {
            assert!(!greets(name), "{name}");
        }
    }
}

#[test]
fn a_name_and_a_brand_stay_text() {
    let template = newest_template(MailKind::SIGNUP);
    let mut model = with_variable(template.full_sample("en"), "name", "<i>{brand}</i>\r\n{{ 7 * 7 }}");
    model.brand.name = "A & B {name}".to_owned();
    let mail = mail_in(&template, model, None);
    assert!(mail.text.expose().contains("Hello, <i>{brand}</i> {{ 7 * 7 }}."));
    assert!(mail.html.expose().contains("Hello, &lt;i&gt;{brand}&lt;/i&gt; {{ 7 * 7 }}."));
    assert!(mail.html.expose().contains("for A &amp; B {name}."));
}

#[test]
fn the_longest_brand_fits_every_subject() {
    each_mail(|template, locale| {
        let mut model = template.smallest_sample(locale);
        model.brand.name = "x".repeat(200);
        assert!(template.render(&model).unwrap().subject.expose().contains("x…"));
    });
}

#[test]
fn a_mail_speaks_of_the_newest_link_and_the_site_only_where_that_is_so() {
    let (site, newest) = ("https://site.example/", "only the newest link works");
    for (kind, circumstances, words) in [
        (MailKind::PASSWORD_RESET, Circumstances { only_newest_link: true, ..Default::default() }, newest),
        (MailKind::EMAIL_CHANGED, Circumstances { site_url: Some(site), ..Default::default() }, site),
        (MailKind::PASSWORD_CHANGED, Circumstances { site_url: Some(site), ..Default::default() }, site),
    ] {
        let template = newest_template(kind);
        let mut model = template.smallest_sample("en");
        assert!(!shown(&template.render(&model).unwrap()).contains(words));
        template.localize(&mut model, circumstances).unwrap();
        assert_eq!(shown(&template.render(&model).unwrap()).matches(words).count(), 2, "{kind}");
    }
}
