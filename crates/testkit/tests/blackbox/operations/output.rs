//! What every command does with its output.

use onceword_testkit::Installation;
use serde_json::Value;

use super::*;

#[tokio::test]
async fn a_command_ends_as_usual_when_its_reader_has_left() -> Result<()> {
    let (at, (reader, closed)) = (Installation::new().await?, std::io::pipe()?);
    drop(reader);
    let output = at.command("onceword").args(["keys", "generate"]).stdout(closed).output()?;
    assert_eq!((output.status.code(), String::from_utf8(output.stderr)?), (Some(0), String::new()));
    Ok(())
}

/// Every command without subcommands, as `--help` lists them.
async fn all_commands(stack: &Stack) -> Result<Vec<String>> {
    let (mut commands, mut unread) = (Vec::new(), vec![String::new()]);
    while let Some(command) = unread.pop() {
        let help = run(stack, &format!("{command}--help")).await?;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let listed = listed.take_while(|line| !line.is_empty()).filter_map(|line| line.strip_prefix("  "));
        let names =
            listed.filter_map(|line| line.split(' ').next()).filter(|name| !["", "help"].contains(name));
        let below = Vec::from_iter(names.map(|name| format!("{command}{name} ")));
        commands.extend(below.is_empty().then_some(command));
        unread.extend(below);
    }
    Ok(commands)
}

#[tokio::test]
async fn every_command_prints_its_result_as_json() -> Result<()> {
    let receiver = onceword_testkit::EventReceiver::start()?;
    let stack = Reporting::start(receiver.set_in(reset::builder().replicas(0), "events")).await?;
    let stack = &stack.stack;
    let key = run(stack, "keys add code").await?;
    let key = key.trim();
    let payload_key = run(stack, "keys add payload").await?;
    // Each with a JSON pointer into its result.
    let lines = [
        ("init --config new/onceword.toml", "/written/0"),
        ("check", "/mistakes"),
        ("migrate", "/can_roll_back"),
        ("after-restore", "/waiting_mail"),
        ("after-move", "/has_moved"),
        ("doctor", "/checks/0/status"),
        ("explain ana@example.org", "/verdict/cause"),
        ("stats", ""),
        ("bounces read", ""),
        ("limits show", "/quotas"),
        ("limits clear deployment", "/cleared"),
        ("switches show", "/admitted_percent"),
        ("switches pause signups", "/signups_paused"),
        ("switches resume signups", "/signups_paused"),
        ("switches admit 5", "/admitted_percent"),
        ("events repost", "/reposted"),
        ("suppressions add ana@example.org", "/suppression/reason"),
        ("suppressions show ana@example.org", "/suppression/expires_at"),
        ("suppressions lift ana@example.org", "/lifted"),
        ("export ana@example.org", "/tables/messages"),
        ("erase ana@example.org", "/rows/messages"),
        ("keys generate", "/key"),
        ("keys list", "/0/id"),
        ("keys add code --print", "/ring"),
        (&format!("keys activate payload {}", payload_key.trim()), "/active"),
        (&format!("keys retire code {key}"), "/standby"),
        ("keys replace code", "/0/given_up"),
        ("api-keys create shop --scopes send", "/key"),
        ("api-keys list", "/0/scopes"),
        ("api-keys revoke shop", "/revoked"),
        ("api-keys confirm", "/confirmed"),
        ("console keys create sam@example.com --roles support", "/key"),
        ("console keys list", "/0/person"),
        ("console keys revoke sam@example.com", "/revoked"),
        ("console sign-out sam@example.com", "/sessions_ended"),
        ("templates new signup mine --out mine", "/folder"),
        ("templates check mine", "/passed/0/locales"),
        ("templates check absent", "/faults/0/message"),
        ("templates preview mine", "/written/0"),
        ("templates compare mine signup:onceword-3 --locale en", "/0/aspect"),
        ("templates publish mine", "/0/is_new"),
        ("templates rollout signup mine --percent 5", "/percent_by_version/mine"),
        ("templates rollback signup", "/percent_by_version"),
        ("templates list", "/0/digest"),
    ];
    for (line, pointer) in lines {
        let output = stack.cli(&Vec::from_iter(line.split(' ').chain(["--json"]))).await?;
        let result = serde_json::from_str(&output.stdout).unwrap_or(Value::Null);
        assert!(result.pointer(pointer).is_some_and(|value| !value.is_null()), "{line}: {output:?}");
    }
    let mut untried = all_commands(stack).await?;
    untried.retain(|command| !lines.iter().any(|(line, _)| format!("{line} ").starts_with(command)));
    assert_eq!(untried, ["serve "]);
    for server in ["serve --json", "console --json"] {
        assert_says(&refused(stack, server).await?, &["a server prints no result"]);
    }
    Ok(())
}
