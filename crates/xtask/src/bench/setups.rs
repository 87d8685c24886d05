//! The sustained rate with a provider over TLS, with SMTP, and with trace export on.

use anyhow::{Result, ensure};

use super::provider::Wire;
use super::run::{Run, WARM_UP};
use super::turns::there_and_back;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Setup {
    Plain,
    Tls,
    Smtp,
    Traces,
}

impl Run {
    pub(super) async fn setups(&mut self) -> Result<()> {
        use Setup::*;
        let [plain, tls, smtp, traces] =
            there_and_back([Plain, Tls, Smtp, Traces], async |setup| self.rate_of(setup).await).await?;
        self.note("tls", "A provider over TLS: share of the rate", tls / plain, None);
        self.note("smtp", "SMTP on 64 connections: share of the rate", smtp / plain, None);
        self.note("traces", "Trace export on: share of the rate", traces / plain, None);
        Ok(())
    }

    async fn rate_of(&self, setup: Setup) -> Result<f64> {
        let collector = &self.load.provider;
        let (endpoint, bytes_before) = (format!("{}/v1/traces", collector.url), collector.trace_bytes());
        let wire = match setup {
            Setup::Plain | Setup::Traces => Wire::Http,
            Setup::Tls => Wire::Https,
            Setup::Smtp => Wire::Smtp,
        };
        let run = self.beside(wire, |builder| match setup {
            Setup::Traces => builder.env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", endpoint),
            _ => builder,
        });
        let run = run.await?;
        run.deliver(WARM_UP).await?;
        let rate = run.deliver(run.sustained()).await?.rate();
        ensure!(setup != Setup::Traces || collector.trace_bytes() > bytes_before, "no trace was exported");
        Ok(rate)
    }
}
