//! `onceword keys`. A key is added, activated and retired in three steps, so that no replica ever meets
//! a value under a key that it lacks.

mod replace;
mod ring_file;

use anyhow::{Context, bail, ensure};
use onceword_contracts::HeldKeys;
use onceword_explain::show_time;
use onceword_keys::{CodeRing, IndexKey, Key, KeyId, PayloadRing, Ring, held_keys};
use onceword_settings::{KeySettings, SecretSetting};
use onceword_store::Connection;
use onceword_store::key_uses::{self, KeyUse};
use onceword_store::known_keys::{self};
use serde_json::{Value, json};

use self::ring_file::RingFile;
use crate::operator::Operator;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a fresh key, for a secret store
    Generate,
    /// Show the id of each key
    List,
    /// Step 1: put a fresh key in a ring, on standby, and print its id
    Add(Target),
    /// Step 2: use a key for everything new, once every replica has it
    Activate {
        #[command(flatten)]
        target: Target,
        id: String,
    },
    /// Step 3: remove a key that no live row needs
    Retire {
        #[command(flatten)]
        target: Target,
        id: String,
    },
    /// Make the keys in these settings the database's own, after a loss or a leak. What the old ones protect is lost
    Replace {
        #[arg(required = true)]
        names: Vec<replace::KeyName>,
    },
}

#[derive(clap::Args)]
pub struct Target {
    ring: RingName,
    /// Change no file, and print the new ring for a secret store
    #[arg(long)]
    print: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum RingName {
    Code,
    Payload,
}

impl RingName {
    pub fn setting(self) -> &'static str {
        match self {
            Self::Code => "keys.code",
            Self::Payload => "keys.payload",
        }
    }

    pub fn load(self, keys: &KeySettings) -> anyhow::Result<Ring> {
        Ok(match self {
            Self::Code => CodeRing::from_settings(keys)?.0,
            Self::Payload => PayloadRing::from_settings(keys)?.0,
        })
    }

    pub fn held(self, keys: &KeySettings) -> anyhow::Result<HeldKeys> {
        Ok(match self {
            Self::Code => held_keys::code(&CodeRing::from_settings(keys)?),
            Self::Payload => held_keys::payload(&PayloadRing::from_settings(keys)?),
        })
    }

    pub fn uses(self, conn: &mut Connection) -> onceword_store::Result<Vec<KeyUse>> {
        match self {
            Self::Code => key_uses::of_code_ring(conn),
            Self::Payload => key_uses::of_payload_ring(conn),
        }
    }
}

pub fn describe_use(used: &KeyUse) -> String {
    let rows = if used.rows == 1 { "row" } else { "rows" };
    format!("needed by {} live {rows} until {}", used.rows, show_time(used.until))
}

impl Command {
    pub fn run(self, operator: impl FnOnce() -> anyhow::Result<Operator>) -> anyhow::Result<Value> {
        match self {
            Self::Generate => {
                let key = Ring::new(vec![Key::generate()])?.to_text();
                print!("{}", key.expose());
                Ok(json!({ "key": key.expose().trim() }))
            }
            Self::List => list(&operator()?.settings.keys),
            Self::Add(target) => add(&operator()?, &target),
            Self::Activate { target, id } => activate(&operator()?, &target, &id),
            Self::Retire { target, id } => retire(&operator()?, &target, &id),
            Self::Replace { names } => replace::run(&operator()?, &names),
        }
    }
}

fn list(keys: &KeySettings) -> anyhow::Result<Value> {
    let mut listed = Vec::new();
    let mut show = |name: &str, id: KeyId, role: &str| {
        println!("{name:8} {id} {role}");
        listed.push(json!({ "name": name, "id": id.to_string(), "role": role }));
    };
    for (name, ring) in
        [("code", CodeRing::from_settings(keys)?.0), ("payload", PayloadRing::from_settings(keys)?.0)]
    {
        for key in ring.keys() {
            let role = if key.id() == ring.active().id() { "active" } else { "standby" };
            show(name, key.id(), role);
        }
    }
    show("index", IndexKey::from_settings(keys)?.0.id(), "active");
    Ok(listed.into())
}

