//! `onceword stats`: what became of the last day's mail.

use std::time::Duration;

use onceword_explain::describe_trouble;
use onceword_store::arrivals::{self, Figures, Grouping, Summary};
use onceword_store::troubles;
use serde_json::{Value, json};

use crate::operator::{Operator, printable};

const DAY: Duration = Duration::from_hours(24);

#[derive(clap::Args)]
pub struct Command {
    /// What to group the mail by
    #[arg(long, value_name = "mailbox|provider|kind", default_value = "mailbox")]
    by: Grouping,
}

impl Command {
    pub fn run(self, operator: &Operator) -> anyhow::Result<Value> {
        let (app, mut conn) = operator.connect_for_app()?;
        let now = onceword_store::now(&mut conn)?;
        let app = operator.app.is_some().then_some(app);
        let summaries =
            arrivals::summaries(&mut conn, now - DAY..now + Duration::from_secs(1), app, self.by)?;
        let width =
            summaries.iter().map(|summary| summary.name.len()).fold(self.by.as_str().len(), usize::max);
        println!(
            "{:width$}       sent  delivered    bounced       used  median time to use",
            self.by.as_str()
        );
        for Summary { name, figures, median_seconds_to_use } in &summaries {
            let Figures { sent, delivered, bounced, used } = figures;
            // Without webhooks nothing is known to be delivered, and a 0 would read as a loss.
            let delivered = if *delivered == 0 { "-".into() } else { delivered.to_string() };
            let median = median_seconds_to_use.map_or("-".into(), |seconds| format!("{seconds:.0} s"));
            println!(
                "{:width$} {sent:10} {delivered:>10} {bounced:10} {used:10} {median:>19}",
                printable(name)
            );
        }
        if summaries.is_empty() {
            println!("No mail was sent in the last day.");
        }
        troubles::open(&mut conn)?.iter().for_each(|trouble| println!("{}", describe_trouble(trouble)));
        Ok(summaries.iter().map(|summary| self.row(summary)).collect())
    }

    fn row(&self, Summary { name, figures, median_seconds_to_use }: &Summary) -> Value {
        let Figures { sent, delivered, bounced, used } = figures;
        json!({
            self.by.as_str(): name,
            "sent": sent,
            "delivered": delivered,
            "bounced": bounced,
            "used": used,
            "median_seconds_to_use": median_seconds_to_use,
        })
    }
}
