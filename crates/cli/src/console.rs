//! `onceword console`, and the personal keys with which people sign in to it.

use std::time::Duration;

use anyhow::ensure;
use onceword_contracts::AppName;
use onceword_explain::show_time;
use onceword_keys::random;
use onceword_settings::{ConsoleRole, Settings, SettingsFile, StaffAddress};
use onceword_store::console::log::{self, NewEntry};
use onceword_store::console::sign_in::{self, PersonalKey};
use onceword_store::{Connection, StoreError, transaction};
use serde_json::{Value, json};

use crate::operator::Operator;

const LONGEST_LIFETIME: Duration = Duration::from_hours(366 * 24);

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Command {
    #[command(flatten)]
    options: onceword_runtime::RunOptions,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Manage the personal keys with which people sign in
    #[command(subcommand)]
    Keys(Keys),
    /// End a person's sessions at once, as after taking them out of a group
    SignOut {
        /// Their address, or their name as the log shows it
        person: String,
    },
}

#[derive(clap::Subcommand)]
enum Keys {
    /// Make a key and print it. It replaces the person's earlier one
    Create {
        /// The person's own e-mail address. The log names it, and test mails go to it
        person: StaffAddress,
        /// support, editor, or both, separated by a comma
        #[arg(long, visible_alias = "role", required = true, value_delimiter = ',')]
        roles: Vec<ConsoleRole>,
        /// Only these applications, separated by commas [default: all]
        #[arg(long, value_delimiter = ',', value_name = "NAMES")]
        apps: Vec<AppName>,
        /// At most a year
        #[arg(long, default_value = "30d", value_name = "DURATION", value_parser = humantime::parse_duration)]
        expires_in: Duration,
    },
    /// Show who has a key, with which roles, and until when
    List,
    /// End a person's key, and the sessions that it opened
    Revoke { person: StaffAddress },
}

impl Command {
    pub fn is_server(&self) -> bool {
        self.action.is_none()
    }

    pub fn run(
        self,
        file: &SettingsFile,
        operator: impl FnOnce() -> anyhow::Result<Operator>,
    ) -> anyhow::Result<Value> {
        let Some(action) = self.action else {
            let operator_listen = |settings: &Settings| settings.console.operator_listen;
            onceword_runtime::run_with(
                "onceword-console",
                file,
                &self.options,
                operator_listen,
                onceword_console::prepare,
            )
        };
        let operator = operator()?;
        let conn = &mut operator.connect()?;
        match action {
            Action::Keys(Keys::Create { person, roles, apps, expires_in }) => {
                ensure!(
                    !expires_in.is_zero() && expires_in <= LONGEST_LIFETIME,
                    "--expires-in is at most a year, and not 0"
                );
                apps.iter().try_for_each(|app| operator.settings.apps.require(app).map(drop))?;
                let secret = random::console_key();
                let key = PersonalKey {
                    digest: random::api_key_digest(secret.expose()),
                    person: person.as_str().to_owned(),
                    roles: roles.iter().map(ToString::to_string).collect(),
                    apps: (!apps.is_empty()).then(|| apps.iter().map(ToString::to_string).collect()),
                    expires_at: onceword_store::now(conn)? + expires_in,
                };
                let replaced = transaction(conn, |conn| {
                    let replaced = sign_in::delete_key(conn, &key.person)?;
                    sign_in::insert_key(conn, &key)?;
                    record(conn, "made a key", describe(&key)).map(|()| replaced)
                })?;
                replaced.iter().for_each(|_| eprintln!("This person's earlier key no longer works."));
                eprintln!(
                    "This key is not stored and cannot be shown again. It works until {}:",
                    show_time(key.expires_at)
                );
                println!("{}", secret.expose());
                let mut result = to_json(&key);
                result["key"] = secret.expose().into();
                Ok(result)
            }
            Action::Keys(Keys::List) => {
                let keys = sign_in::keys(conn)?;
                keys.iter().for_each(|key| println!("{}", describe(key)));
                Ok(keys.iter().map(to_json).collect())
            }
            Action::Keys(Keys::Revoke { person }) => {
                transaction(conn, |conn| {
                    ensure!(
                        sign_in::delete_key(conn, person.as_str())?.is_some(),
                        "{} has no key",
                        person.as_str()
                    );
                    Ok(record(conn, "revoked a key", person.as_str().into())?)
                })?;
                println!("Revoked.");
                Ok(json!({ "revoked": person.as_str() }))
            }
            Action::SignOut { person } => {
                let person = person
                    .parse()
                    .map_or(person.trim().to_lowercase(), |it: StaffAddress| it.as_str().into());
                let ended = transaction(conn, |conn| {
                    record(conn, "ended the sessions of", person.clone())?;
                    sign_in::delete_sessions(conn, Some(person.as_str()))
                })?;
                println!("Sessions ended: {ended}");
                Ok(json!({ "sessions_ended": ended }))
            }
        }
    }
}

fn record(conn: &mut Connection, action: &str, detail: String) -> Result<(), StoreError> {
    log::append(
        conn,
        &NewEntry { person: "an operator".into(), role: None, app: None, action: action.into(), detail },
    )
}

pub fn describe(key: &PersonalKey) -> String {
    let apps = key.apps.as_ref().map_or("every application".into(), |apps| apps.join(", "));
    format!("{}: {} in {apps}, until {}", key.person, key.roles.join(" and "), show_time(key.expires_at))
}

pub fn to_json(key: &PersonalKey) -> Value {
    json!({ "person": key.person, "roles": key.roles, "apps": key.apps, "expires_at": key.expires_at })
}
