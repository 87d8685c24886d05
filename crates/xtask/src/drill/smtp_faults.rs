//! The faults that only an SMTP server has.

use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use onceword_testkit::Service;
use onceword_testkit::fake_provider::{Fault, SmtpAnswers, SmtpHabits};
use tokio::time::sleep;

use super::clients::UNREACHABLE;
use super::schedule::Trouble;

/// Longer than a call's timeout, and than its lease.
const LONG_FAULT: Duration = Duration::from_secs(28);
const SHORT_FAULT: Duration = Duration::from_secs(10);
const SLOW_GREETING: Duration = Duration::from_secs(12);
const UNREACHABLE_PEOPLE: u32 = 20;

impl Trouble<'_> {
    pub(super) async fn kill_in_backlog(&mut self) -> Result<String> {
        self.drill
            .second
            .set_smtp_habits(SmtpHabits { latency: Duration::from_millis(100), ..Default::default() });
        // The last one prefers the SMTP server.
        let sender = self.drill.stack.replicas(Service::Sender).pop().expect("a stack has a sender");
        for _ in 0..3 {
            sleep(SHORT_FAULT / 3).await;
            sender.kill()?;
            self.drill.excusing_one_server(sender.start()).await?;
        }
        Ok("kill -9 three times, while the server took 100 ms for each step".into())
    }

    /// Other mail has no excuse to wait.
    pub(super) async fn fail_one_domain(&mut self, hangs: bool) -> Result<String> {
        self.answer(match hangs {
            true => |line| line.contains(UNREACHABLE).then(Vec::new),
            false => |line| line.contains(UNREACHABLE).then(|| "452 4.2.2 Over the daily limit".into()),
        });
        for _ in 0..UNREACHABLE_PEOPLE {
            self.drill.clients.sign_up(UNREACHABLE).await?;
            sleep(SHORT_FAULT / UNREACHABLE_PEOPLE).await;
        }
        let took = self.time_new_mail().await?;
        let did = if hangs { "hung on" } else { "deferred" };
        Ok(format!("the server {did} the recipients of one domain; other mail meanwhile took {took:.1} s"))
    }

    pub(super) async fn hang_after_the_dot(&mut self) -> Result<String> {
        let began = Utc::now();
        self.drill.second.fail_all(Fault::Hang { taken: true });
        self.drill.excusing_one_server(sleep(LONG_FAULT)).await;
        Ok(format!(
            "the server hung after every dot, and was given {} mails",
            self.drill.second.submits_since(began).len()
        ))
    }

    pub(super) async fn refuse_everybody(&mut self) -> Result<String> {
        self.answer(|line| line.starts_with("RCPT").then(|| "550 5.1.1 This client is not welcome".into()));
        self.drill.excusing_one_server(sleep(SHORT_FAULT)).await;
        Ok("the server said of every recipient that it does not exist".into())
    }

    pub(super) async fn allow_three_connections(&mut self) -> Result<String> {
        self.drill.second.set_smtp_habits(SmtpHabits { connection_limit: Some(3), ..Default::default() });
        let end = async {
            sleep(SHORT_FAULT).await;
            self.drill.heal_providers().await;
            Ok(())
        };
        let probe = async {
            sleep(SHORT_FAULT / 3).await;
            self.time_new_mail().await
        };
        let (took, ()) = tokio::try_join!(probe, end)?;
        Ok(format!("the server allowed three connections; new mail meanwhile took {took:.1} s"))
    }

    pub(super) async fn greet_slowly(&mut self) -> Result<String> {
        self.drill.record.excusing(self.stop_listening()).await;
        self.drill.second.set_smtp_habits(SmtpHabits { greets_after: SLOW_GREETING, ..Default::default() });
        for provider in self.drill.providers() {
            provider.listen().await;
        }
        let took = self.time_new_mail().await?;
        Ok(format!("the server greeted after {SLOW_GREETING:?}; new mail meanwhile took {took:.1} s"))
    }

    /// An SMTP server first says that it is going, and finishes the mail that it is reading.
    pub(super) async fn stop_listening(&self) {
        if self.drill.setup.speaks_smtp() {
            self.answer(|_| Some("421 4.3.2 Shutting down".into()));
            sleep(Duration::from_secs(2)).await;
        }
        for provider in self.drill.providers() {
            provider.refuse_connections().await;
        }
    }

    fn answer(&self, answer: SmtpAnswers) {
        self.drill.second.set_smtp_habits(SmtpHabits { answer: Some(answer), ..Default::default() });
    }
}
