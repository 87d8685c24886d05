//! The life of a service's process: logs, telemetry, health, reloads and shutdown. It knows nothing about mail.

mod database_watch;
mod endings;
mod front;
mod health;
mod logs;
mod otlp;
mod outage;
mod reload;
mod run;
mod service;
mod settings_report;
mod telemetry;

pub use database_watch::CleanUp;
pub use endings::{Ending, Endings};
pub use front::InForce;
pub use health::{Need, Readiness, get_or_head};
pub use outage::Outage;
pub use run::{RunOptions, open_file_limit, run, run_with};
pub use service::Service;
