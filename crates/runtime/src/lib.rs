//! The life of a service's process: logs, telemetry, health and shutdown. It knows nothing about mail.

mod database_watch;
mod endings;
mod health;
mod logs;
mod otlp;
mod outage;
mod run;
mod telemetry;

pub use database_watch::CleanUp;
pub use endings::{Ending, Endings};
pub use health::{Need, Readiness};
pub use outage::Outage;
pub use run::{Service, open_file_limit, run, run_with};
