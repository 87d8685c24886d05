//! Checks a provider that gets no mail, so that a broken standby is known before the day on which it is needed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use onceword_contracts::{AttemptId, Mailbox, Reason, RenderedMail, Secret, SubmitOutcome};
use onceword_domain::health::{Finding, State};
use onceword_domain::schedule::Domain;
use onceword_providers::{Probed, Reply, Submitted};
use onceword_store::{Connection, Result, health, reports};
use tokio::time::sleep;
use uuid::Uuid;

use crate::dispatch::{Dispatcher, Outlet};

const BETWEEN_CHECKS: Duration = Duration::from_mins(5);
/// A cooldown below the default brings the checks closer together too.
const COOLDOWNS_BETWEEN_CHECKS: u32 = 60;
const CANARY_AFTER: TimeDelta = TimeDelta::hours(1);

/// How a check ended.
struct Checked {
    failure: Option<Reason>,
    reply: Option<Reply>,
    is_mail: bool,
}

/// Whether a request that mails nobody would meet this fault too. It does not meet a quota, say.
fn shows_without_mail(reason: Reason) -> bool {
    use Reason::*;
    let of_the_way =
        [ConnectionFailed, ConnectionLost, Timeout, ServerError, UnreadableAnswer, ProviderUnavailable];
    of_the_way.contains(&reason) || [CredentialsRefused, ProviderMisconfigured].contains(&reason)
}

impl Dispatcher {
    pub async fn keep_checking_if_idle(self: &Arc<Self>, provider: usize) {
        let interval = self.read(|scheduler, _| scheduler.limits.cooldown * COOLDOWNS_BETWEEN_CHECKS);
        let interval = interval.min(BETWEEN_CHECKS);
        let mut last_failure = None;
        // The operator may have mended its settings, and restarted this sender for that.
        if self.is_down_on_record(provider).await {
            self.check_idle(provider, &mut last_failure).await;
        }
        let mut checked_at = Instant::now();
        loop {
            sleep(interval / COOLDOWNS_BETWEEN_CHECKS).await;
            let is_due = self.read(|scheduler, now| {
                let health = &scheduler.routes[provider].health;
                now >= checked_at + interval && health.is_idle_since(now - interval) && !health.needs_check()
            });
            if is_due {
                checked_at = Instant::now();
                self.check_idle(provider, &mut last_failure).await;
            }
        }
    }

    async fn is_down_on_record(&self, provider: usize) -> bool {
        let records = self.database.run("read health", health::all).await.unwrap_or_default();
        let own = records.iter().filter(|it| it.provider == self.outlets[provider].terms.name);
        let mut accounts = own.filter(|it| it.sender_domain.is_none()).map(|it| &it.account);
        accounts.any(|it| it.state == State::Down && !it.is_risky && shows_without_mail(it.reason))
    }

    /// `last_failure` is that of the check before.
    async fn check_idle(self: &Arc<Self>, provider: usize, last_failure: &mut Option<Reason>) {
        let outlet = &self.outlets[provider];
        let began_at = Instant::now();
        let Checked { failure, reply, is_mail } = self.try_out(provider).await;
        if matches!(failure, Some(Reason::NotStarted | Reason::RateLimited)) {
            return;
        }
        let found_before = std::mem::replace(last_failure, failure);
        let has_passed = self.change(|scheduler, now| {
            let route = &mut scheduler.routes[provider];
            // Real mail is the better evidence.
            if !route.health.is_idle_since(began_at) {
                return false;
            }
            let is_unseen = |reason| !is_mail && !shows_without_mail(reason) && found_before != Some(reason);
            let stays_down =
                route.health.account().is_some_and(|it| it.state == State::Down && is_unseen(it.reason));
            let code = reply.as_ref().map(|reply| reply.code.as_str());
            let from = route.domains.entry(Domain::From(outlet.from.address.domain().into())).or_default();
            let (scope, finding) = match failure {
                Some(reason @ Reason::SenderNotVerified) => (from, Finding::Refused(reason, None)),
                Some(reason) => (&mut route.health, Finding::Refused(reason, None)),
                None if stays_down => return false,
                None => {
                    if !is_unseen(Reason::SenderNotVerified) {
                        from.note(Finding::Worked, code, began_at..now, scheduler.limits);
                    }
                    (&mut route.health, Finding::Worked)
                }
            };
            scope.note(finding, code, began_at..now, scheduler.limits);
            failure.is_none()
        });
        if has_passed {
            let name = outlet.terms.name.clone();
            // An error is not logged here, because the tasks that deliver mail already log it.
            _ = self.database.run("record check", move |conn| health::note_passed_check(conn, &name)).await;
        }
    }

    /// With the canary's mail if that is due and tells of the provider, and else with a request that mails nobody.
    async fn try_out(&self, provider: usize) -> Checked {
        let outlet = &self.outlets[provider];
        if let Some(to) = self.canary_due(provider).await {
            let Submitted { outcome, reply, .. } = send_canary(outlet, to).await;
            let name = outlet.terms.name.clone();
            // Only a mail that was certainly not taken is tried again at the next check.
            if !matches!(outcome, SubmitOutcome::AccountRefused(_) | SubmitOutcome::NotTaken { .. }) {
                _ = self.database.run("record canary", move |conn| health::note_canary(conn, &name)).await;
            }
            match outcome.reason() {
                Some(reason) if reason.blames_recipient() || reason == Reason::Deferred => {
                    tracing::warn!(provider = outlet.terms.name, %reason, "mail.canary_to is refused");
                }
                failure => return Checked { failure, reply, is_mail: true },
            }
        }
        let Probed { result, reply, .. } = outlet.provider.probe(&outlet.from).await;
        Checked { failure: result.err(), reply, is_mail: false }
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

async fn send_canary(Outlet { terms, provider, from, .. }: &Outlet, to: &Mailbox) -> Submitted {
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
    provider.submit(&mail, AttemptId { message_id: Uuid::now_v7(), number: 1 }).await
}
