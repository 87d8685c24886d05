//! The transaction of a batch of requests that each change one existing signup.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use onceword_store::signups::{self, SignupSnapshot};
use onceword_store::{Connection, StoreError, idempotency};
use uuid::Uuid;

use crate::app::App;
use crate::batches::{Batched, Decision, WrittenRow};
use crate::failure::Result;
use crate::replay::{Earlier, IdempotencyKey};

pub trait Step: Send + Sync + 'static {
    type Answer: Send + 'static;

    /// The signup is locked. Nothing is rolled back after an error, so it must write only once it can no longer fail.
    fn take(
        &self,
        app: &App,
        conn: &mut Connection,
        signup: Option<SignupSnapshot>,
        earlier: Option<Earlier>,
    ) -> Result<Self::Answer>;
}

pub struct OnSignup<S> {
    pub app: Arc<App>,
    pub signup_id: Uuid,
    pub key: Option<IdempotencyKey>,
    pub step: S,
}

impl<S: Step> Batched for OnSignup<S> {
    type Answer = S::Answer;

    fn app(&self) -> &Arc<App> {
        &self.app
    }

    fn rows(&self) -> impl Iterator<Item = WrittenRow<'_>> {
        self.key
            .iter()
            .map(|key| WrittenRow::IdempotencyKey(&key.0))
            .chain([WrittenRow::Signup(self.signup_id)])
    }

    fn decide_all(
        conn: &mut Connection,
        batch: &[Arc<Self>],
    ) -> Result<Vec<Decision<S::Answer>>, StoreError> {
        let mut decisions = Vec::from_iter(batch.iter().map(|_| Decision::NextBatch));
        let (mut ids, mut digests) = (HashSet::new(), HashSet::new());
        let mut independent = Vec::from_iter(batch.iter().enumerate().filter(|(_, it)| {
            ids.insert(it.signup_id) && it.key.as_ref().is_none_or(|key| digests.insert(&key.0.key_digest))
        }));
        let keys = Vec::from_iter(independent.iter().filter_map(|(_, it)| Some(&it.key.as_ref()?.0)));
        let new_digests =
            if keys.is_empty() { Vec::new() } else { idempotency::claim(conn, &keys)?.new_digests };
        let locked = signups::lock_all(conn, independent.iter().map(|(_, it)| it.signup_id).collect())?;
        let mut locked = HashMap::<_, _>::from_iter(locked.into_iter().map(|it| (it.signup.id, it)));

        // A step may lock its signup's mail, and mails are locked in key order.
        independent.sort_by_key(|(_, it)| locked.get(&it.signup_id).and_then(|it| it.signup.code.message_id));
        let mut refused_keys = Vec::new();
        for (at, request) in independent {
            let Self { app, signup_id, key, step } = &**request;
            let signup = locked.remove(signup_id).filter(|it| it.signup.app == app.name);
            let (new_key, known_key) = match key {
                Some(key) if new_digests.contains(&key.0.key_digest) => (Some(key), None),
                known => (None, known.as_ref()),
            };
            let earlier = known_key.map(|key| key.earlier(conn)).transpose();
            let answer = earlier.and_then(|earlier| step.take(app, conn, signup, earlier));
            refused_keys.extend(new_key.filter(|_| answer.is_err()).map(|key| &key.0.key_digest[..]));
            decisions[at] = Decision::of(answer)?;
        }
        idempotency::release(conn, &refused_keys)?;
        Ok(decisions)
    }
}
