//! What a request works with: one application, and through it the parts that all share.
//!
//! Its keys are its own, so no hash or token that it makes can find another application's row.

use std::sync::Arc;

use onceword_contracts::{Address, AppName, Code, Mailbox, Reason};
use onceword_domain::BlockedDomains;
use onceword_keys::{CodeRing, IndexKey, PayloadRing};
use onceword_providers::HookSecrets;
use onceword_publishing::TemplateCache;
use onceword_settings::AppSettings;
use onceword_store::messages::{self, Shortcut};
use onceword_store::tags::TaggedAddress;
use onceword_store::{Connection, Database, StoreError, locks};
use uuid::Uuid;

use crate::challenge::Challenge;
use crate::contention::{Contention, LOCK_WAIT};
use crate::failure::{Failure, Result};
use crate::http::InFlight;
use crate::metrics::Metrics;
use crate::writes;

pub struct App {
    pub name: AppName,
    pub settings: AppSettings,
    pub code_ring: CodeRing,
    pub index: IndexKey,
    /// `mail.from`.
    pub sender: Mailbox,
    pub policy_version: String,
    pub challenge: Option<Challenge>,
    /// Those of `signup.blocked_domains_file`.
    pub blocked_domains: Arc<BlockedDomains>,
    pub supabase_secrets: Option<HookSecrets>,
    pub test_code: Option<Code>,
    pub metrics: Metrics,
    pub in_flight: InFlight,

    pub database: Database,
    pub contention: Arc<Contention>,
    pub payload_ring: Arc<PayloadRing>,
    pub templates: Arc<TemplateCache>,
    pub shortcut: Shortcut,
}

impl App {
    pub fn test_code_for(&self, address: &Address) -> Option<Code> {
        self.test_code.clone().filter(|_| self.settings.is_test_recipient(address))
    }

    /// A test recipient goes through every step but the last, and gets no mail.
    pub fn withheld_as_test(&self, to: &Address) -> Option<Reason> {
        self.settings.is_test_recipient(to).then_some(Reason::TestRecipient)
    }

    /// For [`onceword_store::tags::note`], wherever something about the address is stored.
    pub fn tagged(&self, address: &Address) -> Option<TaggedAddress> {
        address.has_tag().then(|| TaggedAddress {
            recipient_hash: self.index.recipient(address),
            mailbox_hash: self.index.mailbox(address),
        })
    }

    /// Notes that a mail's code or link was used, and withdraws the mail if it still waits.
    pub fn record_use(&self, conn: &mut Connection, message_id: Uuid) -> Result<(), StoreError> {
        messages::mark_used(conn, message_id)?;
        writes::withdraw(conn, &[(self, message_id, Reason::Used)])
    }

    /// Runs `work` on a pooled connection, outside any transaction.
    pub async fn query<T: Send + 'static>(
        self: &Arc<Self>,
        operation: &'static str,
        work: impl FnOnce(&Self, &mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = self.clone();
        let run = move |conn: &mut Connection| match work(&app, conn) {
            // Database errors go through the pool, which replaces its connections if they are dead.
            Err(Failure::Store(error)) => Err(error),
            answer => Ok(answer),
        };
        self.database.run(operation, run).await?
    }

    /// Any `Err` rolls back. To refuse a request and still keep its writes, return an outcome that says so.
    /// `work` runs again if it meets a locked row.
    pub async fn transaction<T: Send + 'static>(
        self: &Arc<Self>,
        operation: &'static str,
        work: impl Fn(&Self, &mut Connection) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let work = Arc::new(work);
        let deadline = self.contention.deadline();
        let attempt = || {
            let work = work.clone();
            self.query(operation, move |app, conn| {
                locks::impatient_transaction(conn, LOCK_WAIT, |conn| work(app, conn))
            })
        };
        match attempt().await {
            Err(Failure::Locked) => self.contention.retry(deadline, attempt).await,
            outcome => outcome,
        }
    }
}
