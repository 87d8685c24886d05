//! Counts each minute's mail once it is five minutes old, and from that judges whether mail still arrives. It reads the
//! database, so mail pays nothing, and a bounce counts whichever process recorded it.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DurationRound, TimeDelta};
use onceword_contracts::{MailboxHost, Timestamp};
use onceword_domain::arrival::{self, HORIZON, Measure, Scope};
use onceword_instruments::metrics::{self, Gauge, label};
use onceword_runtime::Service;
use onceword_store::arrivals::{self, Figures, Standing};
use onceword_store::{Connection, Result, transaction, troubles};
use opentelemetry::metrics::Counter;

const INTERVAL: Duration = Duration::from_secs(5);
const MINUTE: TimeDelta = TimeDelta::minutes(1);
/// A minute is read in parts, so that each read stays far within `database.timeout`.
const PARTS: i32 = 6;
const COUNTED_BACK: TimeDelta = TimeDelta::days(1);
const COUNTS_KEPT: TimeDelta = TimeDelta::days(3);
/// So that `explain` can still tell why a mail of that time did not arrive.
const TROUBLES_KEPT: TimeDelta = TimeDelta::days(31);

struct Watch<'a> {
    service: &'a Service,
    mail: Counter<u64>,
    seconds_to_use: Counter<u64>,
    trouble: Gauge,
    /// Each is set at every round, since a gauge keeps its last value.
    shown: BTreeSet<Scope>,
    is_judged: bool,
}

pub async fn watch(service: &Service) {
    let mut watch = Watch::new(service);
    loop {
        // An error is not logged here, because the publishing loop already logs an outage.
        if let Err(error @ onceword_store::StoreError::Failed(_)) = watch.round().await {
            tracing::warn!(%error, "cannot count whether mail arrives");
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

impl<'a> Watch<'a> {
    fn new(service: &'a Service) -> Self {
        let mut watch = Self {
            service,
            mail: metrics::counter("arrivals", "Mail by how it stood five minutes after its request"),
            seconds_to_use: metrics::counter(
                "time_to_use_seconds",
                "From request to use, of all mail counted as used",
            ),
            trouble: metrics::gauge(
                "arrival_trouble",
                "1 while far less mail is delivered or used than usual",
            ),
            shown: BTreeSet::new(),
            is_judged: true,
        };
        for provider in service.settings.providers.keys() {
            let none = Figures { sent: 0, delivered: 0, bounced: 0, used: 0 };
            MailboxHost::ALL.iter().for_each(|host| watch.count(provider, host.as_str(), none, 0.0));
            let whole = |&measure| Scope { provider: provider.clone(), mailbox: None, measure };
            watch.shown.extend(Measure::ALL.iter().map(whole));
        }
        watch
    }

    async fn round(&mut self) -> Result<()> {
        let database = &self.service.database;
        while let Some(minute) = database.run("find uncounted mail", next_minute).await? {
            self.count_minute(minute).await?;
            self.is_judged = false;
        }
        if !self.is_judged {
            database.run("judge arrivals", |conn| transaction(conn, judge)).await?;
            self.is_judged = true;
        }
        let open = database.run("read troubles", troubles::open).await?;
        self.shown.extend(open.iter().map(|trouble| trouble.scope.clone()));
        for scope in &self.shown {
            let labels = [
                label("provider", scope.provider.clone()),
                label("mailbox", scope.mailbox.clone().unwrap_or("all".into())),
                label("measure", scope.measure.as_str()),
            ];
            self.trouble.record(open.iter().any(|trouble| trouble.scope == *scope).into(), &labels);
        }
        Ok(())
    }

    async fn count_minute(&self, minute: Timestamp) -> Result<()> {
        let database = &self.service.database;
        let mut standings = Vec::new();
        for part in 0..PARTS {
            let period = minute + MINUTE / PARTS * part..minute + MINUTE / PARTS * (part + 1);
            standings.extend(database.run("count arrivals", |conn| arrivals::standings(conn, period)).await?);
        }
        let stored = standings.clone();
        let store = move |conn: &mut _| transaction(conn, |conn| arrivals::store(conn, minute, &stored));
        if database.run("store arrivals", store).await? {
            for Standing { provider, mailbox, figures, seconds_to_use, .. } in standings {
                self.count(&provider, &mailbox, figures, seconds_to_use);
            }
        }
        Ok(())
    }

    fn count(&self, provider: &str, mailbox: &str, figures: Figures, seconds_to_use: f64) {
        if provider.is_empty() {
            return;
        }
        let Figures { sent, delivered, bounced, used } = figures;
        let way = [label("provider", provider.to_owned()), label("mailbox", mailbox.to_owned())];
        self.seconds_to_use.add(seconds_to_use.round() as u64, &way);
        for (outcome, count) in
            [("sent", sent), ("delivered", delivered), ("bounced", bounced), ("used", used)]
        {
            self.mail.add(count.unsigned_abs(), &[&way[..], &[label("outcome", outcome)]].concat());
        }
    }
}

/// The oldest that has mail, is not counted, and is old enough.
fn next_minute(conn: &mut Connection) -> Result<Option<Timestamp>> {
    let now = onceword_store::now(conn)?;
    arrivals::keep_only(conn, now - COUNTS_KEPT..now)?;
    let first = arrivals::first_uncounted(conn, now - COUNTED_BACK)?;
    Ok(first.and_then(|at| at.duration_trunc(MINUTE).ok()).filter(|minute| *minute + MINUTE + HORIZON <= now))
}

fn judge(conn: &mut Connection) -> Result<()> {
    arrivals::take_turn(conn)?;
    let now = onceword_store::now(conn)?;
    troubles::keep_only(conn, now - TROUBLES_KEPT..now)?;
    let known = troubles::all(conn)?;
    for trouble in arrival::review(&known, now, |end, minutes| arrivals::period(conn, end, minutes))? {
        troubles::save(conn, &trouble)?;
        let Scope { provider, mailbox, measure } = &trouble.scope;
        match trouble.until {
            None => tracing::warn!(provider, mailbox, %measure, "mail does not arrive as usual"),
            Some(_) => tracing::info!(provider, mailbox, %measure, "mail no longer fails to arrive"),
        }
    }
    Ok(())
}
