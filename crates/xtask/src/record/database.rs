//! Has the release fill a database, with its clock stopped, and writes it out with all that the callers held.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use onceword_testkit::released::{Additions, Callers, DEPLOYMENT_FILES, Exchange, Providers, Report};
use onceword_testkit::{Answer, Request, Service, Stack};

use super::{write, write_json};
use crate::release::COMMIT;

pub const RESET_PAGE: &str = "https://app.example.com/reset";

const SETTINGS: [(&str, &str); 16] = [
    ("apps.zephyr.brand.name", "Zephyr"),
    ("apps.zephyr.mail.from", "hello@example.com"),
    ("apps.zephyr.identity.sender_domains", "example.com"),
    ("apps.zephyr.identity.link_origins", "https://app.example.com"),
    ("apps.zephyr.reset.link_url", RESET_PAGE),
    ("events.enabled", "true"),
    ("reset.link_url", RESET_PAGE),
    ("reset.address_sends_per_hour", "2"),
    ("signup.address_sends_per_hour", "3"),
    ("signup.ip_sends_per_hour", "1"),
    ("signup.allow_anonymous", "true"),
    ("relay.rescue_after", "500ms"),
    ("sender.circuit_threshold", "100"),
    ("providers.searchable.settle_time", "30s"),
    ("providers.searchable.timeout", "1m"),
    ("providers.deduplicating.timeout", "1m"),
];

pub struct Recorder {
    pub stack: Stack,
    pub providers: Providers,
    pub callers: Callers,
    pub additions: Additions,
    /// These are sent once more just before the dump, for the answers that the release then gives.
    pub keyed_requests: Vec<Request>,
    pub questions: Vec<Request>,
    pub explained: Vec<String>,
}

pub async fn record(binaries: &Path, logs: &Path) -> Result<()> {
    let providers = Providers::start().await;
    let settings = SETTINGS.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let stack = providers.stack(&settings).binaries(binaries).logs(logs).start().await?;
    stack.database().freeze_clock().await?;
    let callers = Callers { settings, api_key: stack.api_key().to_owned(), ..Callers::default() };
    let (additions, keyed_requests, questions, explained) = Default::default();
    let mut recorder =
        Recorder { stack, providers, callers, additions, keyed_requests, questions, explained };

    recorder.roll_out_a_template().await?;
    recorder.sign_up().await?;
    recorder.read_some_events().await?;
    recorder.reset_passwords().await?;
    recorder.use_a_second_application().await?;
    recorder.begin_to_change_an_address().await?;
    recorder.publish_a_catalogue().await?;
    recorder.approve_a_draft().await?;
    recorder.use_up_quotas().await?;
    recorder.be_refused().await?;
    recorder.leave_outcomes_unknown().await?;
    let queued = recorder.queue_mail_and_rotate_keys().await?;
    recorder.leave_an_event_outside_the_feed().await?;
    recorder.set_switches().await?;
    recorder.note_last_answers().await?;
    recorder.write_deployment().await?;

    recorder.additions.events = serde_json::from_value(recorder.feed().await?["events"].clone())?;
    recorder.stack.replica(Service::Relay).start().await?;
    let sender = recorder.stack.replica(Service::Sender);
    sender.set("apps.default.providers", "searchable,deduplicating").start().await?;
    recorder.stack.database().thaw_clock().await?;
    for address in queued {
        let mail = recorder.mail(&address, 1).await?;
        recorder.callers.queued.push(mail.into());
    }
    write_json("database/callers.json", &Callers { additions: Some(recorder.additions), ..recorder.callers })
}

impl Recorder {
    pub async fn cli(&self, line: &str) -> Result<String> {
        self.stack.cli(&Vec::from_iter(line.split(' '))).await?.success()
    }

    async fn note_last_answers(&mut self) -> Result<()> {
        for request in &self.keyed_requests {
            let answer = request.clone().await?;
            ensure!(answer.is_replay(), "{request} was not replayed: {}", answer.text);
            self.callers.repeats.push(exchange(request, answer));
        }
        for request in &self.questions {
            self.callers.questions.push(exchange(request, request.clone().await?));
        }
        for subject in &self.explained {
            let line = format!("explain {subject} --json");
            let json = serde_json::from_str(&self.cli(&line).await?)?;
            self.callers
                .reports
                .push(Report { arguments: line.split(' ').map(String::from).collect(), json });
        }
        Ok(())
    }

    async fn write_deployment(&mut self) -> Result<()> {
        self.callers.dumped_at = self.stack.database().now().await?;
        let dump = self.stack.database().dump_with(&["--rows-per-insert=100", "--no-owner"]).await?;
        // Without psql's commands, and without settings that only some versions of PostgreSQL have.
        let (head, body) = dump.split_at(dump.find("CREATE ").unwrap_or_default());
        ensure!(!head.is_empty(), "the dump has no schema");
        let is_noise = |line: &&str| ["--", "\\", "SET ", "\n"].iter().any(|start| line.starts_with(start));
        let statements = String::from_iter(body.split_inclusive('\n').filter(|line| !is_noise(line)));
        let title = format!("-- Filled by the binaries of commit {COMMIT}. See docs/development.md.");
        write("database/dump.sql", &format!("{title}\n{statements}"))?;
        for file in DEPLOYMENT_FILES {
            write(&format!("database/{file}"), &fs::read_to_string(self.stack.folder().join(file))?)?;
        }
        Ok(())
    }
}

pub fn exchange(request: &Request, answer: Answer) -> Exchange {
    Exchange { request: request.save(), status: answer.status, answer: answer.body }
}
