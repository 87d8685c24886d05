//! AWS credentials: kept until they near their end, and renewed in the background.

use onceword_settings::SesSettings;
use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_http_client::tls::{self, rustls_provider::CryptoMode};

use crate::setup::{Setup, SetupError};

const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(5 * 60);
/// Picks up a rotated credentials file, which names no expiry.
const RENEW_AT_LEAST_EVERY: Duration = Duration::from_secs(15 * 60);
const RENEW_AT_MOST_EVERY: Duration = Duration::from_secs(5);
const RENEWAL_DEADLINE: Duration = Duration::from_secs(60);

/// After these words, AWS's errors quote a credential process's output or a token file.
const BEFORE_A_QUOTATION: [&str; 3] = [". Stderr:", ": invalid JSON", ", found:"];
const STILL_WAITING: &str = "their source has not answered; is a firewall or network policy in the way?";

pub struct CredentialCache {
    source: SharedCredentialsProvider,
    state: Mutex<State>,
    /// Held while a renewal runs.
    renewing: Arc<tokio::sync::Mutex<()>>,
}

struct State {
    credentials: Option<Credentials>,
    renew_at: SystemTime,
    /// Why the last renewal failed, if it did.
    failure: Option<String>,
}

impl CredentialCache {
    /// Uses the keys in the settings if there are any, and otherwise AWS's default chain.
    pub async fn new(setup: &Setup<'_>, ses: &SesSettings, region: &str) -> Result<Arc<Self>, SetupError> {
        let keys = [&ses.access_key_id, &ses.secret_access_key, &ses.session_token];
        if keys.iter().all(|key| key.is_none()) {
            return Ok(Self::with_source(default_chain(region).await));
        }
        let id = setup.secret("access_key_id", &ses.access_key_id)?;
        let secret = setup.secret("secret_access_key", &ses.secret_access_key)?;
        let token = ses.session_token.as_ref().map(|it| it.read(&setup.full_name("session_token")));
        let token = token.transpose()?.map(|token| token.expose().to_owned());
        Ok(Self::with_source(Credentials::new(id.expose(), secret.expose(), token, None, "settings")))
    }

    pub fn with_source(source: impl ProvideCredentials + 'static) -> Arc<Self> {
        let state = Mutex::new(State { credentials: None, renew_at: SystemTime::UNIX_EPOCH, failure: None });
        Arc::new(Self { source: SharedCredentialsProvider::new(source), state, renewing: Arc::default() })
    }

    /// While renewal fails or hangs, the old credentials serve until they expire.
    pub async fn get(self: &Arc<Self>, now: SystemTime) -> Option<Credentials> {
        self.renew_if_due(now);
        if let Some(credentials) = self.usable(now) {
            return Some(credentials);
        }
        drop(self.renewing.lock().await);
        self.usable(now)
    }

    /// Why [`Self::get`] has given nothing, without secrets. `None` while there are credentials.
    pub fn failure(&self, now: SystemTime) -> Option<String> {
        let cause = self.state().failure.clone().unwrap_or_else(|| STILL_WAITING.to_owned());
        self.usable(now).is_none().then(|| format!("no AWS credentials: {cause}"))
    }

    fn usable(&self, now: SystemTime) -> Option<Credentials> {
        self.state().credentials.clone().filter(|it| it.expiry().is_none_or(|expiry| now < expiry))
    }

    /// A task of its own does it, so that a source that is slower than a submit's timeout still gets done.
    fn renew_if_due(self: &Arc<Self>, now: SystemTime) {
        let mut state = self.state();
        if now < state.renew_at {
            return;
        }
        let Ok(turn) = self.renewing.clone().try_lock_owned() else { return };
        state.renew_at = now + RENEW_AT_MOST_EVERY;
        let cache = self.clone();
        tokio::spawn(async move {
            cache.renew(now).await;
            drop(turn);
        });
    }

