//! Nobody can publish a change that a second person has not seen.

use onceword_templates::{TemplateSource, built_in_kinds};

use super::*;

async fn digest(user: &ConsoleUser, draft: &str) -> Result<String> {
    ConsoleUser::field_in(&user.get(&format!("{draft}/review")).await?, "digest")
}

async fn act(user: &ConsoleUser, draft: &str, action: &str, digest: &str) -> Result<u16> {
    let fields = [("digest", digest), ("app", "default"), ("name", "mine")];
    Ok(user.post(&format!("{draft}/{action}"), &fields).await?.status)
}

async fn save(user: &ConsoleUser, draft: &str, kind: &str, field: (&str, &str)) -> Result<Answer> {
    user.post(&format!("{draft}/save"), &[("kind", kind), ("locale", "en"), field]).await
}

#[tokio::test]
async fn every_change_is_approved_by_another_person_and_for_that_exact_content() -> Result<()> {
    let hosted = start(|builder| builder).await?;
    let stack = &hosted.stack;
    let author = &user(stack, "author", "editor", &[]).await?;
    let second = &user(stack, "second", "editor", &[]).await?;
    let draft = &copy(author, "/templates/default/password_reset/v1", "mine").await?;
    let subject = |text| ("file:en/subject.txt", text);
    save(author, draft, "password_reset", subject("Harmless")).await?.assert_status(303);
    let harmless = &digest(second, draft).await?;
    assert_eq!(
        [act(author, draft, "approve", harmless).await?, act(author, draft, "publish", harmless).await?],
        [403; 2]
    );

    // A change while the second person reads, and one after they have approved, in another kind of mail.
    save(author, draft, "password_reset", subject("Swapped")).await?.assert_status(303);
    assert_eq!(act(second, draft, "approve", harmless).await?, 409);
    let approved = &digest(second, draft).await?;
    assert_eq!(act(second, draft, "approve", approved).await?, 303);
    save(author, draft, "password_reset", ("sentence:signup:title", "Slipped in")).await?.assert_status(303);
    assert_eq!(act(author, draft, "publish", approved).await?, 409);
    assert_eq!(act(author, draft, "publish", &digest(second, draft).await?).await?, 403);

    // Each of two authors approves the other, and neither their own.
    save(second, draft, "password_reset", subject("By both")).await?.assert_status(303);
    let by_both = &digest(second, draft).await?;
    for _ in 0..2 {
        assert_eq!(act(second, draft, "approve", by_both).await?, 303);
        assert_eq!(act(second, draft, "publish", by_both).await?, 403);
    }
    assert_eq!(act(author, draft, "approve", by_both).await?, 303);

    stack.replica(Service::Console).restart().await?;
    let (first, again) =
        tokio::join!(act(author, draft, "publish", by_both), act(author, draft, "publish", by_both));
    assert_eq!([first?, again?, act(author, draft, "publish", by_both).await?], [303; 3]);
    let versions = stack.cli(&["templates", "list"]).await?.success()?;
    assert_eq!(versions.matches(" mine ").count(), 2, "only the changed kinds: {versions}");
    assert!(by_both.split(' ').all(|digest| versions.contains(&digest[..12])), "{versions}");
    let log = second.get("/log").await?.text;
    let entry =
        "written by author@example.com and second@example.com, approved by second@example.com and author@";
    assert_eq!(log.matches(entry).count(), 1, "{log}");
    author.get(draft).await?.assert_status(404);
    for taken in ["mine", "v1", "onceword-2"] {
        author.post(&format!("{RESET_MAIL}/copy"), &[("name", taken)]).await?.assert_status(409);
    }
    Ok(())
}

