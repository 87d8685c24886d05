//! The calls to the provider.
//!
//! Its document and keys are read for each sign-in. Those are rare, and so a rotated key needs no restart, and a
//! provider that is down stops nothing else.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use onceword_contracts::Secret;
use onceword_keys::random;
use onceword_providers::http_client;
use onceword_settings::{ConsoleSettings, OidcSettings, OutboundSettings, parse_link};
use reqwest::RequestBuilder;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::identity::{Identity, lacks_claims};
use super::token::{self, Claims, Expected};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const WELL_KNOWN: &str = "/.well-known/openid-configuration";

pub struct Provider {
    settings: OidcSettings,
    secret: Option<Secret>,
    redirect: Url,
    http: reqwest::Client,
}

/// What ties the provider's answer to the browser that set out. The browser keeps it meanwhile.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: Secret,
    nonce: Secret,
    verifier: Secret,
}

/// The provider's own account of itself.
struct Document(Value);

impl Document {
    fn endpoint(&self, name: &str) -> Result<Url> {
        let text = self.0[name].as_str().with_context(|| format!("the issuer's document has no {name}"))?;
        parse_link(text).with_context(|| format!("the issuer's {name} is invalid"))
    }

    /// What has no list rules nothing out.
    fn allows(&self, list: &str, name: &str) -> bool {
        self.0[list].as_array().is_none_or(|listed| listed.iter().any(|it| it == name))
    }
}

/// Checks the issuer as far as that goes without a person, and gives those of our scopes that it does not list.
pub async fn unlisted_scopes(console: &ConsoleSettings, outbound: &OutboundSettings) -> Result<Vec<String>> {
    // Only the console needs to have the secret.
    let oidc = console.oidc.clone().map(|oidc| OidcSettings { client_secret: None, ..oidc });
    let provider = Provider::new(&ConsoleSettings { oidc, ..console.clone() }, outbound)?
        .context("console.oidc is not set")?;
    let document = provider.discover().await?;
    document.endpoint("authorization_endpoint").and(document.endpoint("token_endpoint"))?;
    let has_keys = !token::public_keys(&provider.keys(&document).await?).is_empty();
    ensure!(
        has_keys || document.allows("id_token_signing_alg_values_supported", "HS256"),
        "the issuer has no key that the console can use; give it an RSA key"
    );
    let scopes = provider.settings.scopes.iter();
    Ok(scopes.filter(|scope| !document.allows("scopes_supported", scope)).cloned().collect())
}

impl Provider {
    pub fn new(console: &ConsoleSettings, outbound: &OutboundSettings) -> Result<Option<Self>> {
        let (Some(settings), Some(url)) = (console.oidc.clone(), &console.url) else { return Ok(None) };
        let secret = settings.client_secret.as_ref().map(|it| it.read("console.oidc.client_secret"));
        let needs_tls = settings.issuer.parse::<Url>()?.scheme() == "https";
        Ok(Some(Self {
            secret: secret.transpose()?,
            redirect: url.join(&format!("{}/oidc/callback", console.root()))?,
            http: http_client::build(
                needs_tls,
                outbound.proxy_url()?,
                &settings.ca_cert,
                "console.oidc.ca_cert",
                |it| it.timeout(TIMEOUT),
            )?,
            settings,
        }))
    }

