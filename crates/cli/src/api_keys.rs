//! `onceword api-keys`. Only a key's hash is stored, so it is shown once.

use std::collections::BTreeSet;

use anyhow::ensure;
use onceword_contracts::Scope;
use onceword_explain::show_time;
use onceword_keys::random;
use onceword_store::api_keys::{self, ApiKey, DeleteOutcome, InsertOutcome};
use onceword_store::restore;
use serde_json::{Value, json};

use crate::database_advice;
use crate::operator::{Operator, api_url, wait_for_replicas};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a key and print it
    Create {
        /// What the key is for, such as the backend's name
        name: String,
        /// Any of signup, reset, send, messages and events, separated by commas
        #[arg(long, visible_alias = "scope", required = true, value_delimiter = ',')]
        scopes: Vec<Scope>,
    },
    /// Show the keys' names and scopes
    List,
    /// End a key on every replica
    Revoke { name: String },
    /// After a restore: say that you have checked which API and console keys work. It covers every application
    Confirm,
}

impl Command {
    pub fn run(self, operator: &Operator) -> anyhow::Result<Value> {
        match self {
            Self::Create { name, mut scopes } => {
                let name = name.trim();
                let is_one_line =
                    (1..=64).contains(&name.chars().count()) && !name.contains(char::is_control);
                ensure!(is_one_line, "a key's name is one line of 1 to 64 characters");
                scopes.sort();
                scopes.dedup();
                let (app, conn) = &mut operator.connect_for_app()?;
                let key = random::api_key();
                let digest = random::stored_api_key_digest(key.expose(), app);
                let outcome = api_keys::insert(conn, app, name, &digest, &scopes);
                let outcome = outcome.map_err(database_advice::advise)?;
                ensure!(outcome == InsertOutcome::Inserted, "a key named {name:?} exists already");
                eprintln!("This key is not stored and cannot be shown again:");
                println!("{}", key.expose());
                eprintln!("{}", next_step(&api_url(&operator.settings.api), &scopes));
                Ok(json!({ "app": app, "name": name, "scopes": scopes, "key": key.expose() }))
            }
            Self::List => list(operator),
            Self::Revoke { name } => {
                // The application may be gone from the settings.
                let app = operator.app_name();
                let outcome = api_keys::delete(&mut operator.connect()?, &app, name.trim())?;
                ensure!(
                    outcome == DeleteOutcome::Deleted,
                    "no key is named {name:?} in the application {app}"
                );
                wait_for_replicas();
                println!("Revoked.");
                Ok(json!({ "revoked": name.trim() }))
            }
            Self::Confirm => {
                restore::mark_keys_checked(&mut operator.connect()?)?;
                println!("Confirmed, for every application.");
                Ok(json!({ "confirmed": true }))
            }
        }
    }
}

fn list(operator: &Operator) -> anyhow::Result<Value> {
    let keys = api_keys::list(&mut operator.connect()?)?;
    let (own, others): (Vec<_>, Vec<_>) = keys.iter().partition(|key| key.app == operator.app_name());
    if own.is_empty() {
        operator.app()?;
    }
    own.iter().for_each(|key| println!("{}", describe(key)));
    let others = BTreeSet::from_iter(others.iter().map(|key| key.app.as_str()));
    if operator.app.is_none() && !others.is_empty() {
        eprintln!(
            "These applications have keys too, which --app shows: {}",
            Vec::from_iter(others).join(", ")
        );
    }
    Ok(own.into_iter().map(to_json).collect())
}

fn next_step(api: &str, scopes: &[Scope]) -> String {
    if !scopes.contains(&Scope::Signup) {
        return format!("Next: have your backend call {api} with the header `Authorization: Bearer KEY`.");
    }
    let route = format!("{api}/v1/signup");
    let idempotency_key = uuid::Uuid::new_v4();
    format!(
        r#"Next: put the key in ONCEWORD_API_KEY, and mail a code to an address of yours:
  curl {route} -H "Authorization: Bearer $ONCEWORD_API_KEY" \
    -H "Idempotency-Key: {idempotency_key}" \
    -H "Content-Type: application/json" -d '{{"email": "you@example.org"}}'"#
    )
}

pub fn describe(key: &ApiKey) -> String {
    let app = if key.app.is_default() { String::new() } else { format!("  --app {}", key.app) };
    format!("{:24} {:22} created {}{app}", key.name, key.scopes.join(","), show_time(key.created_at))
}

pub fn to_json(key: &ApiKey) -> Value {
    json!({ "app": key.app, "name": key.name, "scopes": key.scopes, "created_at": key.created_at })
}
