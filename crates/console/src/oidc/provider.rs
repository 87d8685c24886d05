//! Signing in by OpenID Connect: the code flow with PKCE.
//!
//! The provider's document and keys are read for each sign-in. Those are rare, and so a rotated key needs no
//! restart, and a provider that is down stops nothing else.

use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse};
use anyhow::{Context, ensure};
use onceword_contracts::Secret;
use onceword_providers::http_client::{self, CallError};
use onceword_settings::{ConsoleSettings, OidcSettings, StaffAddress};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, IdToken, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use subtle::ConstantTimeEq;

use super::cookies::CookieKind;
use super::person::Grant;
use super::sign_in::{self, Credential};
use crate::page_error::{PageError, Result};
use crate::pages::see_other;
use crate::server::Console;
use crate::visit::Fields;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type Token =
    IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;

/// The groups are among them, under a name that the operator sets.
#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

pub struct Oidc {
    settings: OidcSettings,
    secret: Option<ClientSecret>,
    redirect: RedirectUrl,
    http: reqwest::Client,
}

/// What the provider says of a person.
struct Identity {
    account: String,
    email: Option<String>,
    is_verified: Option<bool>,
    groups: Option<Value>,
}

impl Oidc {
    pub fn new(console: &ConsoleSettings) -> anyhow::Result<Option<Self>> {
        let (Some(settings), Some(url)) = (console.oidc.clone(), &console.url) else { return Ok(None) };
        let secret = settings
            .client_secret
            .as_ref()
            .map(|secret| secret.read("console.oidc.client_secret"))
            .transpose()?;
        let needs_tls = settings.issuer.parse::<url::Url>()?.scheme() == "https";
        Ok(Some(Self {
            secret: secret.map(|secret| ClientSecret::new(secret.expose().to_owned())),
            redirect: RedirectUrl::from_url(url.join("/oidc/callback")?),
            http: http_client::build(needs_tls, &settings.ca_cert, "console.oidc.ca_cert", |it| {
                it.timeout(TIMEOUT)
            })?,
            settings,
        }))
    }

    async fn call(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>, CallError> {
        let mut answer = self.http.execute(request.try_into()?).await?;
        let mut response = http::Response::new(http_client::read_body(&mut answer, MAX_ANSWER_BYTES).await?);
        *response.status_mut() = answer.status();
        *response.headers_mut() = answer.headers().clone();
        Ok(response)
    }

    async fn discover(&self) -> anyhow::Result<Client> {
        let issuer = IssuerUrl::new(self.settings.issuer.trim().to_owned())?;
        let call = |request| self.call(request);
        let provider = CoreProviderMetadata::discover_async(issuer, &call).await;
        let provider = provider.context("cannot read the document of console.oidc.issuer")?;
        let methods = provider.token_endpoint_auth_methods_supported();
        let takes_basic =
            methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let id = ClientId::new(self.settings.client_id.clone());
        let client = CoreClient::from_provider_metadata(provider, id, self.secret.clone());
        let client =
            client.set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody });
        Ok(client.set_redirect_uri(self.redirect.clone()))
    }

    async fn identify(&self, code: &str, nonce: &str, verifier: &str) -> anyhow::Result<Identity> {
        let client = self.discover().await?;
        let call = |request| self.call(request);
        let exchange = client.exchange_code(AuthorizationCode::new(code.to_owned()))?;
        let tokens =
            exchange.set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned())).request_async(&call).await;
        let tokens =
            tokens.context("the code was not taken; check console.oidc.client_id and .client_secret")?;
        let token: Token = tokens.id_token().context("the answer has no ID token")?.to_string().parse()?;
        let claims = token.claims(&client.id_token_verifier(), &Nonce::new(nonce.to_owned()));
        let claims = claims.context("the ID token does not verify")?;
        let groups_in = |other: &OtherClaims| other.claims.get(&self.settings.groups_claim).cloned();
        let mut identity = Identity {
            account: claims.subject().to_string(),
            email: claims.email().map(|email| email.to_string()),
            is_verified: claims.email().and(claims.email_verified()),
            groups: groups_in(claims.additional_claims()),
        };
        // In the code flow a provider may leave these out of the token, and give them only here.
        if (identity.is_verified.is_none() || identity.groups.is_none())
            && let Ok(request) =
                client.user_info(tokens.access_token().clone(), Some(claims.subject().clone()))
        {
            let info: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request_async(&call).await.context("cannot read the user info")?;
            if let Some(email) = info.email().filter(|_| identity.is_verified.is_none()) {
                (identity.email, identity.is_verified) = (Some(email.to_string()), info.email_verified());
            }
            identity.groups = identity.groups.or(groups_in(info.additional_claims()));
        }
        Ok(identity)
    }
}

