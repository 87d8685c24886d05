//! `onceword explain`. Nothing that it prints holds a code, a link or a whole address.

mod stall;

use std::collections::HashMap;

use onceword_explain::{Case, every_app, looks_like_address, show_time, timeline, verdict};
use onceword_store::{Connection, StoreError};
use serde_json::{Value, json};

use crate::limits;
use crate::operator::{Operator, printable};

#[derive(clap::Args)]
pub struct Command {
    /// An e-mail address, a mailbox host such as outlook.com, a correlation id, or the id of a message, signup, attempt, reset command or event
    #[arg(value_name = "ADDRESS|ID")]
    subject: String,
}

impl Command {
    pub fn run(self, operator: &Operator) -> anyhow::Result<Value> {
        let cases = gather(operator, self.subject.trim())?;
        for (before, case) in cases.iter().enumerate() {
            let gap = if before > 0 { "\n" } else { "" };
            let is_named = operator.settings.apps.are_several()
                && (case.last_asked_at().is_some() || operator.app.is_some());
            let app = if is_named { format!(" in the application {}", case.app) } else { String::new() };
            println!("{gap}{}{app}", printable(&case.subject));
            for entry in timeline::of(case) {
                println!("  {}  {}", show_time(entry.at), printable(&entry.event));
            }
            case.report.quotas.iter().for_each(|quota| println!("  quota {}", limits::describe(quota)));
            println!("Verdict: {}", printable(&verdict::of(case).to_string()));
        }
        let mut report = json!(cases[0].explanation());
        report["other_apps"] = cases[1..].iter().map(|case| json!(case.explanation())).collect();
        Ok(report)
    }
}

/// Never empty. The application that was asked last comes first.
fn gather(operator: &Operator, typed: &str) -> anyhow::Result<Vec<Case>> {
    let conn = &mut operator.connect_to_diagnose()?;
    let address = looks_like_address(typed).then(|| operator.parse_address(typed)).transpose()?;
    let among = match operator.app {
        Some(_) => vec![operator.app()?],
        None => operator.settings.apps.default_first(),
    };
    let index = address.as_ref().map(|_| operator.index_key(conn)).transpose()?;
    let read = |conn: &mut Connection| {
        if let Some((address, index)) = address.as_ref().zip(index.as_ref()) {
            return every_app::of_address(conn, &among, index, address);
        }
        let cases = every_app::of_id(conn, &among, typed)?;
        if operator.app.is_some() || cases[0].last_asked_at().is_some() {
            return Ok(cases);
        }
        Ok(every_app::of_id_anywhere(conn, typed)?.map_or(cases, |case| vec![case]))
    };
    let mut cases = read(conn)?;
    match onceword_store::ensure_writable(conn) {
        Err(StoreError::ReadOnly(_) | StoreError::NoStandby) => {
            return Ok(cases.into_iter().map(|case| Case { is_database_read_only: true, ..case }).collect());
        }
        checked => checked?,
    }
    let mut stalls = HashMap::new();
    for open in cases.iter().filter_map(Case::newest).filter(|message| message.state.is_open()) {
        stalls.insert(open.message_id, stall::find(operator, conn, open.message_id)?);
    }
    // A message may have moved on while it was watched.
    if stalls.values().any(Option::is_none) {
        cases = read(conn)?;
    }
    for case in &mut cases {
        case.stall = case.newest().and_then(|message| stalls.remove(&message.message_id)).flatten();
    }
    Ok(cases)
}
