use std::time::Duration;

use onceword_testkit::{Port, Service, variable};
use serde_json::Value;

use super::*;

const DNS: &str = "DNS signing records";

/// `status: detail` by check. The exit status must agree with them.
async fn doctor(stack: &Stack, settings: &[(&str, &str)], flags: &[&str]) -> Result<Findings> {
    let mut command = stack.cli_command().await?;
    command.envs(settings.iter().map(|(setting, value)| (variable(setting), value)));
    let output = command.args(["doctor", "--json"]).args(flags).output().await?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    let findings = Findings::from_iter(report["checks"].as_array().unwrap().iter().map(|finding| {
        let field = |name: &str| finding[name].as_str().unwrap().to_owned();
        (field("check"), format!("{}: {}", field("status"), field("detail")))
    }));
    assert_eq!(output.status.success(), with_status(&findings, "failed").is_empty(), "{findings:#?}");
    Ok(findings)
}

type Findings = BTreeMap<String, String>;

fn with_status<'a>(findings: &'a Findings, status: &str) -> Vec<&'a str> {
    findings.iter().filter(|(_, found)| found.starts_with(status)).map(|(check, _)| &check[..]).collect()
}

#[track_caller]
fn assert_only_failure(findings: &Findings, check: &str, phrase: &str) {
    assert_eq!(with_status(findings, "failed"), [check], "{findings:#?}");
    assert_says(&findings[check], &[phrase]);
}

#[tokio::test]
async fn doctor_passes_a_healthy_deployment_and_names_each_fault() -> Result<()> {
    let stack = &Stack::builder().start().await?;
    stack.signup(ANA).await?;
    let healthy = doctor(stack, &[], &[]).await?;
    assert_eq!(
        with_status(&healthy, "ok").join(", "),
        "broker, database, keys.code, keys.index, keys.payload, outbox, privileges, providers.mailpit, schema, \
         sender authorization, settings, switches, templates, upgrade",
        "{healthy:#?}"
    );
    assert_eq!(with_status(&healthy, "skipped"), [DNS]);
    assert_says(&run(stack, "doctor").await?, &["ok       schema", "allowlist (example.com"]);

    let (closed, other_key) = (Port::reserve()?, run(stack, "keys generate").await?);
    let nowhere = |scheme: &str| format!("{scheme}://user:s3cret@{}/onceword", closed.address());
    for (setting, value, check, phrase) in [
        ("signup.code_lenght", "6".into(), "settings", "code_lenght"),
        ("mail.from", "a@example.net".into(), "settings", "identity.sender_domains"),
        ("database.url", nowhere("postgres"), "database", "refused"),
        ("broker.url", nowhere("amqp"), "broker", "refused"),
        ("keys.code", other_key.clone(), "keys.code", "this database was written with key"),
        ("keys.index", other_key.clone(), "keys.index", "this database was written with key"),
        ("keys.payload", "s3cret".into(), "keys.payload", "not 32 bytes"),
        ("providers.mailpit.url", format!("http://{}", closed.address()), "providers.mailpit", "connection"),
    ] {
        let findings = doctor(stack, &[(setting, &value)], &[]).await?;
        assert_only_failure(&findings, check, phrase);
        assert!(!format!("{findings:?}").contains("s3cret"), "{findings:#?}");
    }
    assert_eq!(stack.inbox().count().await?, 1);

    // Whatever DNS says, the allowlist's own check passes.
    let resolver = resolver::start().await?.to_string();
    let with_selectors = async |selectors| {
        doctor(stack, &[], &["--name-server", &resolver, "--dkim-selector", selectors]).await
    };
    let signed = with_selectors("S1, mx._domainkey.mg.example.com.").await?;
    assert_says(&signed[DNS], &["ok: ", "s1._domainkey.example.com, mx._domainkey.mg.example.com"]);
    let missing = "no DKIM key is published at s2._domainkey.example.com, revoked._domainkey.example.com";
    assert_only_failure(&with_selectors("s1,s2._domainkey,revoked").await?, DNS, missing);
    assert_only_failure(&with_selectors("broken").await?, DNS, "cannot look up");

    stack.replica(Service::Relay).stop().await?;
    stack.replica(Service::Sender).stop().await?;
    stack.api().start(BOB).await?.assert_status(202);
    stack.database().advance_clock(Duration::from_mins(1)).await?;
    run(stack, "switches pause resends").await?;
    let stuck = doctor(stack, &[], &[]).await?;
    assert_only_failure(&stuck, "outbox", "the relay is stopped");
    assert_eq!(with_status(&stuck, "warning"), ["broker", "switches"]);

    let unpublish = "TRUNCATE outbox, template_versions CASCADE";
    stack.database().execute(unpublish).await?;
    assert_only_failure(&doctor(stack, &[], &[]).await?, "templates", "onceword migrate");
    stack.database().execute("DELETE FROM __diesel_schema_migrations").await?;
    assert_only_failure(&doctor(stack, &[], &[]).await?, "schema", "onceword migrate");
    Ok(())
}

