//! Supabase Auth as the caller of a Send Email Hook. It follows `internal/hooks/hookshttp`, `hookserrors` and
//! `internal/api/mail.go` of <https://github.com/supabase/auth>, and was never compared with a running server.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use chrono::{DateTime, Utc};
use onceword_testkit::{Api, Request, StackBuilder};
use ring::hmac;
use serde_json::{Value, json};
use sha2::{Digest, Sha224};
use uuid::Uuid;

pub const VERIFY_URL: &str = "https://project.supabase.example/auth/v1/verify";
pub const REDIRECT_TO: &str = "https://app.example.com/welcome?a=1&b=two words";

#[derive(Clone)]
pub struct FakeSupabase {
    pub path: String,
    /// It signs with each.
    pub keys: Vec<String>,
}

/// What the person who waits is told.
#[derive(Debug, PartialEq, Eq)]
pub enum Told {
    Success,
    Error(u64, String),
}

impl FakeSupabase {
    pub fn of(app: &str) -> Self {
        let path =
            if app == "default" { "/v1/hooks/supabase".into() } else { format!("/v1/hooks/supabase/{app}") };
        Self { path, keys: vec![format!("the Supabase hook's key for {app}")] }
    }

    /// As Supabase's own setting is written.
    pub fn secrets(&self) -> String {
        Vec::from_iter(self.keys.iter().map(|key| format!("v1,whsec_{}", BASE64_STANDARD.encode(key))))
            .join("|")
    }

    /// `table` is `hooks`, or an application's.
    pub fn set_in(&self, builder: StackBuilder, table: &str) -> StackBuilder {
        builder
            .set(&format!("{table}.supabase.secret"), self.secrets())
            .set(&format!("{table}.supabase.verify_url"), VERIFY_URL)
    }

    /// One try, which has an id of its own.
    pub fn attempt(&self, api: &Api, body: &Value, at: DateTime<Utc>) -> Request {
        let id = Uuid::new_v4().to_string();
        let signed = format!("{id}.{}.{body}", at.timestamp());
        let sign =
            |key: &String| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), signed.as_bytes());
        let signatures =
            Vec::from_iter(self.keys.iter().map(|key| format!("v1,{}", BASE64_STANDARD.encode(sign(key)))));
        api.post(&self.path)
            .anonymous()
            .body(body.to_string())
            .header("webhook-id", &id)
            .header("webhook-timestamp", &at.timestamp().to_string())
            .header("webhook-signature", &signatures.join(", "))
    }

    pub async fn call(&self, api: &Api, body: &Value) -> Result<Told> {
        for _ in 0..3 {
            let answer = self.attempt(api, body, Utc::now()).await?;
            let error = &answer.body["error"];
            return Ok(match (answer.status, answer.header("Content-Type")) {
                (204, None) => Told::Success,
                (200 | 202, Some("application/json")) if answer.body.is_object() => match error["message"]
                    .as_str()
                {
                    Some(message) => Told::Error(error["http_code"].as_u64().unwrap_or(500), message.into()),
                    None => Told::Success,
                },
                (429 | 503, _) if answer.header("Retry-After").is_some() => continue,
                (status, _) => Told::Error(500, format!("unexpected answer {status}")),
            });
        }
        Ok(Told::Error(500, "unavailable".into()))
    }
}

/// What a link must carry for this address and code.
pub fn hash(address: &str, code: &str) -> String {
    format!("pkce_{}", hex::encode(Sha224::digest(format!("{address}{code}"))))
}

/// Without a `code`, it is a notification's.
pub fn body(action: &str, address: &str, code: &str) -> Value {
    json!({
        "metadata": { "uuid": Uuid::new_v4(), "time": Utc::now(), "name": "send-email", "ip_address": "192.0.2.7" },
        "user": {
            "id": Uuid::new_v4(), "aud": "authenticated", "role": "", "email": address, "phone": "",
            "app_metadata": { "provider": "email" }, "user_metadata": null, "identities": [], "is_anonymous": false,
        },
        "email_data": {
            "email_action_type": action, "token": code, "token_new": "", "token_hash_new": "",
            "token_hash": if code.is_empty() { String::new() } else { hash(address, code) },
            "redirect_to": REDIRECT_TO, "site_url": "https://not-the-site.example",
            "old_email": "", "old_phone": "", "provider": "", "factor_type": "",
        },
    })
}

/// A change of address. With `old_code` it is a secure one, whose hashes have crossed names.
pub fn change((old, old_code): (&str, Option<&str>), (new, new_code): (&str, &str)) -> Value {
    let mut body = body("email_change", new, new_code);
    body["user"]["email"] = json!(old);
    body["user"]["new_email"] = json!(new);
    if let Some(old_code) = old_code {
        body["email_data"]["token"] = json!(old_code);
        body["email_data"]["token_new"] = json!(new_code);
        body["email_data"]["token_hash_new"] = json!(hash(old, old_code));
    }
    body
}
