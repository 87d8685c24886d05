//! A database that is not the one that the services left. Its owner is no superuser, as in Getting started.

mod backups;
mod failovers;
mod kept;

use std::fs;
use std::net::SocketAddr;
use std::sync::Mutex;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use onceword_settings::ProviderKind;
use onceword_testkit::{
    Api, CliOutput, Durability, FakeProvider, Installation, Postgres, Process, Request, Role, code_in,
    isolated, link_in, random_key, variable, wait_for, wait_until,
};
use serde_json::{Value, json};

use crate::operations::assert_says;
use crate::reset::PAGE;

const DATABASE: &str = "acme";
/// In the log line of a clean-up.
const NOTICED: &str = "is not the one that the services left";

/// A deployment on a PostgreSQL of its own, with one SMTP server.
struct Site {
    at: Installation,
    postgres: Postgres,
    smtp: FakeProvider,
    api_key: String,
    /// Of what is started from now on.
    database_url: Mutex<String>,
}

/// A running process with an api.
struct Running {
    process: Process,
    ports: Installation,
    api: Api,
}

/// A link and a proof that have not been used.
struct Secrets {
    token: String,
    proof: String,
}

impl Site {
    async fn start() -> Result<Self> {
        let (at, smtp) = (Installation::new().await?, FakeProvider::start(ProviderKind::Smtp).await);
        let postgres = Postgres::create(Durability::Fast, at.folder()).await?;
        let database_url = Mutex::default();
        let mut site = Self { at, postgres, smtp, api_key: String::new(), database_url };
        site.use_database(site.postgres.address(), DATABASE);
        site.administer(&site.postgres, &format!("CREATE DATABASE {DATABASE} OWNER onceword")).await?;
        site.run(&["init", "--reset-url", PAGE]).await?.success()?;
        site.run(&["migrate"]).await?.success()?;
        let create = ["api-keys", "create", "backend", "--scopes", "signup,reset,messages,events"];
        site.api_key = site.run(&create).await?.success()?;
        Ok(site)
    }

    fn use_database(&self, server: SocketAddr, name: &str) {
        *self.database_url.lock().unwrap() = self.postgres.url(Role::Owner, server, name);
    }

    /// The services then follow whichever of the two takes writes.
    fn list_both(&self, standby: &Postgres) {
        let (first, second) = (self.postgres.address().to_string(), standby.address());
        let both = self.url().replace(&first, &format!("{first},{second}"));
        *self.database_url.lock().unwrap() = both;
    }

    fn url(&self) -> String {
        self.database_url.lock().unwrap().clone()
    }

    fn command(&self, ports: &Installation, program: &str, arguments: &[&str]) -> std::process::Command {
        let mut command = ports.command(program);
        command.args(arguments).current_dir(self.at.folder());
        command.env(variable("database.url"), self.url()).env(variable("events.enabled"), "true");
        for (key, value) in self.smtp.settings() {
            command.env(variable(&format!("providers.main.{key}")), value);
        }
        command
    }

    async fn run(&self, arguments: &[&str]) -> Result<CliOutput> {
        CliOutput::of(&mut self.command(&self.at, "onceword", arguments).into()).await
    }

    async fn serve(&self) -> Result<Running> {
        self.launch("onceword", &["serve"], &[]).await
    }

    /// Takes requests and sends nothing, so their mail waits.
    async fn api_alone(&self) -> Result<Running> {
        self.launch("onceword-api", &[], &[]).await
    }

    async fn launch(&self, program: &str, arguments: &[&str], settings: &[(&str, &str)]) -> Result<Running> {
        let ports = Installation::new().await?;
        let mut command = self.command(&ports, program, arguments);
        command.envs(settings.iter().map(|(setting, value)| (variable(setting), value)));
        let mut process = Process::spawn(command, &ports.folder().join("log"))?;
        ports.wait_until_ready(&mut process).await?;
        Ok(Running { process, api: ports.api(&self.api_key), ports })
    }

    /// Runs one of PostgreSQL's own programs in the deployment's folder.
    async fn tool(&self, name: &str, arguments: &[&str]) -> Result<String> {
        let mut command = isolated(&self.postgres.program(name));
        command.args(arguments).current_dir(self.at.folder());
        Ok(CliOutput::of(&mut command.into()).await?.success()?.trim().to_owned())
    }

    async fn administer(&self, server: &Postgres, statement: &str) -> Result<String> {
        self.tool("psql", &["-XAtc", statement, &server.url(Role::Superuser, server.address(), "postgres")])
            .await
    }

