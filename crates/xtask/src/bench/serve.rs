//! `onceword serve` with no broker, on a database of its own.

use anyhow::Result;
use onceword_testkit::Shape;

use super::provider::Wire;
use super::report::Target;
use super::run::{Run, SUSTAINED, WARM_UP};
use super::usage;

impl Run {
    pub(super) async fn serve(&mut self) -> Result<()> {
        let run = self.beside(Wire::Http, |builder| builder.shape(Shape::OneProcess)).await?;
        run.deliver(WARM_UP).await?;
        let (delivered, memory) = usage::with_peak_memory(&run.pids()?, run.deliver(SUSTAINED)).await?;
        let [p50, _] = run.latency_ms().await?;
        self.note("serve_rate", "Serve: mails a second, end to end", delivered.rate(), None);
        self.note("serve_memory_mb", "Serve: memory, MB", memory, Target::at_most(50.0));
        self.note("serve_latency_p50_ms", "Serve, 100 a second: request to provider, p50, ms", p50, None);
        Ok(())
    }
}
