//! Runs the commands of `docs/getting-started.md` in two shells, as its reader does in two terminals, and then
//! those of `docs/backup.md`.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::Context;
use mail_parser::MessageParser;
use onceword_testkit::tls::CA;
use onceword_testkit::{
    CliOutput, Durability, Installation, Postgres, Process, Profile, Role, code_in, find_program,
};
use tokio::io::AsyncWriteExt;

use super::*;
use crate::docs::{ADMINISTRATORS_PSQL, backup_commands};

const PAGE: &str = include_str!("../../../../../docs/getting-started.md");

/// The page's `sh` blocks, with this test's servers in place of the reader's.
fn blocks(changes: &[(&str, String)]) -> Vec<String> {
    let blocks = PAGE.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    // `scripts/check-release` tries an installation.
    let mut script = Vec::from_iter(blocks.filter(|block| !block.contains("cargo install"))).join("\0");
    for (from, to) in changes {
        assert!(script.contains(from), "the page no longer has {from}");
        script = script.replace(from, to);
    }
    script.split('\0').map(str::to_owned).collect()
}

async fn terminal(at: &Installation, blocks: &[String]) -> Result<Command> {
    let path = format!("{}:{}", Profile::default().built_folder().await?.display(), std::env::var("PATH")?);
    let mut shell = at.command(find_program("bash")?);
    shell.args(["-eu", "-o", "pipefail", "-c", &blocks.concat()]).env("PATH", path);
    Ok(shell)
}

#[tokio::test]
async fn the_pages_lead_from_nothing_to_a_verified_address_and_a_restored_backup() -> Result<()> {
    let at = Installation::new().await?;
    let (postgres, postfix) = tokio::try_join!(
        Postgres::create(Durability::Fast, at.folder()),
        Postfix::start("PLAIN LOGIN", &[])
    )?;
    postgres.drop_deployed_roles().await?;
    fs::write(at.folder().join("ca.pem"), CA)?;
    let administrator = postgres.url(Role::Superuser, postgres.address(), "postgres");
    let psql = format!("'{}' {administrator}", postgres.program("psql").display());
    let blocks = blocks(&[
        (ADMINISTRATORS_PSQL, psql.clone()),
        ("localhost:5432", postgres.address().to_string()),
        (
            "'smtps://user:password@smtp.example.com'",
            format!("'{}' --ca-cert ../ca.pem", login_url(&postfix)),
        ),
        ("http://127.0.0.1:8080", at.url()),
    ]);
    let serving =
        blocks.iter().position(|block| block.contains("onceword serve")).context("nothing serves")?;
    let (first, second) = blocks.split_at(serving + 1);

    let mut first = Process::spawn(terminal(&at, first).await?, &at.folder().join("first terminal"))?;
    first.says("Next: onceword serve --migrate").await?;
    first
        .says("Next, in another terminal: onceword api-keys create backend --scopes signup,reset,send")
        .await?;
    first.says("the provider answers").await?;

    // The reader mistypes the code, and so takes two steps twice.
    let typing = second.iter().position(|block| block.contains("read -r code")).context("no code is read")?;
    let second = [&second[..typing + 2], &second[typing..]].concat();
    let mut second = tokio::process::Command::from(terminal(&at, &second).await?);
    second.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut second = second.kill_on_drop(true).spawn()?;
    let mail = fs::read(postfix.wait_for_mail("you@example.org").await?)?;
    let mail = MessageParser::default().parse(&mail).context("not a mail")?;
    assert_says(mail.subject().context("no subject")?, &["Acme"]);
    let code = code_in(&mail.body_text(0).context("no text")?)?;
    let mistyped = format!("{}{}", if code.starts_with('1') { 2 } else { 1 }, &code[1..]);
    second.stdin.take().context("no input")?.write_all(format!("{mistyped}\n{code}\n").as_bytes()).await?;

    let output = second.wait_with_output().await?;
    let shown = String::from_utf8([output.stdout, output.stderr].concat())?;
    assert_says(
        &shown,
        &[r#""email": "you@example.org""#, "ok       test mail via main", "The signup was verified"],
    );
    assert!(shown.contains("This is not the code.") && !shown.contains("PROOF_INVALID"), "{shown}");
    assert!(output.status.success() && !shown.contains("warning"), "{shown}");
    assert!(!first.output()?.contains("WARN"), "{}", first.output()?);
    drop(first);

    let programs = postgres.program("psql").with_file_name("");
    let headings = ["Back up", "If you began with `onceword init`", "Load the dump", "After any restore"];
    let restore = [
        format!("cd onceword; PATH='{}':$PATH\n", programs.display()),
        backup_commands(&headings).replace(ADMINISTRATORS_PSQL, &psql),
    ];
    let restored = CliOutput::of(&mut terminal(&at, &restore).await?.into()).await?;
    assert!(!restored.stderr.contains("ERROR"), "{}", restored.stderr);
    assert_says(&restored.success()?, &["ALTER DATABASE", "The database is up to date"]);
    Ok(())
}
