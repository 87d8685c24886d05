use onceword_contracts::{Scope, Timestamp};

use crate::row::row;
use crate::statement::sql;
use crate::{Connection, Result};

row! {
    pub struct ApiKey {
        pub name: String,
        pub digest: Vec<u8>,
        pub scopes: Vec<String>,
        pub created_at: Timestamp,
    }
}

/// `false` when the name is taken.
pub fn insert(conn: &mut Connection, name: &str, digest: &[u8], scopes: &[Scope]) -> Result<bool> {
    sql("INSERT INTO api_keys (name, digest, scopes) VALUES ($1, $2, $3) ON CONFLICT (name) DO NOTHING")
        .bind(name)
        .bind(digest)
        .column(scopes, |scope| scope.as_str())
        .run(conn)
        .map(|rows| rows > 0)
}

pub fn list(conn: &mut Connection) -> Result<Vec<ApiKey>> {
    sql("SELECT name, digest, scopes, created_at FROM api_keys ORDER BY name").all(conn)
}

/// `false` when there is no such key.
pub fn delete(conn: &mut Connection, name: &str) -> Result<bool> {
    sql("DELETE FROM api_keys WHERE name = $1").bind(name).run(conn).map(|rows| rows > 0)
}