#[tokio::test]
async fn doctor_names_a_published_version_that_leaks_and_none_can_roll_it_out() -> Result<()> {
    let stack = &Stack::builder().start().await?;
    let body = "{{ code }} {{ duration }} www.other.example/verify?code={{ code }}";
    let files = serde_json::json!({
        "manifest.toml": "kind = \"signup\"\nversion = \"old\"",
        "en/subject.txt": "Your code", "en/body.txt": body, "en/body.html": body,
    });
    let publish = "INSERT INTO template_versions (kind, version, digest, files)";
    stack.database().execute(&format!("{publish} VALUES ('signup', 'old', '', '{files}')")).await?;
    let named = "signup old could leak its secret (en/body.html:1";
    assert_says(&doctor(stack, &[], &[]).await?["templates"], &["warning: ", named]);
    let refused = stack.cli(&["templates", "rollout", "signup", "old", "--percent", "5"]).await?;
    assert_says(&refused.stderr, &[named]);

    let roll_out = "INSERT INTO rollout_steps (kind, version, percent) VALUES ('signup', 'old', 5)";
    stack.database().execute(roll_out).await?;
    assert_only_failure(&doctor(stack, &[], &[]).await?, "templates", named);

    stack.database().execute(&roll_out.replace("5)", "100)")).await?;
    run(stack, "templates rollout signup onceword-2 --percent 100").await?;
    assert_says(&super::refused(stack, "templates rollback signup").await?, &[named]);
    assert_says(&doctor(stack, &[], &[]).await?["templates"], &["warning: "]);
    Ok(())
}

#[tokio::test]
async fn doctor_tells_a_good_key_from_a_bad_one_at_every_provider_and_mails_nobody() -> Result<()> {
    use ProviderKind::*;
    let (mut builder, mut fakes) = (Stack::builder().replicas(0), Vec::new());
    for (name, kind) in [
        ("mailgun", Mailgun),
        ("postmark", Postmark),
        ("resend", Resend),
        ("sendgrid", Sendgrid),
        ("ses", Ses),
    ] {
        let fake = FakeProvider::start(kind).await;
        builder = builder.provider(name, &fake);
        let key = if kind == Ses { "secret_access_key" } else { "api_key" };
        fakes.push((format!("providers.{name}"), format!("providers.{name}.{key}"), fake));
    }
    let stack = &builder.start().await?;
    let good = doctor(stack, &[], &[]).await?;
    let bad =
        doctor(stack, &Vec::from_iter(fakes.iter().map(|(_, key, _)| (&key[..], "wrong"))), &[]).await?;
    for (check, _, fake) in &fakes {
        assert_says(&good[check], &["ok: "]);
        assert_says(&bad[check], &["failed: ", "credentials_refused"]);
        assert_eq!((fake.request_count(), fake.received_count()), (2, 0));
    }
    Ok(())
}
