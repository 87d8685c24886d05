//! Signature Version 4, by AWS's own crates.

use std::sync::Arc;
use std::time::SystemTime;

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::RequestBuilder;

use super::credentials::CredentialCache;

pub struct Signer {
    pub region: String,
    pub credentials: Arc<CredentialCache>,
}

impl Signer {
    pub async fn sign(&self, request: RequestBuilder) -> Option<RequestBuilder> {
        self.sign_at(request, SystemTime::now()).await
    }

    async fn sign_at(&self, request: RequestBuilder, now: SystemTime) -> Option<RequestBuilder> {
        let identity = self.credentials.get(now).await?.into();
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
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use aws_credential_types::Credentials;

    use super::*;

    #[tokio::test]
    async fn the_signature_is_the_one_that_botocore_makes() {
        crate::http_client::install_tls();
        let keys = Credentials::new("AKID", "test-secret", None, None, "test");
        let client = reqwest::Client::builder().tls_certs_only([]).build().unwrap();
        // Signed and never sent.
        let request = client.post("https://email.us-east-1.amazonaws.com/v2/email/outbound-emails");
        let request = request.header("content-type", "application/json").body("{}");
        let signer = Signer { region: "us-east-1".into(), credentials: CredentialCache::with_source(keys) };
        let signed =
            signer.sign_at(request, SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600)).await;
        assert_eq!(
            signed.unwrap().build().unwrap().headers()["authorization"],
            "AWS4-HMAC-SHA256 Credential=AKID/20260101/us-east-1/ses/aws4_request, \
             SignedHeaders=content-type;host;x-amz-date, \
             Signature=8d879339b3937bc9c9471b7e10b461ecdc74d443e6b204d0aeaecda6ed04ca53"
        );
    }
}
