//! The transaction of a batch of orders. Its steps follow the order of locks: keys, users, counters, messages.

use std::collections::HashSet;
use std::sync::Arc;

use onceword_contracts::{ErrorCode, Problem, Reason};
use onceword_keys::SealedIn;
use onceword_store::messages::{self, NewMessage};
use onceword_store::reset_links::{self, ResetLink};
use onceword_store::tags::TaggedAddress;
use onceword_store::{Connection, StoreError, idempotency, suppressions, tags};
use uuid::Uuid;

use super::draft::Draft;
use super::limits::{self, Obstacles, Ruling};
use super::order::{Order, Placed, Source};
use crate::app::App;
use crate::audit;
use crate::batches::{Batched, Decision, WrittenRow};
use crate::failure::Result;
use crate::quotas::{self, QuotaOutcome};
use crate::writes::MailWrites;

impl Batched for Order {
    type Answer = Placed;

    fn app(&self) -> &Arc<App> {
        &self.app
    }

    fn rows(&self) -> impl Iterator<Item = WrittenRow<'_>> {
        let counters = self.address_quota.ids().chain(self.network_quota.ids()).map(WrittenRow::Counter);
        counters
            .chain(self.user_hash().map(WrittenRow::User))
            .chain([WrittenRow::IdempotencyKey(&self.key.0)])
    }

    fn decide_all<'a>(
        conn: &mut Connection,
        orders: &'a [Arc<Self>],
        mail: &mut MailWrites<'a>,
    ) -> Result<Vec<Decision<Placed>>, StoreError> {
        let mut decisions = Vec::from_iter(orders.iter().map(|_| Decision::NextBatch));
        let independent = independent(orders);
        let claimed =
            idempotency::claim(conn, &Vec::from_iter(independent.iter().map(|(_, order)| &order.key.0)))?;
        let new_keys = HashSet::<_>::from_iter(claimed.new_digests);
        let is_new = |order: &Order| new_keys.contains(&order.key.0.key_digest);

        let new_commands =
            independent.iter().filter(|(_, order)| is_new(order)).filter_map(|(_, it)| it.command_id());
        let taken_commands = messages::taken_command_ids(conn, new_commands.collect())?;

        let mut drafts = Vec::new();
        for &(at, order) in &independent {
            if !is_new(order) {
                decisions[at] = Decision::of(order.key.earlier(conn).map(Placed::Repeat))?;
                continue;
            }
            let is_taken = order.command_id().is_some_and(|id| taken_commands.contains(&id));
            match Draft::of(conn, order, is_taken, claimed.now) {
                Ok(draft) => drafts.push((at, order, draft)),
                Err(refusal) => decisions[at] = Decision::of(Err(refusal))?,
            }
        }

        let users = Vec::from_iter(drafts.iter().filter_map(|(_, order, _)| order.user_hash()));
        let links = reset_links::lock_users(conn, &users)?;
        let quotas =
            Vec::from_iter(drafts.iter().flat_map(|(.., it)| [&it.address_quota, &it.network_quota]));
        let counts = quotas::take_each(conn, &quotas, claimed.now)?;
        let recipients = Vec::from_iter(drafts.iter().map(|(.., draft)| &draft.message.recipient_hash[..]));
        let suppressions = suppressions::of_recipients(conn, &recipients)?;

        let mut writes = Writes::default();
        let mut refunds = Vec::new();
        for ((at, order, draft), counts) in drafts.into_iter().zip(counts.chunks(2)) {
            let users_link = links.iter().find(|link| Some(&link.user_hash[..]) == order.user_hash());
            let obstacles = Obstacles {
                address_quota: counts[0].refusal(),
                network_quota: counts[1].refusal(),
                suppression: suppressions.get(&draft.message.recipient_hash),
                users_link,
            };
            let ruling = limits::rule(conn, order, &draft, obstacles)?;
            if let Ruling::Refuse(_) = ruling {
                let taken = [draft.address_quota, draft.network_quota].into_iter().zip(counts);
                let counted = taken.filter(|(_, count)| matches!(count, QuotaOutcome::Counted { .. }));
                refunds.extend(counted.map(|(quota, _)| quota));
            }
            let placed = writes.add(order, draft.message, ruling, mail);
            if let Some(link) = users_link.filter(|_| placed.is_ok()) {
                let is_replaced = matches!(order.source, Source::IssuedLink { .. });
                mail.withdraw(
                    &order.app,
                    link.message_id,
                    if is_replaced { Reason::Replaced } else { Reason::Revoked },
                );
                writes.ended_links.push(&link.user_hash);
            }
            decisions[at] = Decision::of(placed)?;
        }
        quotas::refund_each(conn, &refunds)?;
        let refused = independent
            .iter()
            .filter(|(at, order)| is_new(order) && matches!(decisions[*at], Decision::Failed(_)));
        idempotency::release(conn, &Vec::from_iter(refused.map(|(_, order)| &order.key.0.key_digest[..])))?;
        writes.write(conn)?;
        Ok(decisions)
    }
}