pub async fn start(console: Data<Console>) -> Result<HttpResponse> {
    let oidc = console.oidc.as_ref().ok_or(PageError::NotFound)?;
    let client = match oidc.discover().await {
        Ok(client) => client,
        Err(error) => return Ok(provider_failed(&console, &error)),
    };
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let scopes =
        oidc.settings.scopes.iter().map(String::as_str).filter(|scope| !["openid", "email"].contains(scope));
    let (url, state, nonce) = client
        .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
        .add_scopes(["email"].into_iter().chain(scopes).map(|scope| Scope::new(scope.to_owned())))
        .set_pkce_challenge(challenge)
        .url();
    let kept = Secret::new([state.secret(), nonce.secret(), verifier.secret()].map(String::as_str).join("."));
    Ok(CookieKind::SigningIn.set(&console.settings.console, see_other(url.as_str()), Some(&kept)))
}

pub async fn callback(console: Data<Console>, request: HttpRequest) -> Result<HttpResponse> {
    let response = come_back(&console, &request).await?;
    Ok(CookieKind::SigningIn.set(&console.settings.console, response, None))
}

async fn come_back(console: &Data<Console>, request: &HttpRequest) -> Result<HttpResponse> {
    let oidc = console.oidc.as_ref().ok_or(PageError::NotFound)?;
    let settings = &console.settings.console;
    let refuse = |why: &str| Ok(sign_in::page(console, StatusCode::FORBIDDEN, Some(why)));
    let answer: Fields =
        url::form_urlencoded::parse(request.query_string().as_bytes()).into_owned().collect();
    let kept = CookieKind::SigningIn.read(settings, request).unwrap_or(Secret::new(""));
    let is_own = |state: &str| {
        answer.get("state").is_some_and(|given| given.as_bytes().ct_eq(state.as_bytes()).into())
    };
    let (nonce, verifier) = match Vec::from_iter(kept.expose().split('.'))[..] {
        [state, nonce, verifier] if is_own(state) => (nonce, verifier),
        _ => {
            return refuse(
                "This sign-in was not begun in this browser, or a newer one replaced it. Try again.",
            );
        }
    };
    let Some(code) = answer.get("code") else {
        return refuse("The sign-in was cancelled, or your provider refused it.");
    };
    let identity = match oidc.identify(code, nonce, verifier).await {
        Ok(identity) => identity,
        Err(error) => return Ok(provider_failed(console, &error)),
    };
    let person = match oidc.address_of(&identity) {
        Ok(person) => person,
        Err(why) => return refuse(&why.to_string()),
    };
    let listed = settings.access.values().flat_map(|rule| rule.groups.iter());
    let groups = Vec::from_iter(listed.filter(|group| identity.is_in(group)).cloned());
    if Grant::by_rules(settings, &person, &groups).is_empty() {
        return refuse(&format!(
            "{person} has no role here. Ask whoever runs Onceword to list you in console.access."
        ));
    }
    let open = move |console: &Console, conn: &mut _| {
        sign_in::open_session(console, conn, person, Credential::Oidc { account: identity.account, groups })
    };
    Ok(sign_in::enter(console, &console.transaction("sign in", open).await?))
}

impl Oidc {
    /// Roles, the log and the second person's approval all go by this address.
    fn address_of(&self, identity: &Identity) -> anyhow::Result<String> {
        let email = identity.email.as_ref().context("Your provider did not give your e-mail address.")?;
        ensure!(
            identity.is_verified.unwrap_or(self.settings.trust_unverified_email),
            "Your provider does not say that your address is verified. If it never says so, an operator can set \
             console.oidc.trust_unverified_email."
        );
        let address: StaffAddress =
            email.parse().ok().context("The console takes only addresses in ASCII.")?;
        Ok(address.as_str().to_owned())
    }
}

impl Identity {
    /// Some providers give a single group as text.
    fn is_in(&self, group: &str) -> bool {
        self.groups.as_ref().is_some_and(|groups| {
            groups == group || groups.as_array().is_some_and(|all| all.iter().any(|it| it == group))
        })
    }
}

fn provider_failed(console: &Console, error: &anyhow::Error) -> HttpResponse {
    // An error from parsing may quote the claims, and so an address.
    let causes = error.chain().take_while(|cause| !cause.to_string().contains('@')).map(ToString::to_string);
    tracing::warn!(error = Vec::from_iter(causes).join(": "), "a sign-in by OpenID Connect failed");
    let refusal = "Your sign-in provider cannot be reached, or gave an answer that the console cannot use. The console's \
                   log has the cause. A personal key still works.";
    sign_in::page(console, StatusCode::BAD_GATEWAY, Some(refusal))
}
