//! `onceword limits`. Subjects are stored as hashes, so they can be looked up but not listed.

use std::net::IpAddr;

use anyhow::ensure;
use onceword_contracts::lookup::QuotaReport;
use onceword_domain::quotas::is_reached;
use onceword_explain::reports::{QuotaSubject, running_quotas};
use onceword_explain::show_time;
use onceword_store::quotas;
use serde_json::{Value, json};

use crate::operator::Operator;

const DEPLOYMENT: &str = "deployment";

#[derive(clap::Args)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show how much of each quota is used (the default)
    Show {
        /// An e-mail address, an IP address, or "deployment"
        #[arg(default_value = DEPLOYMENT)]
        subject: String,
    },
    /// Set the quotas back to zero
    Clear {
        /// An e-mail address, an IP address, or "deployment"
        subject: String,
    },
}

impl Command {
    pub fn run(self, operator: &Operator) -> anyhow::Result<Value> {
        let action = self.action.unwrap_or(Action::Show { subject: DEPLOYMENT.into() });
        let (Action::Show { subject } | Action::Clear { subject }) = &action;
        let ip = subject.trim().parse().ok().map(|ip: IpAddr| ip.to_canonical());
        let conn = &mut operator.connect()?;
        let whose = match ip {
            Some(ip) => QuotaSubject::network(&operator.app_index_key(conn)?, ip),
            None if subject.trim().eq_ignore_ascii_case(DEPLOYMENT) => {
                QuotaSubject::application(&operator.app()?.name)
            }
            None => {
                ensure!(
                    subject.contains(['@', '＠']),
                    "expected an e-mail address, one IP address, or {DEPLOYMENT:?}"
                );
                QuotaSubject::address(&operator.app_index_key(conn)?, &operator.parse_address(subject)?)
            }
        };
        let running = running_quotas(conn, operator.app()?, &whose)?;
        running.iter().for_each(|quota| println!("{}", describe(quota)));
        // An address's +tags may have used a quota that the address itself has not.
        let is_cleared = matches!(action, Action::Clear { .. }) && quotas::clear(conn, &[whose.hash])? > 0;
        if is_cleared {
            println!("Cleared.");
        } else if running.is_empty() {
            println!("No quota is in use.");
        }
        Ok(json!({ "quotas": running, "cleared": is_cleared }))
    }
}

pub fn describe(quota: &QuotaReport) -> String {
    let QuotaReport { counter, limit, used, allowed, resets_at } = quota;
    let reached = if is_reached(quota) { ", reached" } else { "" };
    format!("{limit} ({counter}): {used} of {allowed} until {}{reached}", show_time(*resets_at))
}
