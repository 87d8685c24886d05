//! What a sender does unasked: it books turns, calls mail from the line, checks providers and shares their health.

use std::time::Duration;

use onceword_contracts::MessageState;
use onceword_domain::health::Finding;
use onceword_domain::schedule::QUEUES_BY_URGENCY;

use crate::store::Mail;
use crate::world::{APPS, LIMITS, Millis, World};

const CALL_LASTS: Millis = 5_000;

impl World<'_> {
    pub fn run_background(&mut self, sender: usize) {
        let now = self.instant();
        self.senders[sender].scheduler.tick(now);
        let is_time_to_check =
            self.now >= self.senders[sender].checked_at + LIMITS.cooldown.as_millis() as Millis;
        for provider in 0..self.providers.len() {
            if is_time_to_check && self.senders[sender].scheduler.routes[provider].health.needs_check() {
                self.senders[sender].checked_at = self.now;
                let finding = Finding::Checked(self.check(provider));
                self.senders[sender].scheduler.routes[provider].health.note(finding, None, now..now, LIMITS);
            }
            self.share_health(sender, provider);
        }
        self.carry_out(sender);
        if self.mails.iter().any(|mail| mail.row.progress.is_in_line) {
            self.serve_line(sender);
        }
    }

    fn share_health(&mut self, sender: usize, provider: usize) {
        let now = self.instant();
        let health = &mut self.senders[sender].scheduler.routes[provider].health;
        let Some(account) = health.take_news().then(|| health.account().cloned()).flatten() else {
            return;
        };
        for other in (0..self.senders.len()).filter(|other| *other != sender) {
            self.senders[other].scheduler.routes[provider].health.hear_of(&account, LIMITS, now);
            self.count("heard of");
        }
    }

    pub fn book_turns(&mut self, sender: usize) {
        let now = self.instant();
        for provider in 0..self.providers.len() {
            let Some(spacing) = self.providers[provider].spacing else { continue };
            let scheduler = &mut self.senders[sender].scheduler;
            let first = self.providers[provider].next_turn.max(self.now);
            let wait = Duration::from_millis((first - self.now).unsigned_abs());
            let wanted = scheduler.turns_wanted(provider, now).filter(|(_, horizon)| wait <= *horizon);
            let count = wanted.map_or(0, |(count, _)| count);
            scheduler.note_turns(provider, now + wait, count);
            if count > 0 {
                self.providers[provider].next_turn = first + (spacing * count).as_millis() as Millis;
                self.count("turn");
            }
        }
    }

    fn serve_line(&mut self, sender: usize) {
        let clock = self.clock();
        for (app, queue) in (0..APPS).flat_map(|app| QUEUES_BY_URGENCY.map(|queue| (app, queue))) {
            let wanted = self.senders[sender].scheduler.wanted_from_line(app, queue, self.instant());
            let Some((limit, except)) = wanted else { continue };
            let fits = |mail: &Mail| {
                mail.outbox.as_ref().and_then(|outbox| outbox.callable_at).is_some_and(|at| at <= clock)
                    && (mail.app, mail.queue, mail.row.progress.state) == (app, queue, MessageState::Queued)
                    && !except.iter().any(|domain| domain == mail.domain)
            };
            let newest_first = (0..self.mails.len()).rev().filter(|&mail| fits(&self.mails[mail]));
            for mail in Vec::from_iter(newest_first.take(limit)) {
                self.mails[mail].outbox.iter_mut().for_each(|row| row.callable_at = Some(clock + CALL_LASTS));
                self.count("called");
                self.start_task(mail, sender, true);
            }
        }
    }
}