#[tokio::test]
async fn a_draft_keeps_any_text_but_only_one_that_passes_the_check_is_published() -> Result<()> {
    let hosted =
        start(|builder| builder.set("console.require_approval", false).set("mail.allowed_recipients", ANA))
            .await?;
    let editor = &user(&hosted.stack, "editor", "editor", &[]).await?;
    let draft = &copy(editor, "/templates/zephyr/signup/v1", " mine ").await?;
    assert_eq!(*draft, copy(editor, "/templates/zephyr/signup/v1", "mine").await?, "a second press");
    let passing = digest(editor, draft).await?;
    for field in [
        ("file:../x.txt", ""),
        ("file:en/body.txt", "\0"),
        ("file:en/body.txt", &"x".repeat(2 << 20)),
        ("brand:color", "red;background:url(//example.net)"),
        ("brand:logo_url", "javascript:alert(1)"),
    ] {
        save(editor, draft, "signup", field).await?.assert_status(422);
    }
    let manifest = |name| format!("kind = \"signup\"\r\nversion = \"{name}\"\r\n");
    save(editor, draft, "signup", ("file:manifest.toml", &manifest("v1"))).await?.assert_status(303);
    assert_says(&editor.get(&format!("{draft}/review")).await?.text, &["The check fails", "must stay"]);
    assert_eq!(act(editor, draft, "publish", &passing).await?, 409);

    save(editor, draft, "signup", ("file:manifest.toml", &manifest("mine"))).await?.assert_status(303);
    let test = editor.post(&format!("{draft}/test"), &[]).await?.assert_status(409);
    assert!(
        test.text.contains("mail.allowed_recipients") && hosted.fake.received().is_empty(),
        "{}",
        test.text
    );
    assert_eq!(act(editor, draft, "publish", &digest(editor, draft).await?).await?, 303);

    let version = "/templates/zephyr/signup/mine";
    let roll_out = async |fields: &[(&str, &str)]| editor.post(&format!("{version}/roll-out"), fields).await;
    roll_out(&[("percent", "101")]).await?.assert_status(422);
    let question = roll_out(&[("percent", "100")]).await?.assert_status(409);
    assert_says(&question.text, &["Requests could be refused", "44 languages would be lost"]);
    let agreed = ConsoleUser::field_in(&question, "agreed")?;
    for _ in 0..2 {
        roll_out(&[("percent", "100 %"), ("agreed", &agreed)]).await?.assert_status(303);
    }
    for (back_to, status) in [("onceword-3", 303), ("onceword-3", 303), ("another", 409)] {
        editor.post(&format!("{version}/roll-back"), &[("back_to", back_to)]).await?.assert_status(status);
    }
    let log = editor.get("/log").await?.text;
    assert_eq!(["rolled out", "rolled back"].map(|action| log.matches(action).count()), [1, 1], "{log}");
    Ok(())
}

#[tokio::test]
async fn a_design_that_would_leak_the_link_of_any_kind_is_not_published() -> Result<()> {
    let hosted = start(|builder| builder.set("console.require_approval", false)).await?;
    let editor = &user(&hosted.stack, "editor", "editor", &[]).await?;
    let draft = &destination(editor.post("/drafts", &[("app", "default"), ("name", "mine")]).await?);
    let keep_english = [("action", "keep-one-language"), ("which", "en"), ("revision", "1")];
    editor.post(&format!("{draft}/change"), &keep_english).await?.assert_status(303);
    let frame = r#"{% if link is defined %}<img src="https://example.net/?{{ link }}">{% endif %}{% block content %}{% endblock %}"#;
    save(editor, draft, "signup", ("frame:html", frame)).await?.assert_status(303);
    let review = editor.get(&format!("{draft}/review")).await?;
    assert_says(&review.text, &["The check fails", "The design, line 1"]);

    let rows = "SELECT json_agg(json_build_object('kind', kind, 'version', version, 'files', files)) FROM template_drafts";
    let mut sources: Vec<TemplateSource> = hosted.stack.database().value(rows).await?;
    sources.sort_by_key(|source| built_in_kinds().iter().position(|kind| *kind == source.kind));
    let digest = Vec::from_iter(sources.iter().map(TemplateSource::digest)).join(" ");
    let refusal = editor.post(&format!("{draft}/publish"), &[("digest", &digest)]).await?.assert_status(409);
    assert_says(&refusal.text, &["The check fails"]);
    Ok(())
}
