//! Another system's mail: `POST /v1/messages`, its use, and Supabase's hook.

pub mod fake_supabase;
mod limits;
mod route;
mod supabase;
mod used;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use onceword_testkit::{Answer, Api, Request, Service, Stack, at_once, random_key};
use serde_json::{Value, json};

use crate::reset::{ANA, api_only, assert_has, audit_row, builder, report};
use crate::templates::publish;

/// With what a URL library would respell.
const LINK: &str = "https://APP.example.com:443/in/./%7euser?token=a+b%2f&next=/x#top";
const MINUTE: Duration = Duration::from_mins(1);

/// A mail of this kind to Ana, under a new key, with these further fields.
pub fn message(api: &Api, kind: &str, fields: Value) -> Request {
    let mut body = json!({ "kind": kind, "to": ANA });
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    api.post("/v1/messages").key(&random_key()).json(body)
}

pub fn used(api: &Api, body: Value) -> Request {
    api.post("/v1/messages/used").json(body)
}

/// The first version of an operator's kind, with a quota of two.
pub fn write_kind(stack: &Stack, kind: &str, holds: &str) -> Result<PathBuf> {
    let folder = stack.folder().join("desk/templates").join(kind).join("first");
    let manifest = format!("kind = '{kind}'\nversion = 'first'\nholds = '{holds}'\nsends_per_hour = 2\n");
    let body = match holds {
        "secret" => {
            "Open it: {% if code is defined %}{{ code }}{% endif %} {% if link is defined %}{{ link }}{% endif %}\
 {% if expires_at is defined %} until {{ expires_at }}{% endif %}"
        }
        _ => "Hello. {% if link is defined %}{{ link }}{% endif %}",
    };
    std::fs::create_dir_all(folder.join("en"))?;
    for (file, text) in [
        ("manifest.toml", &*manifest),
        ("en/subject.txt", kind),
        ("en/body.txt", body),
        ("en/body.html", body),
    ] {
        std::fs::write(folder.join(file), text)?;
    }
    Ok(folder)
}

async fn add_kind(stack: &Stack, kind: &str, holds: &str) -> Result<()> {
    publish(stack, &write_kind(stack, kind, holds)?).await.map(drop)
}

async fn explain(stack: &Stack, subject: &str) -> Result<Answer> {
    Ok(stack.api().post("/v1/messages/explain").json(json!({ "subject": subject })).await?.assert_status(200))
}

fn instant(value: &Value) -> Result<DateTime<Utc>> {
    Ok(serde_json::from_value(value.clone())?)
}
