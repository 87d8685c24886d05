//! What all providers that are called over HTTP share.

use std::time::Duration;

use futures_util::future::BoxFuture;
use onceword_contracts::{
    AttemptId, Mailbox, ProviderCode, Reason, Reconciliation, RenderedMail, Secret, SubmitOutcome,
};
use onceword_settings::ProviderKind;
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde::Serialize;
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use crate::answer::Answer;
use crate::provider::{Adapter, Probed, Reply, Submitted};
use crate::search::{Lookup, SearchResult};
use crate::setup::Setup;
use crate::transport::exchange;

/// One provider's requests and answers.
pub(crate) trait WebApi: Send + Sync {
    /// The same input gives the same body, which a provider that deduplicates compares.
    fn request(&self, mail: &RenderedMail, attempt: AttemptId) -> RequestBuilder;

    /// A request that can mail nobody. By default it is a submit whose body is `{}`.
    fn probe_request(&self, from: &Mailbox) -> reqwest::Result<RequestBuilder> {
        let blank = || Secret::new("");
        let mail = RenderedMail {
            from: from.clone(),
            to: from.clone(),
            reply_to: None,
            subject: blank(),
            text: blank(),
            html: blank(),
        };
        let attempt = AttemptId { message_id: Default::default(), number: 0 };
        let (client, submit) = self.request(&mail, attempt).build_split();
        Ok(client.post(submit?.url().clone()).json(&json!({})))
    }

    /// By default, a provider that accepts the key goes on to refuse the empty body.
    fn passes_probe(&self, outcome: &SubmitOutcome) -> bool {
        matches!(outcome, SubmitOutcome::Rejected(_))
    }

    /// Adds credentials that are not the same for every request. `None` if they cannot be had.
    fn sign(&self, request: RequestBuilder) -> BoxFuture<'_, Option<RequestBuilder>> {
        Box::pin(async { Some(request) })
    }

    /// Why `sign` gave nothing or took too long. It holds no secret.
    fn credentials_failure(&self) -> Option<String> {
        None
    }

    fn classify(&self, answer: &Answer) -> SubmitOutcome;

    /// The provider's own name or number for the error in this answer, or nothing.
    fn error_name(&self, _: &Answer) -> String {
        String::new()
    }

    fn reconciliation(&self) -> Reconciliation;

    fn default_settle_time(&self) -> Duration;

    /// Needed for [`Reconciliation::LookUp`]. It must compare the attempt id of each hit itself.
    fn search<'a>(&'a self, _: &'a Lookup) -> BoxFuture<'a, SearchResult> {
        Box::pin(async { Err(Reason::LookupFailed.into()) })
    }
}

/// Like [`RequestBuilder::json`], for a body that holds `mail`. Its buffer begins large enough.
pub(crate) fn with_mail(
    request: RequestBuilder,
    mail: &RenderedMail,
    body: &impl Serialize,
) -> RequestBuilder {
    let mut json = Vec::with_capacity((mail.html.expose().len() + mail.text.expose().len()) * 9 / 8 + 512);
    serde_json::to_writer(&mut json, body).expect("a body has only text for keys");
    request.header(CONTENT_TYPE, HeaderValue::from_static("application/json")).body(json)
}

pub(crate) struct OverHttp {
    api: Box<dyn WebApi>,
    timeout: Duration,
    /// Such as `providers.main`.
    table: String,
    /// The setting that the provider knows us by.
    credential: &'static str,
}

impl OverHttp {
    pub fn new(api: Box<dyn WebApi>, setup: &Setup) -> Self {
        let credential = match setup.settings.kind {
            ProviderKind::Http => "signing_secret",
            ProviderKind::Ses => "access_key_id, or what AWS's default chain finds",
            _ => "api_key",
        };
        Self { api, timeout: setup.settings.timeout, table: setup.table(), credential }
    }

    fn advice_after_probe(&self, reason: Reason) -> Option<String> {
        let Self { table, credential, .. } = self;
        match reason {
            Reason::ConnectionFailed => {
                Some(format!("check {table}.url, any ca_cert or proxy, and the network"))
            }
            Reason::ProviderMisconfigured => Some(format!("check {table}.url")),
            Reason::CredentialsRefused => Some(format!("check {table}.{credential}")),
            _ => None,
        }
    }

    async fn call(&self, request: RequestBuilder) -> Submitted {
        let deadline = Instant::now() + self.timeout;
        // A third for credentials and half for connecting leave time to tell either from a hang.
        let signing = timeout(self.timeout / 3, self.api.sign(request));
        let Ok(Some(request)) = signing.await else {
            let outcome = SubmitOutcome::AccountRefused(Reason::CredentialsRefused);
            return Submitted { advice: self.api.credentials_failure(), ..outcome.into() };
        };
        match timeout_at(deadline, exchange(request)).await.unwrap_or(Err(Reason::Timeout)) {
            Ok(answer) => {
                let code = ProviderCode::new(answer.status, &self.api.error_name(&answer));
                let reply = Reply { code, body: Secret::new(String::from_utf8_lossy(&answer.body)) };
                Submitted { reply: Some(reply), ..self.api.classify(&answer).into() }
            }
            Err(reason @ Reason::ConnectionFailed) => {
                SubmitOutcome::NotTaken { reason, retry_after: None }.into()
            }
            Err(reason) => SubmitOutcome::Unknown(reason).into(),
        }
    }
}

impl Adapter for OverHttp {
    fn submit<'a>(
        &'a self,
        mail: &RenderedMail,
        attempt: AttemptId,
        may_hand_over: BoxFuture<'a, bool>,
    ) -> BoxFuture<'a, Submitted> {
        let request = self.api.request(mail, attempt);
        Box::pin(async {
            match may_hand_over.await {
                true => self.call(request).await,
                false => SubmitOutcome::NotTaken { reason: Reason::NotStarted, retry_after: None }.into(),
            }
        })
    }

    fn probe<'a>(&'a self, from: &'a Mailbox) -> BoxFuture<'a, Probed> {
        Box::pin(async {
            let Submitted { outcome, reply, advice, .. } = match self.api.probe_request(from) {
                Ok(request) => self.call(request).await,
                Err(_) => SubmitOutcome::AccountRefused(Reason::ProviderMisconfigured).into(),
            };
            let result = match self.api.passes_probe(&outcome) {
                true => Ok(()),
                false => Err(outcome.reason().unwrap_or(Reason::UnreadableAnswer)),
            };
            Probed { result, reply, advice: advice.or_else(|| self.advice_after_probe(result.err()?)) }
        })
    }

    fn reconciliation(&self) -> Reconciliation {
        self.api.reconciliation()
    }

    fn default_settle_time(&self) -> Duration {
        self.api.default_settle_time()
    }

    fn search<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, SearchResult> {
        self.api.search(lookup)
    }
}
