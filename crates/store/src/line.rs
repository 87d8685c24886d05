//! The line of mail that waits for a provider to be free. A sender that has room calls mail from it, newest
//! first.

use std::time::Duration;

use diesel::prelude::*;
use onceword_contracts::{AppName, Queue};
use onceword_domain::schedule::QUEUES_BY_URGENCY;

use crate::names::StoredApp;
use crate::outbox::DueMessage;
use crate::tables::outbox;
use crate::{Connection, Result, hot};

/// A called message is left to its sender for this long. If that sender dies, another calls it again.
const CALL_LASTS: Duration = Duration::from_secs(5);

#[derive(QueryableByName)]
#[diesel(table_name = outbox)]
struct InLine {
    #[diesel(deserialize_as = StoredApp)]
    app: AppName,
}

/// Each application and queue that has mail in line, the most urgent queue first.
pub fn lanes(conn: &mut Connection) -> Result<Vec<(AppName, Queue)>> {
    let mut lanes = Vec::new();
    for queue in QUEUES_BY_URGENCY {
        let found: Vec<InLine> = hot::APPS_IN_LINE.query().bind(queue.as_str()).load(conn)?;
        lanes.extend(found.into_iter().map(|row| (row.app, queue)));
    }
    Ok(lanes)
}

/// Gives an application's newest messages, and hides them from other senders for a few seconds. If a crash of the
/// database undoes that, two senders get the same message and only one can claim it.
pub fn call(
    conn: &mut Connection,
    (app, queue): &(AppName, Queue),
    limit: usize,
    except_sender_domains: Vec<String>,
) -> Result<Vec<DueMessage>> {
    let lane = hot::CALL_FROM_LINE.query().bind(queue.as_str()).bind(app.as_str());
    Ok(lane.bind(except_sender_domains).bind(limit as i64).bind(CALL_LASTS.as_secs_f64()).load(conn)?)
}
