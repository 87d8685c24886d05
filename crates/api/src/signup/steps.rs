//! The transaction of a batch of requests that each change one existing signup.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use onceword_store::events::{self, Verified};
use onceword_store::quotas::CounterId;
use onceword_store::signups::{self, Signup, SignupSnapshot};
use onceword_store::{Connection, StoreError, idempotency};
use uuid::Uuid;

use crate::app::App;
use crate::batches::{Batched, Decision, WrittenRow};
use crate::failure::Result;
use crate::replay::{Earlier, IdempotencyKey};
use crate::writes::MailWrites;

/// What a request does to its signup. Nothing is rolled back after an error, so it must write only once it can no
/// longer fail.
pub trait Step: Send + Sync + 'static {
    type Answer: Send + 'static;

    fn take<'a>(
        &self,
        conn: &mut Connection,
        locked: Locked<'a>,
        writes: &mut Writes<'a, '_>,
    ) -> Result<Self::Answer>;
}

/// Like [`Step`], for requests that must act together.
pub trait Steps: Sized + Send + Sync + 'static {
    type Answer: Send + 'static;

    /// One decision for each request, in order.
    fn take_all<'a>(
        conn: &mut Connection,
        requests: Vec<(&'a Self, Locked<'a>)>,
        writes: &mut Writes<'a, '_>,
    ) -> Result<Vec<Decision<Self::Answer>>, StoreError>;

    /// Those that it is known to write.
    fn counters(&self) -> impl Iterator<Item = &CounterId> {
        std::iter::empty()
    }
}

impl<S: Step> Steps for S {
    type Answer = S::Answer;

    fn take_all<'a>(
        conn: &mut Connection,
        requests: Vec<(&'a Self, Locked<'a>)>,
        writes: &mut Writes<'a, '_>,
    ) -> Result<Vec<Decision<S::Answer>>, StoreError> {
        requests.into_iter().map(|(step, locked)| Decision::of(step.take(conn, locked, writes))).collect()
    }
}

/// What a request finds once its signup is locked.
pub struct Locked<'a> {
    pub app: &'a App,
    pub key: Option<&'a IdempotencyKey>,
    pub signup: Option<SignupSnapshot>,
    pub earlier: Option<Earlier>,
}

/// What the steps have decided to write.
pub struct Writes<'a, 'mail> {
    pub signups: Vec<Signup>,
    pub verified: Vec<Verified>,
    pub mail: &'mail mut MailWrites<'a>,
}

pub struct OnSignup<S> {
    pub app: Arc<App>,
    pub signup_id: Uuid,
    pub key: Option<IdempotencyKey>,
    pub step: S,
}

impl<S: Steps> Batched for OnSignup<S> {
    type Answer = S::Answer;

    fn app(&self) -> &Arc<App> {
        &self.app
    }

    fn rows(&self) -> impl Iterator<Item = WrittenRow<'_>> {
        let key = self.key.iter().map(|key| WrittenRow::IdempotencyKey(&key.0));
        key.chain([WrittenRow::Signup(self.signup_id)]).chain(self.step.counters().map(WrittenRow::Counter))
    }

    fn decide_all<'a>(
        conn: &mut Connection,
        batch: &'a [Arc<Self>],
        mail: &mut MailWrites<'a>,
    ) -> Result<Vec<Decision<S::Answer>>, StoreError> {
        let mut decisions = Vec::from_iter(batch.iter().map(|_| Decision::NextBatch));
        let (mut ids, mut digests) = (HashSet::new(), HashSet::new());
        let independent = Vec::from_iter(batch.iter().enumerate().filter(|(_, it)| {
            ids.insert(it.signup_id) && it.key.as_ref().is_none_or(|key| digests.insert(&key.0.key_digest))
        }));
        let keys = Vec::from_iter(independent.iter().filter_map(|(_, it)| Some(&it.key.as_ref()?.0)));
        let new_digests =
            if keys.is_empty() { Vec::new() } else { idempotency::claim(conn, &keys)?.new_digests };
        let locked = signups::lock_all(conn, independent.iter().map(|(_, it)| it.signup_id).collect())?;
        let mut locked = HashMap::<_, _>::from_iter(locked.into_iter().map(|it| (it.signup.id, it)));

        let mut places = Vec::new();
        let mut requests = Vec::new();
        for (at, request) in independent {
            let Self { app, signup_id, key, step } = &**request;
            let signup = locked.remove(signup_id).filter(|it| it.signup.app == app.name);
            let (new_key, known_key) = match key {
                Some(key) if new_digests.contains(&key.0.key_digest) => (Some(key), None),
                known => (None, known.as_ref()),
            };
            match known_key.map(|key| key.earlier(conn)).transpose() {
                Ok(earlier) => {
                    places.push((at, new_key));
                    requests.push((step, Locked { app, key: key.as_ref(), signup, earlier }));
                }
                Err(refusal) => decisions[at] = Decision::of(Err(refusal))?,
            }
        }
        let mut writes = Writes { signups: Vec::new(), verified: Vec::new(), mail };
        let mut unused_keys = Vec::new();
        for ((at, new_key), decision) in places.into_iter().zip(S::take_all(conn, requests, &mut writes)?) {
            let is_unused = !matches!(decision, Decision::Answered(_));
            unused_keys.extend(new_key.filter(|_| is_unused).map(|key| &key.0.key_digest[..]));
            decisions[at] = decision;
        }
        idempotency::release(conn, &unused_keys)?;
        signups::save(conn, &writes.signups)?;
        events::announce_verified(conn, &writes.verified)?;
        Ok(decisions)
    }
}
