//! Asks Turnstile, hCaptcha or reCAPTCHA whether a token is good. The three take the same form and give the same
//! answer, apart from the few fields named here. No doubt lets a start through.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, Weak};

use onceword_contracts::strict_json::printable_name;
use onceword_contracts::{ErrorCode, Problem, Secret};
use onceword_providers::http_client::{self, CallError};
use onceword_settings::{AppSettings, ChallengeKind, ChallengeSettings, SecretSetting, Settings};
use reqwest::Client;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use tokio::sync::Semaphore;
use uuid::Uuid;

use crate::failure::UNAVAILABLE_RETRY_SECONDS;

const MAX_ANSWER_BYTES: usize = 64 << 10;
const MAX_TURNSTILE_TOKEN_CHARS: usize = 2048;
/// The vendors' codes for a fault of theirs or of the operator, which a fresh token cannot mend. Others blame the token.
const NOT_THE_TOKENS_FAULT: [(&[&str], &str); 3] = [
    (
        &[
            "missing-input-secret",
            "invalid-input-secret",
            "invalid-parsed-secret",
            "invalid-widget-id",
            "invalid-keys",
        ],
        "check that signup.challenge.secret is the secret of the page's site key",
    ),
    (
        &["sitekey-secret-mismatch", "invalid-sitekey", "missing-sitekey", "not-using-dummy-passcode"],
        "check that signup.challenge.site_key is the page's, and belongs to signup.challenge.secret",
    ),
    (&["internal-error"], "the fault is the vendor's"),
];
/// hCaptcha gives this in place of the host name while a site has much traffic.
const HOSTNAME_WITHHELD: &str = "not-provided";
/// So that one script with made-up tokens cannot keep everyone else's checks out.
const CHECKS_PER_NETWORK: usize = 8;

/// What the challenges of all applications share.
pub struct Verifiers {
    client: Client,
    /// Half of the api's places, so that a vendor which hangs leaves the rest to other requests.
    checks: Semaphore,
    places: usize,
}

pub struct Challenge {
    verifiers: Arc<Verifiers>,
    url: String,
    secret: Secret,
    settings: ChallengeSettings,
    /// Half of the shared ones.
    checks: Semaphore,
    /// Each running check holds a clone of its network's entry.
    by_network: Mutex<HashMap<Vec<u8>, Weak<()>>>,
}

/// Who brings a token.
pub struct Visitor {
    pub ip: Option<IpAddr>,
    /// The hash by which the quotas know the address.
    pub network: Option<Vec<u8>>,
}

#[derive(Deserialize)]
struct Verification {
    success: bool,
    #[serde(rename = "error-codes")]
    error_codes: Option<Vec<String>>,
    hostname: Option<String>,
    action: Option<String>,
    score: Option<f64>,
}

impl Verifiers {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let mut urls = settings.apps.iter().filter_map(|app| app.signup.challenge.verifier_url());
        let needs_tls = urls.any(|url| url.starts_with("https:"));
        let client = http_client::build(
            needs_tls,
            settings.outbound.proxy_url()?,
            &None,
            "signup.challenge.url",
            |builder| builder,
        )?;
        let places = settings.api.max_in_flight.div_ceil(2);
        Ok(Self { client, checks: Semaphore::new(places), places })
    }
}

pub fn failed(cause: &str) -> Box<Problem> {
    let detail = format!("{cause} Get a fresh token from the page's challenge, and start again.");
    Problem::new(ErrorCode::ChallengeFailed, detail).field("challenge_token")
}

fn unavailable(cause: &str) -> Box<Problem> {
    tracing::error!(cause, "a challenge cannot be checked");
    let detail =
        "The challenge cannot be checked now. Repeat the request with the same key and a fresh token.";
    Problem::new(ErrorCode::ChallengeUnavailable, detail).retry_after(UNAVAILABLE_RETRY_SECONDS)
}

/// `None` for a code that blames the token.
fn cause_of_outage(code: &str) -> Option<String> {
    // reCAPTCHA says this in several sentences, and may then call every token a success.
    if code.to_ascii_lowercase().contains("quota") {
        return Some("the account at the verifier is over its quota; raise that with the vendor".into());
    }
    let (_, advice) = NOT_THE_TOKENS_FAULT.iter().find(|(codes, _)| codes.contains(&code))?;
    Some(format!("the verifier says {code}; {advice}"))
}

impl Challenge {
    /// `None` for an application without one.
    pub fn new(app: &AppSettings, verifiers: &Arc<Verifiers>) -> anyhow::Result<Option<Self>> {
        let settings = app.signup.challenge.clone();
        let Some(url) = settings.verifier_url().map(String::from) else { return Ok(None) };
        let secret = SecretSetting::require(&settings.secret, &app.path("signup.challenge.secret"))?;
        let checks = Semaphore::new(verifiers.places.div_ceil(2));
        Ok(Some(Self {
            verifiers: verifiers.clone(),
            url,
            secret,
            settings,
            checks,
            by_network: Mutex::default(),
        }))
    }

