//! AWS credentials and Signature Version 4, by AWS's own crates.

use std::time::{Duration, SystemTime};

use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_http_client::tls::{self, rustls_provider::CryptoMode};
use reqwest::RequestBuilder;
use tokio::sync::Mutex;

use crate::setup::{Setup, SetupError};

const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(5 * 60);
/// Picks up a rotated credentials file, which names no expiry.
const RENEW_AT_LEAST_EVERY: Duration = Duration::from_secs(15 * 60);
const RENEW_AT_MOST_EVERY: Duration = Duration::from_secs(5);

pub struct Signer {
    region: String,
    source: SharedCredentialsProvider,
    cache: Mutex<Cache>,
}

struct Cache {
    credentials: Option<Credentials>,
    renew_at: SystemTime,
}

impl Signer {
    /// Uses the keys in the settings if there are any, and otherwise AWS's default chain.
    pub async fn new(setup: &Setup<'_>, region: String) -> Result<Self, SetupError> {
        let settings = setup.settings;
        let keys = [&settings.access_key_id, &settings.secret_access_key, &settings.session_token];
        if keys.iter().all(|key| key.is_none()) {
            return Ok(Self::with_source(default_chain(&region).await, region));
        }
        let id = setup.secret("access_key_id", &settings.access_key_id)?;
        let secret = setup.secret("secret_access_key", &settings.secret_access_key)?;
        let token = settings.session_token.as_ref().map(|it| it.read(&setup.full_name("session_token")));
        let token = token.transpose()?.map(|token| token.expose().to_owned());
        Ok(Self::with_source(Credentials::new(id.expose(), secret.expose(), token, None, "settings"), region))
    }

    fn with_source(source: impl ProvideCredentials + 'static, region: String) -> Self {
        let cache = Mutex::new(Cache { credentials: None, renew_at: SystemTime::UNIX_EPOCH });
        Self { region, source: SharedCredentialsProvider::new(source), cache }
    }

    pub async fn sign(&self, request: RequestBuilder) -> Option<RequestBuilder> {
        self.sign_at(request, SystemTime::now()).await
    }

    async fn sign_at(&self, request: RequestBuilder, now: SystemTime) -> Option<RequestBuilder> {
        let identity = self.credentials(now).await?.into();
        let params = SigningParams::builder().identity(&identity).region(&self.region).name("ses").time(now);
        let params = params.settings(SigningSettings::default()).build().ok()?.into();
        let (client, request) = request.build_split();
        let request = request.ok()?;
        let headers =
            request.headers().iter().filter_map(|(name, it)| Some((name.as_str(), it.to_str().ok()?)));
        let body = SignableBody::Bytes(request.body()?.as_bytes()?);
        let signable = SignableRequest::new(request.method().as_str(), request.url().as_str(), headers, body);
        let (instructions, _) = sign(signable.ok()?, &params).ok()?.into_parts();
        let request = RequestBuilder::from_parts(client, request);
        Some(instructions.headers().fold(request, |request, (name, value)| request.header(name, value)))
    }

    /// While renewal fails, the old credentials serve until they expire.
    async fn credentials(&self, now: SystemTime) -> Option<Credentials> {
        let mut cache = self.cache.lock().await;
        if now >= cache.renew_at {
            // Set first, as the caller's timeout may drop this future at the next await.
            cache.renew_at = now + RENEW_AT_MOST_EVERY;
            if let Ok(fresh) = self.source.provide_credentials().await {
                let latest = now + RENEW_AT_LEAST_EVERY;
                let wanted = fresh.expiry().map_or(latest, |expiry| expiry - RENEW_BEFORE_EXPIRY);
                *cache = Cache { renew_at: wanted.clamp(cache.renew_at, latest), credentials: Some(fresh) };
            }
        }
        cache.credentials.clone().filter(|credentials| credentials.expiry().is_none_or(|expiry| now < expiry))
    }
}

async fn default_chain(region: &str) -> DefaultCredentialsChain {
    let client = aws_smithy_http_client::Builder::new().tls_provider(tls::Provider::Rustls(CryptoMode::Ring));
    let config = ProviderConfig::without_region()
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_http_client(client.build_https());
    DefaultCredentialsChain::builder().region(Region::new(region.to_owned())).configure(config).build().await
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering};

    use aws_credential_types::credential_fn::provide_credentials_fn;
    use aws_credential_types::provider::error::CredentialsError;

    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    #[tokio::test]
    async fn the_signature_is_the_one_that_botocore_makes() {
        crate::install_tls();
        let keys = Credentials::new("AKID", "test-secret", None, None, "test");
        let client = reqwest::Client::builder().tls_certs_only([]).build().unwrap();
        // Signed and never sent.
        let request = client.post("https://email.us-east-1.amazonaws.com/v2/email/outbound-emails");
        let request = request.header("content-type", "application/json").body("{}");
        let signed = Signer::with_source(keys, "us-east-1".into()).sign_at(request, at(1_767_225_600)).await;
        assert_eq!(
            signed.unwrap().build().unwrap().headers()["authorization"],
            "AWS4-HMAC-SHA256 Credential=AKID/20260101/us-east-1/ses/aws4_request, \
             SignedHeaders=content-type;host;x-amz-date, \
             Signature=8d879339b3937bc9c9471b7e10b461ecdc74d443e6b204d0aeaecda6ed04ca53"
        );
    }

    #[tokio::test]
    async fn credentials_are_cached_renewed_early_and_never_used_once_expired() {
        let calls = Arc::new(AtomicU64::new(0));
        let source = provide_credentials_fn({
            let calls = calls.clone();
            move || {
                std::future::ready(match calls.fetch_add(1, Ordering::Relaxed) {
                    0 => Ok(Credentials::new("first", "secret", None, Some(at(600)), "test")),
                    1 | 2 => Err(CredentialsError::not_loaded("down")),
                    _ => Ok(Credentials::new("second", "secret", None, Some(at(4000)), "test")),
                })
            }
        });
        let signer = Signer::with_source(source, "us-east-1".into());
        for (second, key, calls_so_far) in [
            (0, Some("first"), 1),
            (299, Some("first"), 1),
            (300, Some("first"), 2),
            (301, Some("first"), 2),
            (600, None, 3),
            (605, Some("second"), 4),
        ] {
            let credentials = signer.credentials(at(second)).await;
            assert_eq!(credentials.as_ref().map(Credentials::access_key_id), key, "at {second}");
            assert_eq!(calls.load(Ordering::Relaxed), calls_so_far, "at {second}");
        }
    }
}
