//! A backlog leaves by SMTP for a server 20 ms away, on three connections: `onceword serve` in turns with Postfix.

use std::time::Duration;

use anyhow::{Context, Result};
use onceword_testkit::{Postfix, Proxy, Shape};

use super::delivered::drain_rate;
use super::distance::Distance;
use super::load::Pace;
use super::provider::Wire;
use super::report::Target;
use super::run::Run;
use super::smtp_client;
use super::turns::there_and_back;

const ROUND_TRIP: Duration = Duration::from_millis(20);
const CONNECTIONS: usize = 3;
/// For each second of a round. At three round trips a mail, as Postfix takes, a turn lasts as long as a round.
const MAILS_PER_SECOND: u64 = 50;

#[derive(Clone, Copy)]
enum Side {
    Postfix,
    Serve,
}

/// Both senders, and their one link to the sink.
struct Senders {
    postfix: Postfix,
    serve: Run,
    link: Proxy,
    distance: Distance,
}

impl Senders {
    async fn start(run: &Run) -> Result<Self> {
        let serve = run.beside(Wire::Smtp, |builder| builder.shape(Shape::OneProcess)).await?;
        let link = Proxy::start(serve.load.provider.smtp_address).await?;
        let settings = vec![
            ("providers.bench.url".into(), format!("smtp://{}", link.address())),
            ("providers.bench.max_connections".into(), CONNECTIONS.to_string()),
        ];
        serve.restart_with(&settings).await?;
        let postfix = Postfix::start_relaying(link.address(), CONNECTIONS).await?;
        Ok(Self { postfix, serve, link, distance: Distance::new(ROUND_TRIP).await? })
    }

    async fn rate(&mut self, side: Side, count: u64) -> Result<f64> {
        let Self { postfix, serve, link, distance } = self;
        let arrivals = match side {
            Side::Serve => distance.over(link, serve.deliver(Pace::Burst { count })).await?.arrivals,
            Side::Postfix => {
                let sink = &serve.load.provider;
                let numbers = Vec::from_iter((0..count).map(|_| serve.load.next_number()));
                // Its whole backlog is queued before any mail leaves, so taking mail in costs it no time.
                link.stall();
                smtp_client::submit(postfix.address(), &numbers, sink.mean_mail_bytes()).await?;
                let relayed = distance.over(link, sink.collect(&numbers)).await;
                relayed.with_context(|| {
                    format!("Postfix failed. Its log:\n{}", postfix.log().unwrap_or_default())
                })?
            }
        };
        Ok(drain_rate(&arrivals))
    }
}

impl Run {
    pub(super) async fn postfix(&mut self) -> Result<()> {
        let mut senders = Senders::start(self).await?;
        // Onceword warms up first, as that shows the size of its mail.
        for side in [Side::Serve, Side::Postfix] {
            senders.rate(side, MAILS_PER_SECOND).await?;
        }
        let count = MAILS_PER_SECOND * self.lasting.as_secs();
        let rate = async |side| senders.rate(side, count).await;
        let [postfix, serve] = there_and_back([Side::Postfix, Side::Serve], rate).await?;
        self.note("postfix_rate", "SMTP 20 ms away, Postfix: mails a second", postfix, None);
        self.note("postfix_serve_rate", "SMTP 20 ms away, serve: mails a second", serve, None);
        self.note("postfix", "SMTP 20 ms away, serve: times Postfix", serve / postfix, Target::at_least(2.0));
        self.note(
            "postfix_ms",
            "SMTP 20 ms away: measured round trip, ms",
            senders.distance.measured_ms(),
            None,
        );
        Ok(())
    }
}