    async fn query(&self, statement: &str) -> Result<String> {
        self.tool("psql", &["-XAtc", statement, &self.url()]).await
    }

    async fn dump(&self) -> Result<()> {
        self.tool("pg_dump", &["--format=custom", "--file=onceword.dump", &self.url()]).await.map(drop)
    }

    async fn load_dump(&self, flags: &[&str]) -> Result<()> {
        let url = self.url();
        self.tool("pg_restore", &[&["--no-owner", "--dbname", &url, "onceword.dump"], flags].concat())
            .await
            .map(drop)
    }

    async fn wait_until_settled(&self) -> Result<()> {
        wait_until("all mail to settle", async || Ok(self.query("SELECT count(*) FROM outbox").await? == "0"))
            .await
    }

    /// The text of the mail with this number, counted from 1, to `NAME@example.org`.
    async fn mail(&self, name: &str, number: usize) -> Result<String> {
        let find = async || Ok(self.smtp.received_by(&address(name)).into_iter().nth(number - 1));
        Ok(wait_for(&format!("mail {number} to {name}"), find).await?.text)
    }

    async fn token(&self, name: &str, number: usize) -> Result<String> {
        let link = link_in(&self.mail(name, number).await?, PAGE)?;
        Ok(link.split_once("token=").context("the link has no token")?.1.to_owned())
    }

    fn copies(&self, name: &str) -> usize {
        self.smtp.received_by(&address(name)).len()
    }

    async fn secrets(&self, running: &Running) -> Result<Secrets> {
        let (forgetful, newcomer) = (random_key(), random_key());
        running.issue(&forgetful).await?;
        let proof = running.prove(&running.start(&newcomer).await?, &self.mail(&newcomer, 1).await?).await?;
        let token = self.token(&forgetful, 1).await?;
        self.wait_until_settled().await.map(|()| Secrets { token, proof })
    }

    /// What `doctor` says of restores, as `status: detail`.
    async fn doctor_on_restores(&self) -> Result<Option<String>> {
        let report: Value = serde_json::from_str(&self.run(&["doctor", "--json"]).await?.stdout)?;
        let mut checks = report["checks"].as_array().context("no checks")?.iter();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let found = checks.find(|check| check["check"] == "restore");
        Ok(found.map(|check| format!("{}: {}", text(&check["status"]), text(&check["detail"]))))
    }
}

impl Running {
    async fn stop(self) -> Result<()> {
        assert!(self.process.stop(Signal::SIGTERM).await?.success());
        Ok(())
    }

    async fn wait_until_ready(&mut self) -> Result<()> {
        self.ports.wait_until_ready(&mut self.process).await
    }

    fn clean_ups(&self) -> Result<usize> {
        Ok(self.process.output()?.matches(NOTICED).count())
    }

    fn reset(&self, route: &str, body: Value) -> Request {
        self.api.post(&format!("/v1/password-reset/{route}")).key(&random_key()).json(body)
    }

    async fn issue(&self, name: &str) -> Result<()> {
        self.reset("links", json!({ "user_id": name, "to": address(name) })).await?.assert_status(202);
        Ok(())
    }

    /// Gives the session.
    async fn start(&self, name: &str) -> Result<String> {
        Ok(self.api.start(&address(name)).await?.assert_status(202).string("session_token"))
    }

    async fn prove(&self, session: &str, mail: &str) -> Result<String> {
        Ok(self.api.confirm(session, &code_in(mail)?).await?.assert_status(200).string("proof"))
    }

    /// The first answer that is not a 503.
    async fn redeem_link(&self, token: &str) -> Result<u16> {
        status_of(self.reset("links/redeem", json!({ "token": token }))).await
    }

    async fn redeem_both(&self, Secrets { token, proof }: &Secrets) -> Result<[u16; 2]> {
        Ok([self.redeem_link(token).await?, status_of(self.api.redeem(proof)).await?])
    }

    /// The cursor after all events so far.
    async fn cursor(&self) -> Result<String> {
        Ok(self.api.get("/v1/events?limit=1000").await?.assert_status(200).string("next"))
    }
}

/// Repeats the request, as a caller does, until the answer is not a 503.
async fn status_of(request: Request) -> Result<u16> {
    wait_for("an answer", async || Ok(Some(request.clone().await?.status).filter(|status| *status != 503)))
        .await
}

fn address(name: &str) -> String {
    format!("{name}@example.org")
}