    /// Where to send the browser.
    pub async fn begin(&self) -> Result<(Url, Attempt)> {
        let mut url = self.discover().await?.endpoint("authorization_endpoint")?;
        // PKCE wants at least 43 characters.
        let fresh = || Secret::new(hex::encode(Sha256::digest(random::reset_token().expose())));
        let attempt = Attempt { state: fresh(), nonce: fresh(), verifier: fresh() };
        let mut scopes = vec!["openid", "email"];
        scopes.extend(
            self.settings.scopes.iter().map(String::as_str).filter(|it| !["openid", "email"].contains(it)),
        );
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.settings.client_id),
            ("redirect_uri", self.redirect.as_str()),
            ("scope", &scopes.join(" ")),
            ("state", attempt.state.expose()),
            ("nonce", attempt.nonce.expose()),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(attempt.verifier.expose()))),
            ("code_challenge_method", "S256"),
        ]);
        Ok((url, attempt))
    }

    pub async fn identify(&self, code: &Secret, attempt: &Attempt) -> Result<Identity> {
        let document = self.discover().await?;
        let tokens = ask(self.exchange(&document, code, attempt)?).await;
        let tokens =
            tokens.context("the code was not taken; check console.oidc.client_id and .client_secret")?;
        let expected = Expected {
            issuer: document.0["issuer"].as_str().unwrap_or_default(),
            client_id: &self.settings.client_id,
            client_secret: self.secret.as_ref(),
            nonce: attempt.nonce.expose(),
        };
        let id_token = tokens["id_token"].as_str().context("the answer has no ID token")?;
        let claims = token::verify(id_token, &self.keys(&document).await?, &expected);
        let claims = claims.context("the ID token is refused")?;
        let mut info = Ok(Claims::new());
        if lacks_claims(&claims, &self.settings) && document.0["userinfo_endpoint"].is_string() {
            info =
                self.user_info(&document, tokens["access_token"].as_str().unwrap_or_default(), &claims).await;
        }
        // The token alone may be enough for a role.
        let mut identity = Identity::of(&claims, info.as_ref().unwrap_or(&Claims::new()), &self.settings);
        identity.gaps.extend(info.err().map(|error| format!("Its user info could not be read: {error:#}.")));
        Ok(identity)
    }

    async fn discover(&self) -> Result<Document> {
        let issuer = self.settings.issuer.trim().trim_end_matches(WELL_KNOWN).trim_end_matches('/');
        let document = ask(self.http.get(format!("{issuer}{WELL_KNOWN}"))).await;
        let document = document.context("cannot read the document of console.oidc.issuer")?;
        let named = document["issuer"].as_str().unwrap_or_default();
        ensure!(
            named.trim_end_matches('/') == issuer,
            "console.oidc.issuer is not the provider's name, “{named:.200}”"
        );
        Ok(Document(document))
    }

    async fn keys(&self, document: &Document) -> Result<Value> {
        ask(self.http.get(document.endpoint("jwks_uri")?)).await.context("cannot read the issuer's keys")
    }

    fn exchange(&self, document: &Document, code: &Secret, attempt: &Attempt) -> Result<RequestBuilder> {
        let mut request = self.http.post(document.endpoint("token_endpoint")?);
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code.expose()),
            ("redirect_uri", self.redirect.as_str()),
            ("code_verifier", attempt.verifier.expose()),
        ];
        let id = self.settings.client_id.as_str();
        let encoded = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
        match &self.secret {
            Some(secret)
                if document.allows("token_endpoint_auth_methods_supported", "client_secret_basic") =>
            {
                request = request.basic_auth(encoded(id), Some(encoded(secret.expose())));
            }
            Some(secret) => form.extend([("client_id", id), ("client_secret", secret.expose())]),
            None => form.push(("client_id", id)),
        }
        Ok(request
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(serde_urlencoded::to_string(form)?))
    }

    async fn user_info(&self, document: &Document, access_token: &str, token: &Claims) -> Result<Claims> {
        let info =
            ask(self.http.get(document.endpoint("userinfo_endpoint")?).bearer_auth(access_token)).await?;
        ensure!(info["sub"] == token["sub"], "it is about another person");
        Ok(info.as_object().cloned().unwrap_or_default())
    }
}

/// An error names the provider's own code, and nothing else of its answer, which may quote the request.
async fn ask(request: RequestBuilder) -> Result<Value> {
    let answer = request.header(ACCEPT, "application/json").send().await;
    let mut answer = answer.map_err(|error| anyhow!("no answer came: {}", http_client::cause(&error)))?;
    let body = http_client::read_body(&mut answer, MAX_ANSWER_BYTES).await?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let code = body["error"].as_str().unwrap_or_default();
    ensure!(
        answer.status().is_success(),
        "{}",
        format!("it answered {} {code:.60}", answer.status().as_u16()).trim_end().to_owned()
    );
    ensure!(body.is_object(), "the answer is no JSON object");
    Ok(body)
}
