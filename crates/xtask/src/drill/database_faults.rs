//! The database fails under traffic.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::wait_until;
use rand::RngExt;
use tokio::time::sleep;

use super::schedule::Trouble;
use super::server_faults::ending;

/// In seconds.
const LONGEST_AFTER_READ_ONLY: f64 = 10.0;
/// Longer than any call's lease.
const LONG_ABSENCE: Duration = Duration::from_secs(28);
const DISTANCE: Duration = Duration::from_millis(30);

impl Trouble<'_> {
    pub(super) async fn cut_database_off(&mut self) -> Result<String> {
        let link = self.drill.stack.database_link();
        self.lasts = LONG_ABSENCE;
        let cut = async {
            link.cut().await;
            Ok(())
        };
        self.lose_database(cut, link.restore()).await?;
        Ok(format!("the database was out of reach for {LONG_ABSENCE:?}"))
    }

    pub(super) async fn move_database_away(&mut self) -> Result<String> {
        let link = self.drill.stack.database_link();
        link.delay(DISTANCE);
        let end = async {
            sleep(self.lasts).await;
            link.restore().await
        };
        let (took, ()) = tokio::try_join!(self.time_new_mail(), end)?;
        Ok(format!("the database was {DISTANCE:?} away; new mail meanwhile took {took:.1} s"))
    }

    pub(super) async fn lose_standby(&mut self) -> Result<String> {
        let postgres = &self.drill.stack.servers().postgres;
        self.lose_database(postgres.require_standby("gone"), postgres.require_standby("")).await?;
        Ok("the database waited for a synchronous standby that was gone".into())
    }

    pub(super) async fn fill_disk(&mut self) -> Result<String> {
        let database = self.drill.stack.database();
        self.lose_database(database.set_disk_full(true), database.set_disk_full(false)).await?;
        Ok("the database's disk was full".into())
    }

    pub(super) async fn restart_database(&mut self) -> Result<String> {
        let (postgres, is_crash) = (&self.drill.stack.servers().postgres, self.rng.random());
        let end = async { if is_crash { postgres.kill().await } else { postgres.stop().await } };
        self.lose_database(end, postgres.start()).await?;
        Ok(format!("the database was {} and started again", ending(is_crash)))
    }

    pub(super) async fn make_database_read_only(&mut self) -> Result<String> {
        let database = self.drill.stack.database();
        let received = || self.drill.providers().iter().map(|it| it.received_count()).sum::<usize>();
        let took = Cell::new(0.0);
        // Any mail counts, since one mail may stand behind all that the clients had saved up.
        let end = async {
            let before = received();
            database.set_read_only(false).await?;
            let writable_at = Utc::now();
            wait_until("mail to leave", async || Ok(received() > before)).await?;
            took.set((Utc::now() - writable_at).as_seconds_f64());
            Ok(())
        };
        self.lose_database(database.set_read_only(true), end).await?;
        let took = took.get();
        self.drill.require(took <= LONGEST_AFTER_READ_ONLY, "no mail left within 10 s of a read-only window");
        Ok(format!("the database gave only read-only sessions; mail left {took:.1} s after that ended"))
    }

    async fn lose_database(
        &mut self,
        begin: impl Future<Output = Result<()>>,
        end: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let (clients, retries) = (&self.drill.clients, || self.drill.clients.retries.load(Relaxed));
        // So that the senders learn of outcomes that they cannot write.
        self.fail(&[Fault::Delay(Duration::from_secs(1))]).await?;
        let (began, retries_before) = (Utc::now(), retries());
        begin.await?;
        let outage = async {
            wait_until("a client to be turned away", async || Ok(retries() > retries_before)).await?;
            sleep(self.lasts).await;
            end.await.map(|()| self.drill.record.excuse(began, Utc::now()))
        };
        tokio::try_join!(clients.sign_up("extra"), outage)?;
        self.drill.heal_providers().await;
        self.wait_until_ready().await
    }
}
