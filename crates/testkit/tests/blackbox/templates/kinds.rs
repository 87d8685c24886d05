//! Kinds of mail beyond those that Onceword sends by itself, an operator's own among them.

use std::fs;

use anyhow::Result;
use onceword_testkit::{Scratch, Service};

use super::*;
use crate::console::user;
use crate::operations::assert_says;
use crate::reset::api_only;

#[tokio::test]
async fn an_operators_kind_is_published_rolled_out_and_shown_like_any_other() -> Result<()> {
    let stack = &api_only()
        .app("zephyr")
        .set("brand.color", "teal")
        .set("kinds.unlock_account.sends_per_hour", 3)
        .start()
        .await?;
    let run = async |words: &str| as_publisher(stack, words).await?.success();
    let desk = stack.folder().join("desk");
    assert_says(&stack.cli(&["doctor"]).await?.stdout, &["kinds.unlock_account does nothing"]);
    run("new unlock-account v1 --from verify_address --out v1").await?;
    edit(&desk.join("v1"), "languages/en.toml", "Confirm your email address for", "Unlock")?;
    let published = as_publisher(stack, "publish v1").await?;
    assert_says(&published.stderr, &["`intro` is still that of verify_address"]);
    assert!(!published.stderr.contains("`subject`"), "{}", published.stderr);
    assert_says(&published.success()?, &["a new kind of mail"]);
    run("new unlock_account v2 --from v1 --out v2").await?;
    assert_eq!(run("publish v2").await?, "published unlock_account v2\n");
    assert_eq!(
        run("rollout unlock_account v2 --percent 10").await?,
        "unlock_account: 10% get v2, 90% get v1\n"
    );
    assert!(run("list").await?.lines().any(|row| row.split_whitespace().take(3).eq([
        "unlock_account",
        "v1",
        "90%"
    ])));
    assert_fails(&as_publisher(stack, "rollout unlock_acount v2 --percent 5").await?, "unlock_account");

    run("new unlock_account v3 --from no_account --out v3").await?;
    assert_fails(&as_publisher(stack, "publish v3").await?, "has `holds = \"secret\"` since v1");

    stack.add(Service::Console).await?;
    let editor = user(stack, "editor", "editor,support", &[]).await?;
    assert_says(&editor.get("/templates?app=default").await?.text, &["unlock_account/v2", "sign_in"]);
    assert!(!editor.get("/templates?app=zephyr").await?.text.contains("unlock_account"));
    assert_says(&editor.get("/overview").await?.text, &["value=\"unlock_account\""]);
    let preview = editor.get("/templates/default/unlock_account/v1/preview?case=code").await?.text;
    assert!(
        preview.contains("40721593") && !preview.contains("sample-token") && preview.contains("#00"),
        "{preview}"
    );

    let other = stack.cli(&["--app", "zephyr", "templates", "list"]).await?.success()?;
    assert_eq!(
        other.lines().filter(|row| row.contains("onceword-3") && row.contains("100%")).count(),
        13,
        "{other}"
    );
    run("rollout signup v1 --percent 100").await?;
    assert_says(
        &stack.cli(&["doctor"]).await?.stdout,
        &["brand.color does nothing in signup v1;", "each table names a kind"],
    );

    assert_eq!(run("rollback unlock_account").await?, "unlock_account: 100% get v1\n");
    assert_says(&run("rollback unlock_account").await?, &["requests for it are refused"]);

    let folders = Vec::from_iter((2..=33).map(|n| format!("own{n}")));
    for kind in &folders {
        fs::create_dir_all(desk.join(kind).join("en"))?;
        fs::write(
            desk.join(kind).join("manifest.toml"),
            format!("kind = '{kind}'\nversion = 'v1'\nholds = 'nothing'"),
        )?;
        for file in ["subject.txt", "body.txt", "body.html"] {
            fs::write(desk.join(kind).join("en").join(file), "Hello")?;
        }
    }
    let refused = as_publisher(stack, &format!("publish {}", folders.join(" "))).await?;
    assert_fails(&refused, "own33 would be a new kind, and an application has at most 32");
    assert!(!run("list").await?.contains("own2"));
    Ok(())
}

#[tokio::test]
async fn an_author_sees_every_case_of_a_mail_and_hears_of_slips() -> Result<()> {
    let desk = &Scratch::new()?;
    assert_fails(&offline(desk, "new signin v2").await?, "none of the built-in kinds");
    assert_fails(&offline(desk, "new signin v2 --from onceword-3").await?, "none of the built-in kinds");
    assert_fails(&offline(desk, "new signin v2 --from sign_in").await?, "did you mean sign_in?");
    assert_fails(&offline(desk, "new invitation v2 --from sign_in").await?, "is a built-in kind");

    offline(desk, "new sign_in v2 --out v2").await?.success()?;
    let folder = desk.path().join("v2");
    edit(&folder, "manifest.toml", "holds", "only = ['en', 'de']\nholds")?;
    edit(&folder, "languages/en.toml", "Enter this code", "Type this code")?;
    let checked = offline(desk, "check v2").await?;
    assert_says(&checked.stderr, &["warning: v2/languages/en.toml: `code_intro` differs", "not in de;"]);
    assert_eq!(checked.success()?, "sign_in v2 passes in de, en\n");
    let compared = offline(desk, "compare sign_in:onceword-3 v2 --locale en").await?.success()?;
    assert_says(&compared, &["+ Type this code"]);

    offline(desk, "preview v2 --locale en --code 0M53RF --no-expiry").await?.success()?;
    let text = fs::read_to_string(desk.path().join("preview/sign_in-v2-en.txt"))?;
    assert!(text.contains("\n0M53RF\n") && !text.contains("Expires") && !text.contains("token"), "{text}");
    assert_fails(&offline(desk, "preview password_reset:v1 --code 0M53RF").await?, "cannot show a `code`");
    Ok(())
}
