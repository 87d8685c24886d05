//! Whether the database was restored, and what only an operator can check afterwards.

use onceword_explain::show_time;
use onceword_store::console::sign_in;
use onceword_store::{Connection, api_keys, last_seen, restore};

use super::Status;
use crate::operator::prefix;

/// `None` if there is nothing to say.
pub fn check(conn: &mut Connection) -> anyhow::Result<Option<(Status, String)>> {
    let warning = if last_seen::change(conn, None)?.is_some() {
        "this database is not the one that the services left, and an api has not started on it yet. The first to \
         start ends the signups and links in it. If it was moved with the services stopped, and lacks nothing, run \
         `onceword after-move` first"
            .into()
    } else if let Some(at) = restore::keys_unchecked_since(conn)? {
        let api_keys = api_keys::list(conn)?.into_iter().filter(|key| key.created_at <= at);
        let api_keys = api_keys.map(|key| prefix(&key.app) + &key.name);
        let console_keys =
            sign_in::keys(conn)?.into_iter().map(|key| format!("the console key of {}", key.person));
        let keys = Vec::from_iter(api_keys.chain(console_keys));
        format!(
            "a restore or failover was cleaned up at {}. A key that was revoked after the backup works again, so \
             check these: {}. Repeat each later `erase`, and each change to switches, suppressions and rollouts. \
             Then run `onceword api-keys confirm`",
            show_time(at),
            if keys.is_empty() { "none is left".into() } else { keys.join(", ") },
        )
    } else if last_seen::is_timeline_hidden(conn)? {
        "this server hides pg_walfile_name, so a point-in-time recovery or a failover may go unnoticed. After one \
         that lost commits, stop the services and run `onceword after-restore`"
            .into()
    } else {
        return Ok(None);
    };
    Ok(Some((Status::Warning, warning)))
}