/// With their places in the batch, the orders that share no key, user or command id with an earlier one.
fn independent(orders: &[Arc<Order>]) -> Vec<(usize, &Order)> {
    let mut hashes = HashSet::new();
    let mut command_ids = HashSet::new();
    let mut found = Vec::with_capacity(orders.len());
    for (at, order) in orders.iter().enumerate() {
        if hashes.insert(&order.key.0.key_digest[..])
            && order.user_hash().is_none_or(|hash| hashes.insert(hash))
            && order.command_id().is_none_or(|id| command_ids.insert(id))
        {
            found.push((at, &**order));
        }
    }
    found
}

/// What the batch has decided to write, beside its mail.
#[derive(Default)]
struct Writes<'a> {
    tagged: Vec<TaggedAddress>,
    skipped: Vec<(&'a Order, &'a str, Box<Problem>)>,
    /// By their users' hashes.
    ended_links: Vec<&'a [u8]>,
    new_links: Vec<ResetLink>,
}

impl<'a> Writes<'a> {
    fn add<'order: 'a>(
        &mut self,
        order: &'order Order,
        mut message: NewMessage,
        ruling: Ruling,
        mail: &mut MailWrites<'order>,
    ) -> Result<Placed> {
        let Order { app, source, .. } = order;
        let tagged = app.tagged(&order.mail.to.address);
        let mut withheld = app.withheld_as_test(&order.mail.to.address);
        match (ruling, source) {
            (Ruling::Refuse(limited), Source::Completion { route, .. }) => {
                // The code under which these routes have always recorded it.
                let limited = Problem { code: ErrorCode::ResetLimited, ..*limited };
                self.skipped.push((order, route, Box::new(limited)));
                self.tagged.extend(tagged);
                return Ok(Placed::Skipped);
            }
            (Ruling::Refuse(limited), _) => return Err(limited.into()),
            (Ruling::SendAt(turn), _) => {
                message.turn = Some(turn);
                message.expires_at += turn - message.created_at;
            }
            (Ruling::Withhold(reason), _) => withheld = withheld.or(Some(reason)),
            (Ruling::Send, _) => {}
        }
        let placed = Placed::Queued { message_id: message.id, expires_at: message.expires_at };
        self.tagged.extend(tagged);
        self.new_links.extend(issued_link(order, &message));
        mail.add(app, message, withheld);
        Ok(placed)
    }

    fn write(self, conn: &mut Connection) -> Result<(), StoreError> {
        tags::note(conn, self.tagged)?;
        for (order, route, limited) in &self.skipped {
            let asker = (&order.mail.to.address, order.mail.client_ip);
            audit::record_withheld(&order.app, conn, route, asker, limited)?;
            order.key.remember(conn, &None::<Uuid>)?;
        }
        reset_links::delete(conn, &self.ended_links)?;
        reset_links::insert(conn, &self.new_links)
    }
}

fn issued_link(order: &Order, message: &NewMessage) -> Option<ResetLink> {
    let Source::IssuedLink { user_id, user_hash, token } = &order.source else { return None };
    let app = &order.app;
    Some(ResetLink {
        token_digest: app.code_ring.reset_token_digests(token).swap_remove(0),
        sealed_user_id: app.payload_ring.seal(SealedIn::ResetLink { user_hash }, user_id),
        user_hash: user_hash.clone(),
        recipient_hash: message.recipient_hash.clone(),
        message_id: message.id,
        expires_at: message.expires_at,
        redeemed: false,
        is_test: app.settings.is_test_recipient(&order.mail.to.address),
    })
}
