//! `onceword switches`. Codes that were issued verify whatever the switches say.

use onceword_store::switches::{self, SwitchUpdate};
use serde_json::{Value, json};

use crate::operator::{Operator, wait_for_replicas};

#[derive(clap::Args)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the switches (the default)
    Show,
    /// Refuse new signups, or resends, with a 503
    Pause { traffic: Traffic },
    /// End a pause
    Resume { traffic: Traffic },
    /// Take this share of new signups, and tell the backend to use its old path for the rest
    Admit {
        #[arg(value_parser = parse_percent)]
        percent: i32,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Traffic {
    Signups,
    Resends,
}

impl Traffic {
    fn paused(self, is_paused: bool) -> SwitchUpdate {
        match self {
            Self::Signups => SwitchUpdate::SignupsPaused(is_paused),
            Self::Resends => SwitchUpdate::ResendsPaused(is_paused),
        }
    }
}

fn parse_percent(typed: &str) -> Result<i32, &'static str> {
    let percent = typed.trim().trim_end_matches('%').trim().parse().ok();
    percent.filter(|percent| (0..=100).contains(percent)).ok_or("expected a whole number from 0 to 100")
}

impl Command {
    pub fn run(self, operator: &Operator) -> anyhow::Result<Value> {
        let (app, conn) = &mut operator.connect_for_app()?;
        let change = match self.action {
            None | Some(Action::Show) => None,
            Some(Action::Pause { traffic }) => Some(traffic.paused(true)),
            Some(Action::Resume { traffic }) => Some(traffic.paused(false)),
            Some(Action::Admit { percent }) => Some(SwitchUpdate::AdmittedPercent(percent)),
        };
        if let Some(change) = change {
            switches::change(conn, app, change)?;
            wait_for_replicas();
        }
        let switches = switches::read(conn, app)?;
        let state = |is_paused| if is_paused { "paused" } else { "running" };
        println!("signups   {}", state(switches.signups_paused));
        println!("resends   {}", state(switches.resends_paused));
        println!("admitted  {}%", switches.admitted_percent);
        Ok(json!(switches))
    }
}
