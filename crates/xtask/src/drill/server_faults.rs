//! Services and the broker fail under traffic.

use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use futures_util::future::{FutureExt, try_join_all};
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{Proxy, RECOVERY_QUEUE, SIGNUP_QUEUE, Service, wait_for, wait_until};
use rand::RngExt;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::lateness::LONGEST_WAIT;
use super::schedule::Trouble;

impl Trouble<'_> {
    pub(super) async fn kill(&mut self, service: Service) -> Result<String> {
        if service == Service::Sender {
            self.drill
                .providers()
                .iter()
                .for_each(|provider| provider.fail_all(Fault::Delay(Duration::from_secs(2))));
        }
        for (replica, preferred) in self.drill.stack.replicas(service).iter().zip(self.drill.providers()) {
            // So that it dies at work: a sender, with mail that is taken and not yet answered for.
            let before = preferred.received_count();
            let is_at_work = async || Ok((preferred.received_count() > before).then_some(()));
            self.drill.clients.trickle_until("mail to be on its way", is_at_work).await?;
            replica.kill()?;
            let away = sleep(self.lasts.mul_f64(self.rng.random_range(0.0..0.5)));
            self.drill.excusing_one_server(away.then(|()| replica.start())).await?;
        }
        Ok(format!("kill -9 of each {}", service.name()))
    }

    /// Each copy dies as a sender does. Then both die at once, and with them every delivery that they held.
    pub(super) async fn kill_serve(&mut self) -> Result<String> {
        self.kill(Service::Sender).await?;
        let (copies, database) = (self.drill.stack.all_replicas(), self.drill.stack.database());
        let outage = async {
            // No attempt can be recorded, so the copies keep what they have published.
            let lock = database.hold("LOCK message_events IN SHARE MODE").await?;
            let held = "SELECT count(*) FROM outbox JOIN messages ON id = message_id
                        WHERE published_at IS NOT NULL AND state = 'queued'";
            let some_held = async || Ok(Some(database.value::<u32>(held).await?).filter(|held| *held > 0));
            let held = self.drill.clients.trickle_until("mail to be published", some_held).await?;
            copies.iter().try_for_each(|copy| copy.kill())?;
            // The server needs a moment to see that they are gone.
            sleep(Duration::from_secs(1)).await;
            drop(lock);
            try_join_all(copies.iter().map(|copy| copy.start())).await?;
            Ok(format!("kill -9 of each copy of serve, then of both at once with {held} deliveries in them"))
        };
        self.drill.record.excusing(outage).await
    }

    /// Mail that expires or is replaced meanwhile must not leave afterwards.
    pub(super) async fn restart_broker(&mut self) -> Result<String> {
        let (rabbitmq, is_crash) = (&self.drill.stack.servers().rabbitmq, self.rng.random());
        let outage = async {
            if is_crash {
                rabbitmq.kill().await?
            } else {
                rabbitmq.stop().await?
            }
            try_join_all((0..5).map(|_| self.drill.clients.sign_up_and_resend())).await?;
            let expires_at = wait_for("short-lived mail to be accepted", async || {
                let asks = (0..10).map(|_| self.drill.clients.ask_briefly(Duration::from_secs(2)));
                Ok(try_join_all(asks).await?.into_iter().flatten().max())
            })
            .await?;
            sleep((expires_at - Utc::now()).to_std().unwrap_or_default()).await;
            rabbitmq.start().await
        };
        self.drill.record.excusing(outage).await?;
        self.wait_until_ready().await?;
        Ok(format!("the broker was {} and started again", ending(is_crash)))
    }

    /// The node that leads the signup queue. The other two carry on, so no wait is excused.
    pub(super) async fn lose_broker_node(&mut self) -> Result<String> {
        let rabbitmq = &self.drill.stack.servers().rabbitmq;
        let leader = rabbitmq.leader_of(SIGNUP_QUEUE).await.context("cannot find the queue's leader")?;
        rabbitmq.kill_node(leader).await?;
        sleep(self.lasts).await;
        let took = self.time_new_mail().await?;
        rabbitmq.start_node(leader).await?;
        Ok(format!("node {leader} of the broker's three was killed; new mail then took {took:.1} s"))
    }

    pub(super) async fn raise_broker_alarm(&mut self) -> Result<String> {
        let (rabbitmq, relay) =
            (&self.drill.stack.servers().rabbitmq, self.drill.stack.replica(Service::Relay));
        let outage = async {
            rabbitmq.set_memory_alarm(true).await?;
            let is_blocked = async || Ok((!relay.is_ready().await).then_some(()));
            self.drill.clients.trickle_until("a relay to be blocked", is_blocked).await?;
            sleep(self.lasts).await;
            rabbitmq.set_memory_alarm(false).await
        };
        self.drill.record.excusing(outage).await?;
        self.wait_until_ready().await?;
        Ok("a memory alarm blocked the relays".into())
    }

    /// Senders keep a queue empty, so they are stopped while it fills.
    pub(super) async fn purge(&mut self) -> Result<String> {
        let (senders, broker) = (self.drill.stack.replicas(Service::Sender), self.drill.stack.broker());
        let outage = async {
            try_join_all(senders.iter().map(|sender| sender.stop())).await?;
            sleep(self.lasts).await;
            let purge = async || {
                let lost = broker.purge(SIGNUP_QUEUE).await? + broker.purge(RECOVERY_QUEUE).await?;
                Ok((lost > 0).then_some(lost))
            };
            let lost = self.drill.clients.trickle_until("a queue to fill", purge).await?;
            try_join_all(senders.iter().map(|sender| sender.start())).await?;
            Ok(format!("a purge lost {lost} deliveries"))
        };
        self.drill.record.excusing(outage).await
    }

    /// The api's limit on open files is 1,024, and stays so.
    pub(super) async fn crowd_with_idle_callers(&mut self) -> Result<String> {
        const CALLERS: usize = 1100;
        let api = self.drill.stack.replica(Service::Api);
        self.drill.record.excusing(api.limit_open_files(1024).restart()).await?;
        let mut callers = Vec::new();
        for _ in 0..CALLERS {
            let mut caller = TcpStream::connect(api.url().trim_start_matches("http://")).await?;
            // The api may close any of them to make room.
            _ = caller.write_all(b"GET /nothing HTTP/1.1\r\nHost: onceword\r\n\r\n").await;
            callers.push(caller);
        }
        sleep(self.lasts).await;
        let took = self.time_new_mail().await?;
        Ok(format!("{CALLERS} callers sat idle; new mail meanwhile took {took:.1} s"))
    }

    /// New connections work all the time, so no wait is excused.
    pub(super) async fn silence(&mut self, server: &str, links: &[Proxy]) -> Result<String> {
        links.iter().for_each(Proxy::silence);
        let took = self.time_new_mail().await?;
        Ok(format!("every connection to the {server} went silent; new mail then took {took:.1} s"))
    }

    /// The seconds from asking until the mail arrives. It gives up once the mail is late.
    pub(super) async fn time_new_mail(&self) -> Result<f64> {
        let began = Utc::now();
        let address = self.drill.clients.sign_up("extra").await?;
        let late_at = Utc::now() + LONGEST_WAIT;
        let has_arrived = || self.drill.providers().iter().any(|it| !it.received_by(&address).is_empty());
        wait_until("new mail to arrive", async || Ok(has_arrived() || Utc::now() > late_at)).await?;
        Ok((Utc::now() - began).as_seconds_f64())
    }

    pub(super) async fn wait_until_ready(&self) -> Result<()> {
        let replicas = self.drill.stack.all_replicas();
        try_join_all(replicas.iter().map(|replica| replica.wait_until_ready())).await.map(drop)
    }
}

pub(super) fn ending(is_crash: bool) -> &'static str {
    if is_crash { "killed" } else { "stopped" }
}
