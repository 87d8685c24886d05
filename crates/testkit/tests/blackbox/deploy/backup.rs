//! Runs the commands of `docs/backup.md` as they are written, for a deployment with `secrets/`.

use std::env;
use std::path::Path;

use anyhow::Result;
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{
    FakeProvider, Service, Stack, code_in, isolated, link_in, random_key, wait_for, wait_until,
};
use serde_json::json;

use super::run;
use super::secrets::{Secrets, new_administrator, psql};
use crate::docs;
use crate::reset::{self, PAGE};

struct Site {
    stack: Stack,
    fake: FakeProvider,
    secrets: Secrets,
    database: String,
    administrator: String,
}

impl Site {
    async fn start() -> Result<Self> {
        let database = format!("shop_{}", &random_key()[..8]);
        let (secrets, fake) =
            (Secrets::make(&database).await?, FakeProvider::start(ProviderKind::Postmark).await);
        let administrator = new_administrator(&secrets.servers).await?;
        secrets.set_up_database(&administrator).await?;
        secrets.set_up_broker().await?;
        let stack = secrets
            .start(reset::builder().provider("main", &fake).set("providers.main.timeout", "5m"))
            .await?;
        Ok(Self { stack, fake, secrets, database, administrator })
    }

    /// Runs the shell block under this heading of the guide, and gives its output.
    async fn follow(&self, heading: &str) -> Result<String> {
        let rename = format!("{0} RENAME TO {0}_old", self.database);
        let commands = docs::backup_commands(&[heading]).replace("onceword RENAME TO onceword_old", &rename);
        let onceword = self.stack.cli_command().await?.into_std();
        let programs = [Path::new(onceword.get_program()), &self.secrets.servers.postgres.program("psql")]
            .map(|program| program.with_file_name(""));
        let mut shell = isolated(Path::new("/bin/sh"));
        shell.args(["-euc", &commands]).current_dir(self.secrets.folder.path());
        shell.envs(onceword.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("PATH", env::join_paths(programs.into_iter().chain(["/usr/bin".into(), "/bin".into()]))?);
        shell.env("ADMIN_DATABASE_URL", &self.administrator);
        run(shell).await
    }

    async fn mail_to(&self, address: &str) -> Result<String> {
        wait_for(address, async || Ok(self.fake.received_by(address).pop().map(|mail| mail.text))).await
    }

    async fn query(&self, statement: &str) -> Result<String> {
        psql(&self.secrets.servers, &self.secrets.read("database-url/owner")?, statement).await
    }

    async fn wait_for_states(&self, expected: &str) -> Result<()> {
        let states = "SELECT string_agg(state, ' ' ORDER BY created_at) FROM messages";
        wait_until(expected, async || Ok(self.query(states).await? == expected)).await
    }

    /// Gives the session and the code.
    async fn signup(&self, address: &str) -> Result<(String, String)> {
        let session = self.stack.api().start(address).await?.assert_status(202).string("session_token");
        Ok((session, code_in(&self.mail_to(address).await?)?))
    }
}

#[tokio::test]
async fn a_backup_restored_by_the_guide_brings_no_secret_and_no_mail_back() -> Result<()> {
    let site = Site::start().await?;
    let (stack, api, sender) = (&site.stack, site.stack.api(), site.stack.replica(Service::Sender));
    let leaked_key = stack.create_api_key("leaked", "signup").await?;
    reset::issue(stack, "ana", "ana@example.org").await?.assert_status(202);
    let link = link_in(&site.mail_to("ana@example.org").await?, PAGE)?;
    let redeem_token = reset::post(stack, "links/redeem", json!({ "token": link.split("token=").last() }));
    let (pending_session, pending_code) = site.signup("pending@example.org").await?;
    let (session, code) = site.signup("verified@example.org").await?;
    let proof = api.confirm(&session, &code).await?.assert_status(200).string("proof");
    site.fake.fail_next(1, Fault::Hang { taken: true });
    site.signup("in-flight@example.org").await?;
    site.wait_for_states("accepted accepted accepted submitting").await?;
    sender.kill()?;
    let waiting = api.start("waiting@example.org");
    waiting.clone().await?.assert_status(202);

    site.follow("Back up").await?;

    redeem_token.clone().await?.assert_status(200);
    api.redeem(&proof).await?.assert_status(200);
    stack.cli(&["api-keys", "revoke", "leaked"]).await?.success()?;
    sender.start().await?;
    site.mail_to("waiting@example.org").await?;
    sender.stop().await?;
    // The broker is left with deliveries of mail that the backup has, and of mail that it lacks.
    api.start("later@example.org").await?.assert_status(202);
    site.query("UPDATE outbox SET published_at = NULL, due_at = created_at").await?;
    let all_published = "SELECT bool_and(published_at IS NOT NULL) FROM outbox";
    wait_until("the relay", async || Ok(site.query(all_published).await? == "t")).await?;
    for service in [Service::Api, Service::Relay] {
        stack.replica(service).stop().await?;
    }

    site.follow("If you began with `make-secrets`").await?;
    site.follow("Load the dump").await?;
    assert_eq!(site.query("SELECT count(*) FROM reset_links WHERE NOT redeemed").await?, "1");
    let report = site.follow("After a disk snapshot").await?;
    for words in ["proofs: 4", "links ended: 1", "not be sent: 1", "sent again: 1", "  leaked  "] {
        assert!(report.contains(words), "no {words:?} in:\n{report}");
    }
    let again = site.follow("After a disk snapshot").await?;
    assert_eq!(again.lines().filter(|line| line.ends_with(": 0")).count(), 4, "{again}");
    stack.cli(&["api-keys", "revoke", "leaked"]).await?.success()?;

    for replica in stack.all_replicas() {
        replica.start().await?;
    }
    redeem_token.await?.assert_refused(410, "TOKEN_INVALID");
    api.redeem(&proof).await?.assert_refused(410, "PROOF_INVALID");
    api.confirm(&pending_session, &pending_code).await?.assert_refused(401, "SESSION_INVALID");
    api.start("ana@example.org").bearer(&leaked_key).await?.assert_refused(401, "API_KEY_INVALID");
    let replayed = waiting.await?.assert_status(202);
    api.status(&replayed.string("session_token")).await?.assert_refused(401, "SESSION_INVALID");

    // Its delivery is behind the old ones in the queue.
    let (session, code) = site.signup("new@example.org").await?;
    site.wait_for_states("accepted accepted accepted unresolved superseded accepted").await?;
    api.confirm(&session, &code).await?.assert_status(200);
    sender.stop().await?;
    let copies = ["in-flight", "waiting", "later"]
        .map(|name| site.fake.received_by(&format!("{name}@example.org")).len());
    assert_eq!(copies, [1, 1, 0]);
    assert_eq!(site.query("SELECT count(*) FROM outbox").await?, "0");
    let explained = stack.cli(&["explain", "in-flight@example.org"]).await?.success()?;
    assert!(explained.contains("unknown_outcome"), "{explained}");
    Ok(())
}