    async fn renew(&self, now: SystemTime) {
        let loaded = tokio::time::timeout(RENEWAL_DEADLINE, self.source.provide_credentials()).await;
        let loaded = loaded.map_err(|_| STILL_WAITING.to_owned()).and_then(|it| it.map_err(describe));
        let mut state = self.state();
        match loaded {
            Ok(fresh) if fresh.expiry().is_some_and(|expiry| expiry <= now) => {
                state.failure = Some("their source gave expired ones".to_owned());
            }
            Ok(fresh) => {
                let latest = now + RENEW_AT_LEAST_EVERY;
                let wanted = fresh.expiry().map_or(latest, |expiry| expiry - RENEW_BEFORE_EXPIRY);
                let renew_at = wanted.clamp(state.renew_at, latest);
                *state = State { credentials: Some(fresh), renew_at, failure: None };
            }
            Err(cause) => state.failure = Some(cause),
        }
        if let Some(error) = &state.failure {
            tracing::warn!(error, "cannot load AWS credentials");
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while it holds the credentials")
    }
}

async fn default_chain(region: &str) -> DefaultCredentialsChain {
    let client = aws_smithy_http_client::Builder::new().tls_provider(tls::Provider::Rustls(CryptoMode::Ring));
    let config = ProviderConfig::without_region()
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_http_client(client.build_https());
    DefaultCredentialsChain::builder().region(Region::new(region.to_owned())).configure(config).build().await
}

/// The chain of causes on one line, cut off before anything that could hold a secret.
fn describe(error: CredentialsError) -> String {
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    let text = Vec::from_iter(causes.map(ToString::to_string)).join(": ");
    let end = BEFORE_A_QUOTATION.iter().filter_map(|words| text.find(words)).min().unwrap_or(text.len());
    Vec::from_iter(text[..end].lines().map(str::trim)).join("; ").replace(":;", ":")
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use aws_credential_types::credential_fn::provide_credentials_fn;
    use futures_util::FutureExt;
    use tokio::sync::Semaphore;

    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn keys(id: &str, expiry: u64) -> Credentials {
        Credentials::new(id, "secret", None, Some(at(expiry)), "test")
    }

    #[tokio::test]
    async fn credentials_are_cached_renewed_early_and_never_used_once_expired() {
        let calls = Arc::new(AtomicU64::new(0));
        let cache = CredentialCache::with_source(provide_credentials_fn({
            let calls = calls.clone();
            move || {
                std::future::ready(match calls.fetch_add(1, Ordering::Relaxed) {
                    0 => Ok(keys("first", 600)),
                    1 | 2 => Err(CredentialsError::not_loaded("down")),
                    _ => Ok(keys("second", 4000)),
                })
            }
        }));
        for (second, key, calls_so_far) in [
            (0, Some("first"), 1),
            (299, Some("first"), 1),
            (300, Some("first"), 2),
            (301, Some("first"), 2),
            (600, None, 3),
            (605, Some("second"), 4),
        ] {
            let credentials = cache.get(at(second)).await;
            drop(cache.renewing.lock().await);
            assert_eq!(credentials.as_ref().map(Credentials::access_key_id), key, "at {second}");
            assert_eq!(calls.load(Ordering::Relaxed), calls_so_far, "at {second}");
            assert_eq!(cache.failure(at(second)).is_some_and(|cause| cause.ends_with("down")), key.is_none());
        }
    }

    #[tokio::test]
    async fn a_slow_source_outlives_its_caller_and_holds_up_nobody_who_has_credentials() {
        let answers = Arc::new(Semaphore::new(0));
        let cache = CredentialCache::with_source(provide_credentials_fn({
            let answers = answers.clone();
            move || {
                answers.clone().acquire_owned().map(|answer| {
                    answer.unwrap().forget();
                    Ok(keys("slow", 600))
                })
            }
        }));
        assert!(cache.get(at(0)).now_or_never().is_none());
        assert!(cache.failure(at(0)).unwrap().ends_with(STILL_WAITING));
        answers.add_permits(1);
        assert!(cache.get(at(1)).await.is_some());
        // This begins a renewal that gets no answer.
        assert!(cache.get(at(300)).now_or_never().flatten().is_some());
    }
}
