//! Searches a provider for an attempt whose outcome is unknown.

use std::time::Duration;

use onceword_contracts::{AttemptId, LookupOutcome, Reason};
use onceword_domain::transitions::Wait;
use onceword_instruments::trace;
use onceword_providers::Lookup;
use onceword_store::Result;
use tracing::Instrument;

use crate::attempt::provider_span;
use crate::courier::{Courier, Next};
use crate::dispatch::Outlet;
use crate::ledger::Snapshot;

impl Courier {
    pub async fn look_up(&self, mut snapshot: Snapshot, outlet: &Outlet) -> Result<Next> {
        let model = match self.opener.open(&snapshot.row) {
            Ok(model) => model,
            Err(reason) => return self.wait(snapshot, Wait::Alone(reason)).await,
        };
        // Wait only briefly, so that searches which hang do not hold the deliveries that other mail needs.
        let Ok(turn) = tokio::time::timeout(Duration::from_secs(1), outlet.lookups.acquire()).await else {
            return self.wait(snapshot, Wait::Alone(Reason::LookupFailed)).await;
        };
        let searched = snapshot.row.message.progress.clone();
        let began_at = snapshot.seen_at();
        let lookup = Lookup {
            attempt: AttemptId { message_id: snapshot.row.message.id, number: searched.attempt_number },
            from: &model.from.address,
            to: &model.to.address,
            submitted_at: searched.attempt_started_at.unwrap_or(snapshot.row.message.created_at),
        };
        let span = provider_span("look up", outlet, lookup.attempt);
        let outcome = outlet.provider.look_up(&lookup).instrument(span.clone()).await;
        span.record("onceword.outcome", self.metrics.looked_up(&outlet.terms.name, &outcome));
        if let LookupOutcome::Failed { reason, .. } = outcome {
            trace::fail(&span, reason.as_str());
        }
        drop((turn, span));
        self.record(&mut snapshot, |case| case.record_lookup(&searched, began_at, &outcome)).await?;
        Ok(Next::Done)
    }
}
