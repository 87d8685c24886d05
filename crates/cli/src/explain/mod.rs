//! `onceword explain`. Nothing that it prints holds a code, a link or a whole address.

mod case;
mod mail;
mod refusal;
mod stall;
mod timeline;
mod verdict;

use serde_json::json;

use self::case::Case;
use crate::limits;
use crate::operator::{Operator, printable, show_time};

#[derive(clap::Args)]
pub struct Command {
    /// An e-mail address, or the id of a message, signup, attempt or reset command
    #[arg(value_name = "ADDRESS|ID")]
    subject: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Command {
    pub fn run(self, operator: &Operator) -> anyhow::Result<()> {
        let case = Case::gather(operator, self.subject.trim())?;
        let (timeline, verdict) = (timeline::of(&case), verdict::of(&case));
        if self.json {
            let mut report = json!(case.report);
            report["subject"] = json!(case.subject);
            report["timeline"] = json!(timeline);
            report["verdict"] = json!(verdict);
            println!("{report:#}");
            return Ok(());
        }
        println!("{}", printable(&case.subject));
        for entry in timeline {
            println!("  {}  {}", show_time(entry.at), printable(&entry.event));
        }
        case.report.quotas.iter().for_each(|quota| println!("  quota {}", limits::describe(quota)));
        println!("Verdict: {}", printable(&verdict.to_string()));
        Ok(())
    }
}
