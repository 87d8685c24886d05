//! The dual render, between versions and against another system's mail.

use std::fs;

use anyhow::Result;
use onceword_testkit::Scratch;

use super::*;

#[tokio::test]
async fn compare_passes_new_copy_and_catches_a_changed_link_host() -> Result<()> {
    let desk = Scratch::new()?;
    offline(&desk, "new password_reset v2 --out v2").await?.success()?;
    let folder = desk.path().join("v2");
    edit(&folder, "en/body.txt", "We received a request", "We   got\n  a request")?;
    let copy = offline(&desk, "compare password_reset:v1 v2").await?.success()?;
    assert!(copy.contains("+ We got a request") && !copy.contains('!'), "{copy}");

    edit(&folder, "es/body.txt", "{{ reset_url }}", "{{ reset_url|replace('app.', 'click.') }}")?;
    let moved = offline(&desk, "compare password_reset:v1 v2").await?;
    assert_fails(&moved, "link host");
    let difference = "[es]\n! link host in the text body\n    \
                      - https://app.example.com\n    + https://click.example.com\n";
    assert!(moved.stdout.contains(difference), "{}", moved.stdout);
    assert_eq!(moved.stdout.matches("~ version").count(), 1, "{}", moved.stdout);
    assert_fails(&offline(&desk, "compare signup:v1 v2").await?, "cannot be compared");
    Ok(())
}

#[tokio::test]
async fn compare_reads_the_mail_of_the_system_being_replaced() -> Result<()> {
    let desk = Scratch::new()?;
    let data = "--recipient ana@example.org --link https://old.example.com/r?t=1 --lifetime 1h";
    offline(&desk, &format!("preview password_reset:v1 --locale en {data}")).await?.success()?;
    let read =
        |extension| fs::read_to_string(desk.path().join(format!("preview/password_reset-v1-en.{extension}")));
    let (text, html) = (read("txt")?, read("html")?);
    let (subject, text) = text.split_once("\n\n").unwrap();
    let eml = format!(
        "To: Ana <ana@example.org>\n{subject}\nContent-Type: multipart/alternative; boundary=part\n\n\
         --part\nContent-Type: text/plain\n\n{}\n--part\nContent-Type: text/html\n\n{html}\n--part--\n",
        text.replace(" the ", "\n  the ")
    );
    let compare = async |eml: String| {
        fs::write(desk.path().join("old.eml"), eml.replace('\n', "\r\n"))?;
        offline(&desk, &format!("compare old.eml password_reset:v1 {data}")).await
    };

    assert_eq!(compare(eml.clone()).await?.success()?, "[en]\n~ version\n    - old.eml\n    + v1\n");
    for (from, to, aspect) in [
        ("<ana@", "<bia@", "! destination"),
        ("https://old.", "https://www.", "! link host in the HTML body"),
        ("1 hour", "2 hours", "! expiry wording in the text body"),
    ] {
        let differing = compare(eml.replace(from, to)).await?;
        assert!(!differing.status.success() && differing.stdout.contains(aspect), "{differing:#?}");
    }
    assert_fails(&compare(html).await?, "`To` header");
    Ok(())
}

#[tokio::test]
async fn compare_tells_once_what_every_language_shares() -> Result<()> {
    let desk = Scratch::new()?;
    offline(&desk, "new signup v2 --from onceword-3 --out v2").await?.success()?;
    edit(&desk.path().join("v2"), "manifest.toml", "[variables]", "[brand]\ncolor = \"teal\"\n[variables]")?;
    let told = offline(&desk, "compare signup:onceword-3 v2").await?.success()?;
    assert!(told.starts_with("[every language]\n") && told.contains("~ colours"), "{told}");
    assert_eq!(told.matches('[').count(), 1, "{told}");
    Ok(())
}
