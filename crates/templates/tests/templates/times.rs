//! Durations and instants, as the reader's language and zone have them.

use chrono::TimeDelta;
use onceword_contracts::MailKind;
use onceword_templates::{Circumstances, Template, is_time_zone};

use crate::{built_in_template, mail_in, newest_template, version_with};

fn duration(template: &Template, locale: &str, lifetime: TimeDelta) -> String {
    let mut model = template.smallest_sample(locale);
    model.expires_at = model.requested_at + lifetime;
    let mail = mail_in(template, model, None);
    let after = mail.html.expose().split_once("<b>").unwrap().1;
    after.split_once("</b>").unwrap().0.replace('\u{a0}', " ")
}

/// Of a link that lasts 30 minutes.
fn expiry(locale: &str, requested_at: &str, zone: Option<&str>) -> String {
    let template = newest_template(MailKind::PASSWORD_RESET);
    let mut model = template.smallest_sample(locale);
    model.requested_at = requested_at.parse().unwrap();
    model.expires_at = model.requested_at + TimeDelta::minutes(30);
    template.localize(&mut model, Circumstances { time_zone: zone, ..Default::default() }).unwrap();
    let (mail, time) = (template.render(&model).unwrap(), model.wording.unwrap().expires_at.unwrap());
    assert!(mail.text.expose().contains(&time));
    time.replace('\u{202f}', " ")
}

#[test]
fn a_callers_lifetime_reads_as_the_round_figure_that_it_was() {
    let template = newest_template(MailKind::PASSWORD_RESET);
    for (milliseconds, words) in [
        (1, "1 second"),
        (29_700, "30 seconds"),
        (45_000, "45 seconds"),
        (57_000, "1 minute"),
        (90_000, "1 minute"),
        (330_000, "5 minutes"),
        (1_740_000, "29 minutes"),
        (1_770_000, "29 minutes"),
        (1_785_000, "30 minutes"),
        (1_799_999, "30 minutes"),
        (1_803_000, "30 minutes"),
        (3_597_000, "1 hour"),
        (5_400_000, "90 minutes"),
        (7_197_000, "2 hours"),
        (86_397_000, "24 hours"),
        (259_199_000, "3 days"),
    ] {
        assert_eq!(duration(&template, "en", TimeDelta::milliseconds(milliseconds)), words, "{milliseconds}");
    }
}

#[test]
fn a_lifetime_that_onceword_set_is_never_rounded_up() {
    for (kind, only_newest_link) in [(MailKind::SIGNUP, false), (MailKind::PASSWORD_RESET, true)] {
        let template = newest_template(kind);
        for (milliseconds, words) in
            [(29_700, "29 seconds"), (55_000, "55 seconds"), (220_000, "3 minutes"), (600_000, "10 minutes")]
        {
            let mut model = template.smallest_sample("en");
            model.expires_at = model.requested_at + TimeDelta::milliseconds(milliseconds);
            template.localize(&mut model, Circumstances { only_newest_link, ..Default::default() }).unwrap();
            assert_eq!(model.wording.unwrap().duration.unwrap(), words, "{kind}");
        }
    }
}

#[test]
fn arabic_polish_and_russian_have_their_plural_forms() {
    let template = newest_template(MailKind::PASSWORD_RESET);
    for (locale, forms) in [
        ("ar", ["دقيقة واحدة", "دقيقتين", "5 دقائق", "11 دقيقة", "21 دقيقة", "22 دقيقة", "103 دقائق"]),
        ("pl", ["1 minutę", "2 minuty", "5 minut", "11 minut", "21 minut", "22 minuty", "103 minuty"]),
        ("ru", ["1 минуту", "2 минуты", "5 минут", "11 минут", "21 минуту", "22 минуты", "103 минуты"]),
    ] {
        let worded =
            [1, 2, 5, 11, 21, 22, 103].map(|count| duration(&template, locale, TimeDelta::minutes(count)));
        assert_eq!(worded, forms);
    }
}

