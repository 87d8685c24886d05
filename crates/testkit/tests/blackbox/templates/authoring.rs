//! What an author can do with no database.

use std::fs;

use anyhow::Result;
use onceword_testkit::Scratch;

use super::*;

#[tokio::test]
async fn a_copy_of_each_built_in_passes_check_and_overwrites_nothing() -> Result<()> {
    let desk = Scratch::new()?;
    for kind in ["signup", "password_reset", "password_changed"] {
        offline(&desk, &format!("new {} v2", kind.replace('_', "-"))).await?.success()?;
        let checked = offline(&desk, &format!("check templates/{kind}/v2")).await?.success()?;
        assert_eq!(checked, format!("{kind} v2 passes in en, es, pt-BR\n"));
    }
    offline(&desk, "new email_changed v2").await?.success()?;
    let checked = offline(&desk, "check templates/email_changed/v2").await?.success()?;
    assert_eq!(checked.split(", ").count(), 48, "{checked}");
    assert_fails(&offline(&desk, "new signup v2").await?, "not empty");
    assert_fails(&offline(&desk, "new signup ../v3").await?, "a version's name");
    assert_fails(&offline(&desk, "new welcome v2").await?, "signup, password_reset, password_changed");
    assert_fails(&offline(&desk, "new signup v3 --from v2").await?, "database.url");
    Ok(())
}

#[tokio::test]
async fn check_refuses_each_kind_of_bad_version_with_file_and_line() -> Result<()> {
    let desk = Scratch::new()?;
    let image = "<img src=\"https://qr.example/{{ code }}\">{{ code_label }}";
    let mistakes = [
        ("signup", "es/body.txt", "{{ code }}", "", ": the body must show `{{ code }}`"),
        ("password_reset", "en/body.txt", "{{ reset_url }}", "", ": the body must show `{{ reset_url }}`"),
        (
            "password_reset",
            "pt-BR/body.html",
            "{{ expires_at }}",
            "",
            ": the body must show `{{ expires_at }}`",
        ),
        ("signup", "en/subject.txt", "code_label", "code", ":1: `code` is a secret"),
        ("password_reset", "es/subject.txt", "brand.name", "reset_url", ":1: `reset_url` is a secret"),
        ("signup", "en/body.html", "{{ code_label }}", image, ":4: `code` is a secret"),
        ("password_reset", "en/body.txt", "{{ reset_url }}", "{{ reset_url }}&utm=1", ":7: the link must be"),
        (
            "password_reset",
            "en/body.html",
            "{{ variables.name }}",
            "{{ variables.name|safe }}",
            ":3: a value is not escaped",
        ),
        ("password_reset", "en/body.txt", "{{ duration }}", "{{ durration }}", ":9: undefined value"),
        ("password_changed", "en/body.txt", "{{ brand.name }}", "{{ brand.name }", ":3: syntax error"),
        (
            "signup",
            "en/body.txt",
            "{{ code_label }}",
            "{{ 'x' * 99999999 }}",
            ":7: the template does too much work",
        ),
        ("password_reset", "manifest.toml", "name = \"optional\"", "name = \"maybe\"", ":6: invalid value"),
    ];
    let mut folders = Vec::new();
    for (n, (kind, file, from, to, _)) in mistakes.iter().enumerate() {
        offline(&desk, &format!("new {kind} v2 --out bad{n}")).await?.success()?;
        edit(&desk.path().join(format!("bad{n}")), file, from, to)?;
        folders.push(format!("bad{n}"));
    }
    let checked = offline(&desk, &format!("check {}", folders.join(" "))).await?;
    for (folder, (_, file, _, _, fault)) in folders.iter().zip(mistakes) {
        assert_fails(&checked, &format!("{folder}/{file}{fault}"));
    }
    assert_fails(&offline(&desk, "check nowhere").await?, "nowhere/manifest.toml: the file is missing");
    Ok(())
}

#[tokio::test]
async fn a_preview_takes_its_brand_and_page_from_settings_saved_on_windows() -> Result<()> {
    let desk = Scratch::new()?;
    let settings = "\u{feff}[brand]\r\nname = \"Açaí\"\r\n[identity]\r\nlink_origins = [\"https://acai.example\"]\r\n\
                    [reset]\r\nlink_url = \"https://acai.example/r\"\r\nlink_ttl = \"45m\"\r\n";
    fs::write(desk.path().join("onceword.toml"), settings)?;
    let written = offline(&desk, "preview password_reset:v1 --variable name=Zoë").await?.success()?;
    assert_eq!(written.lines().count(), 6, "{written}");
    for extension in ["txt", "html"] {
        let mail =
            fs::read_to_string(desk.path().join(format!("preview/password_reset-v1-pt-BR.{extension}")))?;
        for part in ["Olá, Zoë.", "Açaí", "https://acai.example/r?token=sample-token", "45 minutos"] {
            assert!(mail.contains(part), "{part} in {mail}");
        }
    }
    offline(&desk, "preview password_changed:onceword-2 --locale en --time-zone asia/tokyo")
        .await?
        .success()?;
    let notice = fs::read_to_string(desk.path().join("preview/password_changed-onceword-2-en.txt"))?;
    assert!(
        notice.contains("Japan Standard Time") && notice.contains("Go to Açaí\nhttps://acai.example\n"),
        "{notice}"
    );
    assert_fails(&offline(&desk, "preview signup:v1 --time-zone Tokyo").await?, "IANA name");
    assert_fails(&offline(&desk, "preview password_reset:v1 --variable nmae=Zoë").await?, "nmae");
    assert_fails(&offline(&desk, "preview signup:v1 --send-to ana@example.org").await?, "providers.NAME");
    Ok(())
}
