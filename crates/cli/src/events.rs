//! `onceword events`.

use anyhow::ensure;
use onceword_store::events::posts::{self, Reposted};
use serde_json::{Value, json};

use crate::operator::Operator;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Post the events that were given up again, and resume a webhook that answered 410 or asked for a pause
    Repost,
}

impl Command {
    pub fn run(self, operator: &Operator) -> anyhow::Result<Value> {
        let app = operator.app()?;
        ensure!(
            app.events.webhook_url.is_some(),
            "the setting {} is not set",
            app.path("events.webhook_url")
        );
        let Reposted { was_gone, given_up } = posts::repost(&mut operator.connect()?, &app.name)?;
        if was_gone {
            println!("The webhook had answered 410. Its posts resume, with the events that have waited.");
        }
        println!("Events that were given up, and will be posted again: {given_up}");
        Ok(json!({ "resumed": was_gone, "reposted": given_up }))
    }
}
