//! `onceword after-move`: the operator's word that a database in a new place lacks no commit.

use onceword_store::{StoreError, last_seen, transaction};
use serde_json::{Value, json};

use crate::operator::Operator;

pub fn run(operator: &Operator) -> anyhow::Result<Value> {
    let has_moved = transaction(&mut operator.connect()?, |conn| {
        last_seen::lock(conn)?;
        let has_moved = last_seen::change(conn, None)?.is_some();
        last_seen::accept(conn, None)?;
        Ok::<_, StoreError>(has_moved)
    })?;
    match has_moved {
        true => println!(
            "Every signup, link and waiting mail is kept. Start the services, on this database alone."
        ),
        false => println!(
            "Nothing to do: the services know this database. If one has run here, it has cleaned up."
        ),
    }
    Ok(json!({ "has_moved": has_moved }))
}
