//! `onceword keys replace`: the one way to give up a key that the database was written with.

use onceword_keys::{IndexKey, held_keys};
use onceword_store::{known_keys, reset_links};
use serde_json::{Value, json};

use super::RingName;
use crate::operator::{Operator, wait_for_replicas};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum KeyName {
    Code,
    Payload,
    Index,
}

pub fn run(operator: &Operator, names: &[KeyName]) -> anyhow::Result<Value> {
    let keys = &operator.settings.keys;
    let conn = &mut operator.connect()?;
    let held = names.iter().map(|name| match name {
        KeyName::Code => RingName::Code.held(keys),
        KeyName::Payload => RingName::Payload.held(keys),
        KeyName::Index => Ok(held_keys::index(&IndexKey::from_settings(keys)?)),
    });
    let mut replaced = Vec::new();
    for (name, held) in names.iter().zip(held.collect::<anyhow::Result<Vec<_>>>()?) {
        let given_up = known_keys::replace(conn, &held)?;
        let old = Vec::from_iter(given_up.iter().map(hex::encode));
        let setting = held.setting;
        let new = hex::encode(&held.ids[0]);
        replaced.push(json!({ "setting": setting, "active": new, "given_up": old }));
        if given_up.is_empty() {
            println!("{setting}: the database has key {new}. It gave up no other.");
            continue;
        }
        println!(
            "{setting}: the database has key {new}, and has given up {}. {}",
            old.join(", "),
            name.loss()
        );
        eprintln!(
            "Each service that cannot read the new key from its file stops now. Start it with the new one."
        );
        if *name == KeyName::Index {
            // Until an api has stopped, it may file a link where no revoke would find it.
            wait_for_replicas();
            wait_for_replicas();
            given_up.iter().try_for_each(|id| reset_links::delete_filed_under(conn, id).map(drop))?;
        }
    }
    Ok(replaced.into())
}

impl KeyName {
    fn loss(self) -> &'static str {
        match self {
            Self::Code => "Signups and reset links under the old key no longer work.",
            Self::Payload => "Signups, reset links and waiting mail under the old key cannot be opened.",
            Self::Index => {
                "Reset links end, quotas, suppressions and idempotency keys begin anew, and no address finds earlier mail."
            }
        }
    }
}
