//! `onceword erase`.

use onceword_store::erasure;
use serde_json::{Value, json};

use crate::operator::Operator;
use crate::person::Person;

pub fn run(operator: &Operator, address: &str) -> anyhow::Result<Value> {
    let address = operator.parse_address(address)?;
    let conn = &mut operator.connect()?;
    let Person { recipients, mailboxes, tagged_addresses, .. } = Person::find(operator, conn, &address)?;
    let erased = erasure::erase(conn, &recipients, &mailboxes)?;
    let result = json!({
        "rows": erased.rows,
        "tagged_addresses": tagged_addresses,
        "events": erased.events,
        "waiting_mail": erased.unsent,
        "mail_in_flight": erased.in_flight,
    });
    if erased.events == 0 && erased.rows.values().all(|rows| *rows == 0) {
        println!("Nothing is stored about {}.", address.masked());
        return Ok(result);
    }
    println!("Erased {}. Rows removed:", address.masked());
    erased.rows.iter().for_each(|(table, rows)| println!("  {table:17} {rows}"));
    if tagged_addresses > 0 {
        let addresses = if tagged_addresses == 1 { "address" } else { "addresses" };
        println!("That includes {tagged_addresses} {addresses} with a +tag.");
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
    Ok(result)
}
