//! Checks a provider that gets no mail, so that a broken standby is known before the day on which it is needed.

use std::sync::Arc;
use std::time::Instant;

use chrono::TimeDelta;
use onceword_contracts::{AttemptId, Mailbox, Reason, RenderedMail, Secret};
use onceword_domain::health::{Finding, State};
use onceword_providers::{Probed, Reply, Submitted};
use onceword_store::{Connection, Result, health, reports};
use tokio::time::sleep;
use uuid::Uuid;

use crate::dispatch::{Dispatcher, Outlet};

/// Five minutes by default.
const COOLDOWNS_BETWEEN_CHECKS: u32 = 60;
const CANARY_AFTER: TimeDelta = TimeDelta::hours(1);

impl Dispatcher {
    pub async fn keep_checking_if_idle(self: &Arc<Self>, provider: usize) {
        let cooldown = self.read(|scheduler, _| scheduler.limits.cooldown);
        let interval = cooldown * COOLDOWNS_BETWEEN_CHECKS;
        // The operator may have mended its settings, and restarted this sender for that.
        if self.is_down_on_record(provider).await {
            self.check_idle(provider).await;
        }
        let mut checked_at = Instant::now();
        loop {
            sleep(cooldown).await;
            let is_due = self.read(|scheduler, now| {
                let health = &scheduler.routes[provider].health;
                now >= checked_at + interval && health.is_idle_since(now - interval) && !health.needs_check()
            });
            if is_due {
                checked_at = Instant::now();
                self.check_idle(provider).await;
            }
        }
    }

    async fn is_down_on_record(&self, provider: usize) -> bool {
        let records = self.database.run("read health", health::all).await.unwrap_or_default();
        let mut own = records.iter().filter(|it| it.provider == self.outlets[provider].terms.name);
        own.any(|it| it.sender_domain.is_none() && it.account.state == State::Down && !it.account.is_risky)
    }

    async fn check_idle(self: &Arc<Self>, provider: usize) {
        let outlet = &self.outlets[provider];
        let began_at = Instant::now();
        let canary_to = self.canary_due(provider).await;
        let (failure, reply) = match canary_to {
            Some(to) => send_canary(outlet, to).await,
            None => {
                let Probed { result, reply, .. } = outlet.provider.probe(&outlet.from).await;
                (result.err(), reply)
            }
        };
        let code = reply.as_ref().map(|reply| reply.code.as_str());
        let name = outlet.terms.name.clone();
        let finding = match failure {
            None => Finding::Worked,
            Some(Reason::NotStarted | Reason::RateLimited | Reason::Deferred) => return,
            Some(reason) if reason.blames_recipient() => {
                return tracing::warn!(provider = name, %reason, provider_code = code, "mail.canary_to is refused");
            }
            Some(reason) => Finding::Refused(reason, None),
        };
        self.change(|scheduler, now| {
            // Real mail is the better evidence.
            let health = &mut scheduler.routes[provider].health;
            if health.is_idle_since(began_at) {
                health.note(finding, code, began_at..now, scheduler.limits);
            }
        });
        if failure.is_none() {
            let has_mailed = canary_to.is_some();
            // An error is not logged here, because the tasks that deliver mail already log it.
            _ = self
                .database
                .run("record check", move |conn| health::note_passed_check(conn, &name, has_mailed))
                .await;
        }
    }

    async fn canary_due(&self, provider: usize) -> Option<&Mailbox> {
        let Outlet { terms, canary_to, users, .. } = &self.outlets[provider];
        let to = canary_to.as_ref()?;
        let (name, users) = (terms.name.clone(), users.clone());
        let is_due = move |conn: &mut Connection| -> Result<bool> {
            let accepted_at = reports::last_accepted_at(conn, &name, &Vec::from_iter(&users))?;
            let sent_at = accepted_at.max(health::idle_checks(conn, &name)?.mailed_at);
            Ok(sent_at < Some(onceword_store::now(conn)? - CANARY_AFTER))
        };
        self.database.run("read last send", is_due).await.ok()?.then_some(to)
    }
}

async fn send_canary(
    Outlet { terms, provider, from, .. }: &Outlet,
    to: &Mailbox,
) -> (Option<Reason>, Option<Reply>) {
    let text = "This provider had sent nothing for an hour, so Onceword tried it with this mail. The setting \
                mail.canary_to names your address.";
    let mail = RenderedMail {
        from: from.clone(),
        to: to.clone(),
        reply_to: None,
        subject: Secret::new(format!("Onceword can send through {}", terms.name)),
        text: Secret::new(text),
        html: Secret::new(format!("<p>{text}</p>")),
    };
    let Submitted { outcome, reply, .. } =
        provider.submit(&mail, AttemptId { message_id: Uuid::now_v7(), number: 1 }).await;
    (outcome.reason(), reply)
}
