//! What each of the deployment's roles may do, and that no other role may write.

use std::collections::BTreeSet;

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::{Array, Text};

use crate::{Connection, Result, StoreError, tables};

/// What the roles' names start with in the files of [`GRANTS`], and in a default deployment.
const DEFAULT_PREFIX: &str = "onceword";

const GRANTS: [(&str, &str); 5] = [
    ("api", include_str!("grants/api.sql")),
    ("relay", include_str!("grants/relay.sql")),
    ("sender", include_str!("grants/sender.sql")),
    ("publisher", include_str!("grants/publisher.sql")),
    ("console", include_str!("grants/console.sql")),
];

/// Each of our tables and their sequences, with each role that is not ours and may do more than read it. `PUBLIC` may
/// not even read, because the console's role is part of it. `$1` names the tables, and `$2` our roles.
const STRANGERS: &str = "
    WITH tables AS (
        SELECT oid FROM pg_class
        WHERE relname = ANY($1) AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'messages'::regclass)
    )
    SELECT DISTINCT pg_class.oid::regclass::text AS relation,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid,
        LATERAL (SELECT * FROM aclexplode(relacl) UNION ALL SELECT * FROM aclexplode(attacl)) AS granted
    WHERE pg_class.oid IN (TABLE tables UNION SELECT objid FROM pg_depend WHERE refobjid IN (TABLE tables))
      AND relkind IN ('r', 'v', 'S') AND grantee <> relowner AND pg_get_userbyid(grantee) <> ALL($2)
      AND (privilege_type <> 'SELECT' OR grantee = 0)";

#[derive(QueryableByName)]
struct StrangersGrant {
    #[diesel(sql_type = Text)]
    relation: String,
    #[diesel(sql_type = Text)]
    role: String,
}

/// The roles that may write to our tables and are not ours, as from the database's default privileges.
pub fn strangers(conn: &mut Connection) -> Result<Vec<String>> {
    Ok(roles_in(strangers_grants(conn)?))
}

/// Takes from [`strangers`] all that they may do with such a table, and returns them. A role that may only read, as
/// for backups, stays.
pub fn shut_out_strangers(conn: &mut Connection) -> Result<Vec<String>> {
    let grants = strangers_grants(conn)?;
    for StrangersGrant { relation, role } in &grants {
        conn.batch_execute(&format!("REVOKE ALL ON {relation} FROM {role} CASCADE"))?;
    }
    Ok(roles_in(grants))
}

fn strangers_grants(conn: &mut Connection) -> Result<Vec<StrangersGrant>> {
    let prefix = role_prefix(conn)?;
    let query = diesel::sql_query(STRANGERS)
        .bind::<Array<Text>, _>(tables::NAMES.to_vec())
        .bind::<Array<Text>, _>(GRANTS.map(|(service, _)| format!("{prefix}_{service}")).to_vec());
    Ok(query.load(conn)?)
}

fn roles_in(grants: Vec<StrangersGrant>) -> Vec<String> {
    BTreeSet::from_iter(grants.into_iter().map(|grant| grant.role)).into_iter().collect()
}

/// Grants each of this deployment's roles that exists what its service needs, and returns those roles.
pub fn grant(conn: &mut Connection) -> Result<Vec<String>> {
    let prefix = role_prefix(conn)?;
    let mut granted = Vec::new();
    for (service, grants) in GRANTS {
        let role = format!("{prefix}_{service}");
        let quoted =
            sql::<Text>("quote_ident(rolname) FROM pg_roles WHERE rolname = ").bind::<Text, _>(&role);
        if let Some(quoted) = diesel::select(quoted).get_result::<String>(conn).optional()? {
            grant_schema(conn, &role, &quoted)?;
            conn.batch_execute(&grants.replace(&format!("{DEFAULT_PREFIX}_{service}"), &quoted))?;
            granted.push(role);
        }
    }
    Ok(granted)
}

/// Lets a role into the schema that `search_path` chose. Only `public` is open to every role by default.
fn grant_schema(conn: &mut Connection, role: &str, quoted_role: &str) -> Result<()> {
    let closed_schema = |conn: &mut Connection| {
        let schema = sql::<Text>(
            "relnamespace::regnamespace::text FROM pg_class
            WHERE oid = 'messages'::regclass AND NOT has_schema_privilege(",
        )
        .bind::<Text, _>(role)
        .sql("::name, relnamespace, 'USAGE')");
        diesel::select(schema).get_result::<String>(conn).optional()
    };
    let Some(schema) = closed_schema(conn)? else { return Ok(()) };
    let grant = format!("GRANT USAGE ON SCHEMA {schema} TO {quoted_role}");
    conn.batch_execute(&grant)?;
    // PostgreSQL only warns of a grant that this role may not give.
    match closed_schema(conn)? {
        None => Ok(()),
        Some(_) => {
            Err(StoreError::Failed(format!("this role does not own the schema; have its owner run {grant}")))
        }
    }
}

/// `deploy/make-secrets` names a further deployment's owner `onceword_NAME`, and its other roles
/// `onceword_NAME_api` and so on. A database with any other owner uses the default roles.
fn role_prefix(conn: &mut Connection) -> Result<String> {
    // Text, because the DSL has no functions in `FROM`.
    let owner = sql::<Text>(
        "owner FROM pg_database, concat(pg_get_userbyid(datdba)) AS owner
        WHERE datname = current_database() AND starts_with(owner, ",
    )
    .bind::<Text, _>(format!("{DEFAULT_PREFIX}_"))
    .sql(") AND EXISTS (SELECT FROM pg_roles, unnest(")
    .bind::<Array<Text>, _>(GRANTS.map(|(service, _)| service).to_vec())
    .sql(") AS service WHERE rolname = owner || '_' || service)");
    let owner = diesel::select(owner).get_result(conn).optional()?;
    Ok(owner.unwrap_or_else(|| DEFAULT_PREFIX.to_owned()))
}
