//! `onceword erase`.

use std::collections::BTreeSet;

use onceword_store::{apps, erasure, known_keys, tags};

use crate::operator::Operator;

pub fn run(operator: &Operator, address: &str) -> anyhow::Result<()> {
    let address = operator.parse_address(address)?;
    let conn = &mut operator.connect()?;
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
    let indexes = names.iter().map(|name| index.for_app(name));
    let (mut recipients, mailboxes): (Vec<_>, Vec<_>) =
        indexes.map(|index| (index.recipient(&address), index.mailbox(&address))).unzip();
    let tagged = if address.has_tag() { Vec::new() } else { tags::of_mailboxes(conn, &mailboxes)? };
    recipients.extend_from_slice(&tagged);
    if known_keys::list(conn, "keys.index")?.iter().any(|key| key.is_retired) {
        eprintln!(
            "warning: no address finds what was stored before keys.index was replaced; retention deletes that"
        );
    }
    let erased = erasure::erase(conn, &recipients, &mailboxes)?;
    if erased.events == 0 && erased.rows.values().all(|rows| *rows == 0) {
        println!("Nothing is stored about {}.", address.masked());
        return Ok(());
    }
    println!("Erased {}. Rows removed:", address.masked());
    erased.rows.iter().for_each(|(table, rows)| println!("  {table:17} {rows}"));
    if !tagged.is_empty() {
        let addresses = if tagged.len() == 1 { "address" } else { "addresses" };
        println!("That includes {} {addresses} with a +tag.", tagged.len());
    }
    if erased.events > 0 {
        println!("Events that no longer have your ids: {}", erased.events);
    }
    if erased.unsent > 0 {
        println!("Mail that was waiting, and will not be sent: {}", erased.unsent);
    }
    if erased.in_flight > 0 {
        println!("Mail that a provider may have, and may still deliver: {}", erased.in_flight);
    }
    eprintln!("Backups and the provider keep their own copies.");
    if address.has_tag() {
        eprintln!("To cover every +tag, erase the address without one.");
    }
    Ok(())
}
