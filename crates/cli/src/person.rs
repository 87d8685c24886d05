//! The hashes under which one person's rows are filed. `erase` and `export` share them, so both cover the same rows.

use std::collections::{BTreeMap, BTreeSet};

use onceword_contracts::{Address, AppName};
use onceword_store::{Connection, apps, known_keys, tags};

use crate::operator::Operator;

#[derive(Default)]
pub struct Person {
    /// With those of the address's `+tags`.
    pub recipients: Vec<Vec<u8>>,
    pub mailboxes: Vec<Vec<u8>>,
    /// Whose each hash is.
    pub apps: BTreeMap<Vec<u8>, AppName>,
    pub tagged_addresses: usize,
}

impl Person {
    pub fn find(operator: &Operator, conn: &mut Connection, address: &Address) -> anyhow::Result<Self> {
        let index = operator.index_key(conn)?;
        let configured = operator.settings.apps.iter().map(|app| app.name.clone());
        let names = match &operator.app {
            Some(chosen) => [chosen.clone()].into(),
            // An application that was taken out of the settings still has rows.
            None => BTreeSet::from_iter(configured.chain(apps::with_rows(conn)?)),
        };
        if let Err(unknown) = operator.app() {
            eprintln!("warning: {unknown}");
        }
        let mut person = Self::default();
        for name in names {
            let index = index.for_app(&name);
            let recipient = index.recipient(address);
            let mailbox = index.mailbox(address);
            person.apps.extend([(recipient.clone(), name.clone()), (mailbox.clone(), name)]);
            person.recipients.push(recipient);
            person.mailboxes.push(mailbox);
        }
        if !address.has_tag() {
            for tagged in tags::of_mailboxes(conn, &person.mailboxes)? {
                let app = person.apps[&tagged.mailbox_hash].clone();
                person.apps.insert(tagged.recipient_hash.clone(), app);
                person.recipients.push(tagged.recipient_hash);
                person.tagged_addresses += 1;
            }
        }
        if known_keys::list(conn, "keys.index")?.iter().any(|key| key.is_retired) {
            eprintln!(
                "warning: no address finds what was stored before keys.index was replaced; retention deletes that"
            );
        }
        Ok(person)
    }
}