fn add(operator: &Operator, target: &Target) -> anyhow::Result<Value> {
    let key = Key::generate();
    let id = key.id();
    let mut result = target.edit(operator, |keys| {
        keys.push(key);
        Ok(format!("Added key {id}, on standby."))
    })?;
    eprintln!(
        "Only when all have read it, activate {id}: a replica without it could not read what the others write."
    );
    if !target.print {
        println!("{id}");
    }
    result["added"] = id.to_string().into();
    Ok(result)
}

fn activate(operator: &Operator, target: &Target, typed: &str) -> anyhow::Result<Value> {
    target.edit(operator, |keys| {
        let id = find(keys, typed)?;
        keys.sort_by_key(|key| key.id() != id);
        Ok(format!("Key {id} is active. The others stay in the ring until you retire them."))
    })
}

fn retire(operator: &Operator, target: &Target, typed: &str) -> anyhow::Result<Value> {
    target.edit(operator, |keys| {
        let id = find(keys, typed)?;
        ensure!(keys[0].id() != id, "key {id} is the active one; activate another first");
        let conn = &mut operator.connect()?;
        known_keys::check(conn, &target.ring.held(&operator.settings.keys)?)?;
        let uses = target.ring.uses(conn)?;
        if let Some(used) = uses.iter().find(|used| used.key_id == id.0) {
            bail!(
                "key {id} is {}; nothing was changed. If that time moves on, an api has not read the new ring; \
                 if it has passed, mail is waiting for a sender",
                describe_use(used)
            );
        }
        let known = known_keys::list(conn, target.ring.setting())?;
        let is_in_use = |key_id: KeyId| known.iter().any(|key| key.id == key_id.0 && !key.is_retired);
        ensure!(
            !is_in_use(id) || is_in_use(keys[0].id()),
            "no api has read key {} yet; give them the new ring first, or this would stop them; nothing was changed",
            keys[0].id()
        );
        known_keys::retire(conn, target.ring.setting(), &id.0)?;
        keys.retain(|key| key.id() != id);
        Ok(format!("Retired key {id}."))
    })
}

/// The error does not quote `typed`, which may be the key itself.
fn find(keys: &[Key], typed: &str) -> anyhow::Result<KeyId> {
    let ids = || keys.iter().map(Key::id);
    ids().find(|id| id.to_string().eq_ignore_ascii_case(typed.trim())).with_context(|| {
        format!(
            "that is not the id of a key in this ring, which has {}",
            Vec::from_iter(ids().map(|id| id.to_string())).join(", ")
        )
    })
}

impl Target {
    /// `change` returns what it did.
    fn edit(
        &self,
        operator: &Operator,
        change: impl FnOnce(&mut Vec<Key>) -> anyhow::Result<String>,
    ) -> anyhow::Result<Value> {
        let settings = &operator.settings.keys;
        let name = self.ring.setting();
        let (setting, holders) = match self.ring {
            RingName::Code => (&settings.code, "every api"),
            RingName::Payload => (&settings.payload, "every sender and every api"),
        };
        let file = match setting {
            _ if self.print => None,
            Some(SecretSetting::File { file }) => Some(RingFile::lock(file)?),
            _ => bail!(
                "the setting {name} names no file; use --print, and store the new ring where this one came from"
            ),
        };
        let mut keys = self.ring.load(settings)?.keys().to_vec();
        let done = change(&mut keys)?;
        let ids = Vec::from_iter(keys.iter().map(|key| key.id().to_string()));
        let text = Ring::new(keys)?.to_text();
        match file {
            Some(file) => file.replace(&text)?,
            None => print!("{}", text.expose()),
        }
        eprintln!("{done}");
        eprintln!(
            "Give the new {name} to {holders}. They notice a changed secret file by themselves, and read the settings file again on SIGHUP."
        );
        Ok(
            json!({ "setting": name, "active": ids[0], "standby": ids[1..], "ring": self.print.then(|| text.expose()) }),
        )
    }
}
