//! Providers that fail under traffic.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use futures_util::future::{FutureExt, try_join_all};
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::wait_until;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{sleep, timeout};

use super::audit::FOUND_LATE;
use super::clients::IMPATIENT;
use super::schedule::Trouble;

/// Of the submits, so that circuits open in some stages and stay closed in others.
const FAILING_SHARE: f64 = 0.5;
/// A sender that never searches must not keep the drill from its audit, which then says so.
const LONGEST_WAIT_FOR_A_SEARCH: Duration = Duration::from_secs(45);

impl Trouble<'_> {
    /// Every provider fails, so none counts as usable meanwhile.
    pub(super) async fn fail_each(&mut self, did: &str, faults: &[Fault]) -> Result<String> {
        let record = &self.drill.record;
        let submits = record.excusing(self.fail(faults)).await?;
        Ok(format!("the providers {did} {submits} submits"))
    }

    pub(super) async fn accept_then_drop(&mut self) -> Result<String> {
        let did =
            self.fail_each("took the mail, then dropped the connection of", &[Fault::AcceptThenDrop]).await?;
        if self.drill.setup.speaks_smtp() {
            return Ok(did);
        }
        let has_lagged = format!("SELECT EXISTS ({FOUND_LATE})");
        let lag = timeout(LONGEST_WAIT_FOR_A_SEARCH, self.until_true("a search to lag", &has_lagged));
        self.drill.record.excusing(lag).await.unwrap_or(Ok(())).map(|()| did)
    }

    /// Another provider takes it all, so only with one server is the wait excused.
    pub(super) async fn refuse_everything(&mut self) -> Result<String> {
        let (providers, began) = (self.drill.providers(), Utc::now());
        let provider = providers[self.rng.random_range(0..providers.len())];
        let is_smtp = self.drill.setup.speaks_smtp() && std::ptr::eq(provider, &self.drill.second);
        let status = if is_smtp { 554 } else { 400 };
        provider.fail_all(Fault::answer(status, "{}"));
        let refused = async || Ok(Some(provider.submits_since(began).len()).filter(|count| *count >= 5));
        let outage =
            sleep(self.lasts).then(|()| self.drill.clients.trickle_until("mail to be refused", refused));
        let refused = self.drill.excusing_one_server(outage).await?;
        Ok(format!("one provider answered {status} to all of {refused} submits"))
    }

    /// Goes on until each fault has met, at each provider, a mail that will still be wanted afterwards.
    /// Says how many submits failed.
    pub(super) async fn fail(&mut self, faults: &[Fault]) -> Result<usize> {
        let (failed, unmet) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let chance = FAILING_SHARE / faults.len() as f64;
        let has_one_server = self.drill.setup.has_one_server();
        for provider in self.drill.providers() {
            for fault in faults {
                let (failed, unmet, mut is_met) = (failed.clone(), unmet.clone(), false);
                let mut rng = StdRng::seed_from_u64(self.rng.random());
                unmet.fetch_add(1, Relaxed);
                let applies = move |to: &str| {
                    let is_first = !is_met && !to.starts_with(IMPATIENT);
                    // One server that hangs gets a mail only every 40 s, and the next fault needs that mail.
                    let applies =
                        is_first || (!has_one_server || unmet.load(Relaxed) == 0) && rng.random_bool(chance);
                    is_met |= is_first;
                    failed.fetch_add(applies.into(), Relaxed);
                    unmet.fetch_sub(is_first.into(), Relaxed);
                    applies
                };
                provider.fail_when(applies, fault.clone());
            }
        }
        sleep(self.lasts).await;
        let total = async || Ok((unmet.load(Relaxed) == 0).then(|| failed.load(Relaxed)));
        self.drill.clients.trickle_until("each provider to fail", total).await
    }

    pub(super) async fn refuse_connections(&mut self) -> Result<String> {
        self.stop_listening().await;
        let all_failed = format!(
            "SELECT count(DISTINCT provider) = {} FROM message_events
             WHERE reason = 'connection_failed' AND at > '{}'",
            self.drill.providers().len(),
            Utc::now()
        );
        sleep(self.lasts).await;
        self.until_true("each provider to refuse a connection", &all_failed).await?;
        Ok("the providers refused connections".into())
    }

    pub(super) async fn refuse_addresses(&mut self) -> Result<String> {
        const REFUSED: &str = "refused";
        const AT_LEAST: usize = 20;
        let refusals = Arc::new(AtomicUsize::new(0));
        for provider in self.drill.providers() {
            let refusals = refusals.clone();
            let applies = move |to: &str| {
                refusals.fetch_add(to.starts_with(REFUSED).into(), Relaxed);
                to.starts_with(REFUSED)
            };
            provider.fail_when(applies, Fault::RecipientRefused);
        }
        try_join_all((0..AT_LEAST).map(|_| self.drill.clients.sign_up(REFUSED))).await?;
        wait_until("the addresses to be refused", async || Ok(refusals.load(Relaxed) >= AT_LEAST)).await?;
        Ok(format!("the providers refused the address of {} submits", refusals.load(Relaxed)))
    }

    async fn until_true(&self, what: &str, query: &str) -> Result<()> {
        let holds = async || Ok(self.drill.stack.database().value::<bool>(query).await?.then_some(()));
        self.drill.clients.trickle_until(what, holds).await
    }
}