    /// The check counts against the network until this is dropped.
    fn count_for(&self, network: Vec<u8>) -> Result<Arc<()>, Box<Problem>> {
        let mut running = self.by_network.lock().unwrap();
        running.retain(|_, checks| checks.strong_count() > 0);
        let checks = running.entry(network).or_default();
        if checks.strong_count() >= CHECKS_PER_NETWORK {
            let detail = "Too many tokens from this network are being checked.";
            return Err(Problem::new(ErrorCode::SignupLimited, detail).retry_after(UNAVAILABLE_RETRY_SECONDS));
        }
        let check = checks.upgrade().unwrap_or_default();
        *checks = Arc::downgrade(&check);
        Ok(check)
    }

    /// `check_id` is the same whenever one request is repeated with one token. Turnstile then answers as before,
    /// although a token is good only once.
    pub async fn verify(&self, token: &str, visitor: Visitor, check_id: Uuid) -> Result<(), Box<Problem>> {
        let is_turnstile = self.settings.kind == Some(ChallengeKind::Turnstile);
        if is_turnstile && token.len() > MAX_TURNSTILE_TOKEN_CHARS {
            return Err(failed("The token is longer than any that Turnstile makes."));
        }
        let _counted = visitor.network.map(|network| self.count_for(network)).transpose()?;
        let places =
            self.checks.try_acquire().and_then(|own| Ok((own, self.verifiers.checks.try_acquire()?)));
        let _places = places.map_err(|_| unavailable("too many checks are waiting for the verifier"))?;
        let fields = [
            ("secret", Some(self.secret.expose().to_owned())),
            ("response", Some(token.to_owned())),
            ("remoteip", visitor.ip.map(|ip| ip.to_string())),
            ("idempotency_key", is_turnstile.then(|| check_id.to_string())),
            // One hCaptcha secret serves all of an account's sites.
            (
                "sitekey",
                self.settings
                    .site_key
                    .clone()
                    .filter(|_| self.settings.kind == Some(ChallengeKind::Hcaptcha)),
            ),
        ];
        let given = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        self.judge(self.ask(form).await.map_err(|cause| unavailable(&cause))?)
    }

    async fn ask(&self, form: String) -> Result<Verification, String> {
        let describe = |error: CallError| match error {
            CallError::Http(error) if error.is_timeout() => {
                "the verifier did not answer within signup.challenge.timeout".to_owned()
            }
            CallError::Http(error) => {
                format!("the verifier cannot be reached: {}", http_client::cause(&error))
            }
            CallError::TooLarge => "the verifier's answer is too large".to_owned(),
        };
        let request =
            self.verifiers.client.post(&self.url).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let sent = request.timeout(self.settings.timeout).body(form).send().await;
        let mut response = sent.map_err(|error| describe(error.into()))?;
        let body = http_client::read_body(&mut response, MAX_ANSWER_BYTES).await.map_err(describe)?;
        // Turnstile gives some refusals with status 400.
        let status = response.status();
        let is_verdict = |answer: &Verification| status.is_success() || status == 400 && !answer.success;
        serde_json::from_slice(&body)
            .ok()
            .filter(is_verdict)
            .ok_or(format!("the verifier gave {status} and no verdict"))
    }

    fn judge(&self, answer: Verification) -> Result<(), Box<Problem>> {
        let ChallengeSettings { kind, hostnames, action, min_score, .. } = &self.settings;
        let codes = answer.error_codes.unwrap_or_default();
        if let Some(cause) = codes.iter().find_map(|code| cause_of_outage(code)) {
            return Err(unavailable(&cause));
        }
        if let Some(code) = codes.first() {
            tracing::info!(verifier_code = printable_name(code), "the verifier refused a token");
        }
        let hostname = answer.hostname.unwrap_or_default();
        let is_withheld = *kind == Some(ChallengeKind::Hcaptcha) && hostname == HOSTNAME_WITHHELD;
        let fault = if !answer.success {
            "The token is wrong, used or expired."
        } else if !hostnames.is_empty()
            && !is_withheld
            && !hostnames.iter().any(|own| own.as_str().eq_ignore_ascii_case(&hostname))
        {
            "The token was made on a page that signup.challenge.hostnames does not list."
        } else if action.is_some() && answer.action != *action {
            "The token was made for another action than signup.challenge.action."
        // reCAPTCHA v3 calls a robot's token a success too. In hCaptcha's own score, low is good.
        } else if *kind == Some(ChallengeKind::Recaptcha)
            && answer.score.is_some_and(|score| score < *min_score)
        {
            "The token's score is below signup.challenge.min_score."
        } else {
            return Ok(());
        };
        Err(failed(fault))
    }
}
