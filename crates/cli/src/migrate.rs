//! `onceword migrate`: one transaction, safe to repeat and to run beside another.

use anyhow::ensure;
use onceword_store::templates::{self, Publication};
use onceword_store::{schema, transaction};

use crate::operator::Operator;

pub fn run(operator: &Operator) -> anyhow::Result<()> {
    let (applied, granted) = transaction(&mut operator.connect()?, |conn| {
        let applied = schema::migrate(conn)?;
        for source in onceword_templates::built_in() {
            let (kind, version) = (source.kind, &source.version);
            let publication = templates::publish(conn, kind, version, &source.digest(), &source.files)?;
            ensure!(
                publication != Publication::Conflict,
                "the database has another {kind} template named {version} than this release; nothing was changed"
            );
        }
        Ok((applied, schema::grant(conn)?))
    })?;
    applied.iter().for_each(|version| println!("Applied migration {version}."));
    granted.iter().for_each(|role| println!("Granted {role} its privileges."));
    println!("The database is up to date.");
    Ok(())
}
