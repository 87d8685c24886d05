//! Submitting a mail and looking it up: what is the same for every kind of provider.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use onceword_contracts::{
    AttemptId, LookupOutcome, Mailbox, ProviderCode, Reason, Reconciliation, RenderedMail, Secret,
    SubmitOutcome,
};
use onceword_settings::ProviderSettings;
use tokio::time::timeout;

use crate::kinds;
use crate::personal::Personal;
use crate::search::{Lookup, SearchFailure, SearchResult};
use crate::setup::{Setup, SetupError};

/// What each kind of provider does in its own way, whatever protocol it speaks.
pub(crate) trait Adapter: Send + Sync {
    /// See [`Provider::submit_if`]. Only the adapter knows whether a call that it cut short may have handed the
    /// mail over.
    fn submit<'a>(
        &'a self,
        mail: &RenderedMail,
        attempt: AttemptId,
        may_hand_over: BoxFuture<'a, bool>,
    ) -> BoxFuture<'a, Submitted>;

    fn probe<'a>(&'a self, from: &'a Mailbox) -> BoxFuture<'a, Probed>;

    fn reconciliation(&self) -> Reconciliation;

    fn default_settle_time(&self) -> Duration {
        Duration::ZERO
    }

    fn most_calls_at_once(&self) -> Option<usize> {
        None
    }

    /// Needed for [`Reconciliation::LookUp`].
    fn search<'a>(&'a self, _: &'a Lookup) -> BoxFuture<'a, SearchResult> {
        Box::pin(async { Err(Reason::LookupFailed.into()) })
    }
}

/// How a submit ended.
#[derive(Debug, Clone)]
pub struct Submitted {
    pub outcome: SubmitOutcome,
    /// `false` if the provider failed once it knew the recipient, and only its words say whose fault that is.
    pub is_proven: bool,
    /// `None` when no whole answer came.
    pub reply: Option<Reply>,
    /// What an operator can do about a failure. It quotes no secret and nothing that the provider said.
    pub advice: Option<String>,
}

/// How a call that mails nobody ended. The fields beside `result` are as in [`Submitted`]. A call that passed
/// has `advice` if its answer leaves a doubt.
#[derive(Debug, Clone)]
pub struct Probed {
    pub result: Result<(), Reason>,
    pub reply: Option<Reply>,
    pub advice: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub code: ProviderCode,
    /// It may quote the mail or its recipient.
    pub body: Secret,
}

impl From<SubmitOutcome> for Submitted {
    fn from(outcome: SubmitOutcome) -> Self {
        Self { outcome, is_proven: true, reply: None, advice: None }
    }
}

/// One configured provider. Share it: its calls reuse one pool of connections.
pub struct Provider {
    adapter: Box<dyn Adapter>,
    timeout: Duration,
    settle_time: Duration,
}

impl Provider {
    /// Reads the sending secrets, and makes no call.
    pub async fn new(name: &str, settings: &ProviderSettings) -> Result<Self, SetupError> {
        let adapter = kinds::adapter(&Setup::new(name, settings)).await?;
        let settle_time = settings.settle_time.unwrap_or(adapter.default_settle_time());
        Ok(Self { adapter, timeout: settings.timeout, settle_time })
    }

    /// Hands the mail over at most once. The mail need not outlive this call.
    pub fn submit(
        &self,
        mail: &RenderedMail,
        attempt: AttemptId,
    ) -> impl Future<Output = Submitted> + use<'_> {
        self.submit_if(mail, attempt, Box::pin(async { true }))
    }

    /// Like [`Self::submit`], but awaits `may_hand_over` at the last moment at which the provider cannot have the
    /// mail. From then on the call ends within the provider's timeout. `false` ends it as [`Reason::NotStarted`].
    pub fn submit_if<'a>(
        &'a self,
        mail: &RenderedMail,
        attempt: AttemptId,
        may_hand_over: BoxFuture<'a, bool>,
    ) -> impl Future<Output = Submitted> + use<'a> {
        let personal = Personal::of(mail);
        self.adapter
            .submit(mail, attempt, may_hand_over)
            .map(move |submitted| personal.remove_from(submitted))
    }

    /// Tries the way to the provider and the credentials, with a call that can mail nobody.
    pub async fn probe(&self, from: &Mailbox) -> Probed {
        self.adapter.probe(from).await
    }

    pub fn reconciliation(&self) -> Reconciliation {
        self.adapter.reconciliation()
    }

    /// For a provider whose connections are few: more submits than this would only wait for each other. It changes
    /// as the provider's limit is learnt.
    pub fn most_calls_at_once(&self) -> Option<usize> {
        self.adapter.most_calls_at_once()
    }

    /// How long after a submit the provider may still not show that it has the mail.
    pub fn settle_time(&self) -> Duration {
        self.settle_time
    }

    /// Sends nothing, and ends within the provider's timeout. Fails where there is no search.
    pub async fn look_up(&self, lookup: &Lookup<'_>) -> LookupOutcome {
        timeout(self.timeout, self.adapter.search(lookup))
            .await
            .unwrap_or(Err(Reason::Timeout.into()))
            .unwrap_or_else(|SearchFailure { reason, retry_after }| LookupOutcome::Failed {
                reason,
                retry_after,
            })
    }
}
