//! `onceword bounces`. What it prints may be quoted in a mail, so it names no address.

use std::io::{self, Read};

use anyhow::Context;
use onceword_api::record_feedback;
use onceword_providers::read_returned_mail;
use onceword_store::transaction;
use serde_json::{Value, json};

use crate::operator::Operator;

/// `EX_TEMPFAIL`. On any other failure, a mail server would throw the report away.
pub const TRY_AGAIN: u8 = 75;
/// A report begins with all that is needed, and may then quote any amount.
const MOST_BYTES: u64 = 1 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read one mail from standard input. Anything but a report on one of Onceword's mails changes nothing
    Read,
}

impl Command {
    pub fn run(self, operator: impl FnOnce() -> anyhow::Result<Operator>) -> anyhow::Result<Value> {
        let mut mail = Vec::new();
        let read = io::stdin().take(MOST_BYTES).read_to_end(&mut mail);
        read.and_then(|_| io::copy(&mut io::stdin(), &mut io::sink()))
            .context("cannot read standard input")?;
        let events = read_returned_mail(&mail);
        if events.is_empty() {
            println!(
                "Nothing changed: this is not a standard report (RFC 3464 or 5965) on a mail of Onceword's."
            );
            return Ok(json!([]));
        }
        let operator = operator()?;
        let conn = &mut operator.connect_to_diagnose()?;
        let index = operator.index_key(conn)?;
        let news = transaction(conn, |conn| record_feedback(conn, &operator.settings, &index, None, events))?;
        if news.is_empty() {
            println!(
                "Nothing changed: the report tells of a delay, was read before, or names a mail and recipient that are not on record."
            );
        }
        let mut reported = Vec::new();
        for (feedback, mail) in news {
            let (state, reason) = feedback.state();
            reported.push(json!({ "message_id": mail.message.id, "state": state, "reason": reason }));
            let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            println!("Mail {} is reported as {state}{reason}.", mail.message.id);
        }
        Ok(reported.into())
    }
}