#[test]
fn an_expiry_after_the_clocks_change_has_the_new_time_and_name() {
    let berlin = |at| expiry("en", at, Some("Europe/Berlin"));
    assert_eq!(berlin("2030-03-31T00:15:00Z"), "March 31, 2030 at 1:45 AM (Central European Standard Time)");
    assert_eq!(berlin("2030-03-31T00:45:00Z"), "March 31, 2030 at 3:15 AM (Central European Summer Time)");
    // The hour that comes twice.
    assert_eq!(berlin("2030-10-27T00:00:00Z"), "October 27, 2030 at 2:30 AM (Central European Summer Time)");
    assert_eq!(
        berlin("2030-10-27T01:00:00Z"),
        "October 27, 2030 at 2:30 AM (Central European Standard Time)"
    );
}

#[test]
fn a_zone_may_be_45_minutes_off_and_on_another_day() {
    let at = "2030-12-31T18:00:59Z";
    assert_eq!(expiry("en", at, Some("Asia/Kathmandu")), "January 1, 2031 at 12:15 AM (Nepal Time)");
    assert_eq!(expiry("de", at, Some("Pacific/Chatham")), "1. Januar 2031 um 08:15 (Chatham-Sommerzeit)");
}

#[test]
fn a_zone_is_found_in_any_case_or_by_an_old_name_and_else_is_utc() {
    let time = |zone| expiry("en", "2030-01-15T09:00:00Z", zone);
    for zone in ["Asia/Kolkata", "asia/KOLKATA", " Asia/Calcutta "] {
        assert_eq!(time(Some(zone)), "January 15, 2030 at 3:00 PM (India Standard Time)");
    }
    assert_eq!(time(Some("Etc/GMT+5")), "January 15, 2030 at 4:30 AM (GMT-05:00)");
    let odd = ["", "UTC", "Etc/UTC", "Etc/Unknown", "Mars/Olympus", "../../etc/passwd", "+02:00", "é\0"];
    for zone in odd.map(Some).into_iter().chain([None]) {
        assert_eq!(time(zone), "January 15, 2030 at 9:30 AM UTC", "{zone:?}");
    }
    assert!(is_time_zone("europe/berlin") && !is_time_zone("Berlin"));
}

#[test]
fn every_zone_has_a_name_and_every_language_a_form() {
    let template = newest_template(MailKind::PASSWORD_CHANGED);
    let time = |locale, zone: &str| {
        let mut model = template.smallest_sample(locale);
        template.localize(&mut model, Circumstances { time_zone: Some(zone), ..Default::default() }).unwrap();
        model.wording.unwrap().requested_at.unwrap()
    };
    for zone in jiff::tz::TimeZoneDatabase::bundled().available() {
        let time = time("en", zone.as_str());
        let is_utc = ["UTC", "UCT", "Universal", "Zulu"].contains(&zone.as_str().trim_start_matches("Etc/"));
        let at = template.smallest_sample("en").requested_at;
        let rules = jiff::tz::TimeZoneDatabase::bundled().get(zone.as_str()).unwrap();
        let offset = rules.to_offset(jiff::Timestamp::from_second(at.timestamp()).unwrap()).seconds();
        let there = (at + TimeDelta::seconds(offset.into())).format("%B %-d, %Y at %-I:%M\u{202f}%p ");
        assert!(time.starts_with(&there.to_string()), "{zone}: {time}");
        assert!(
            time.ends_with(if is_utc { " UTC" } else { ")" }) && !time.contains(['{', '?']),
            "{zone}: {time}"
        );
    }
    let lines =
        template.locales().map(|tag| format!("{tag}: {} | {}\n", time(tag, "Asia/Tokyo"), time(tag, "UTC")));
    insta::assert_snapshot!("times", String::from_iter(lines));
}

#[test]
fn a_sender_takes_the_wording_from_the_model() {
    let template = newest_template(MailKind::PASSWORD_RESET);
    let mut model = template.smallest_sample("en");
    let wording = model.wording.as_mut().unwrap();
    (wording.expires_at, wording.duration) = (Some("by other data".to_owned()), Some("a while".to_owned()));
    let stored = serde_json::to_string(&model).unwrap();
    let mail = template.render(&serde_json::from_str(&stored).unwrap()).unwrap();
    assert!(
        mail.text
            .expose()
            .contains("valid for a while from the time of the request.\nExpires: by other data\n")
    );
}

#[test]
fn a_version_of_the_first_format_gets_no_wording() {
    let own_names =
        "{% set dir = 'up' %}{{ dir }}{% for t in [1] %}{{ t }}{% endfor %} {{ reset_url }} {{ expires_at }}";
    let own =
        Template::compile(&version_with(MailKind::PASSWORD_RESET, &[("en/body.txt", own_names)])).unwrap();
    for template in [built_in_template(MailKind::PASSWORD_RESET), own] {
        let mut model = template.full_sample("en");
        template
            .localize(&mut model, Circumstances { time_zone: Some("Asia/Tokyo"), ..Default::default() })
            .unwrap();
        assert!(!serde_json::to_string(&model).unwrap().contains("wording"));
    }
}

#[test]
fn a_version_with_folders_gets_the_new_values_by_using_one() {
    let text = "{{ dir }}|{{ duration }}|{{ local_requested_at }}|{{ expires_at }}";
    let counted = "{{ count }} {{ unit }} {{ plural }}";
    let durations = ["cy/duration.txt", "yi/duration.txt", "dv/duration.txt"].map(|path| (path, counted));
    let mut source = version_with(MailKind::PASSWORD_RESET, &durations);
    for path in ["he", "yi", "dv", "zh-TW", "cy"]
        .iter()
        .flat_map(|tag| ["subject.txt", "body.txt", "body.html"].map(|it| format!("{tag}/{it}")))
    {
        source.files.insert(path, text.to_owned());
    }
    let template = Template::compile(&source).unwrap();
    for (locale, start) in [
        ("he", "rtl|שעתיים|15 בינואר"),
        ("yi", "rtl|"),
        ("dv", "rtl|"),
        ("zh-TW", "ltr|2 小時|2030年1月15日"),
        ("cy", "ltr|2 hour two|15 Ionawr"),
    ] {
        let mut model = template.smallest_sample(locale);
        model.expires_at = model.requested_at + TimeDelta::seconds(7_199);
        let text = mail_in(&template, model, None).text;
        assert!(
            text.expose().starts_with(start) && text.expose().ends_with("|2030-01-15 10:59 UTC"),
            "{}",
            text.expose()
        );
    }
}

#[test]
fn a_language_that_cldr_does_not_know_and_a_far_date_still_get_a_time() {
    for tag in ["qaa", "und", "tlh-Piqd", "en-x-pirate", "1a-b", "fa-AF", "th"] {
        let catalogue = (&*format!("languages/{tag}.toml"), "at = \"{time}\"");
        let shared = ["subject.txt", "body.txt", "body.html"].map(|file| (file, "{{ t.at }}"));
        let template = Template::compile(&version_with(
            MailKind::PASSWORD_CHANGED,
            &[&shared[..], &[catalogue]].concat(),
        ))
        .unwrap();
        for at in ["0001-01-01T00:00:00Z", "2030-01-15T09:00:00Z", "9999-12-31T23:59:59Z"] {
            let mut model = template.smallest_sample(tag);
            model.requested_at = at.parse().unwrap();
            let text = mail_in(&template, model, Some("Asia/Tokyo")).text;
            assert!(text.expose().contains(char::is_numeric), "{tag} {at}: {}", text.expose());
        }
    }
}
