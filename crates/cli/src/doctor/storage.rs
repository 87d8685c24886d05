//! Checks of the database, and of what its rows need: keys and templates.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use onceword_contracts::{AppName, Queue};
use onceword_keys::{IndexKey, KeyId};
use onceword_publishing::TemplateCache;
use onceword_store::templates::PublishedVersion;
use onceword_store::upgrade::{self, Upgrade};
use onceword_store::{Connection, known_keys, outbox, privileges, schema, switches, templates};
use onceword_templates::{built_in_kinds, first_built_in};

use super::{Findings, Outcome, Status, ok, restore};
use crate::keys::{RingName, describe_use};
use crate::operator::{Operator, prefix};

/// A working relay takes a tenth of a second at most.
const RELAY_PATIENCE: Duration = Duration::from_secs(30);

/// Returns the connection, if its schema is fit for further questions.
pub fn check(operator: &Operator, findings: &mut Findings) -> Option<Connection> {
    let mut conn = match operator.connect_to_diagnose() {
        Ok(mut conn) => {
            findings.add("database", database(&mut conn));
            let schema = schema(&mut conn);
            let conn = schema.is_ok().then_some(conn);
            findings.add("schema", schema);
            conn
        }
        Err(error) => {
            findings.add("database", Err(error));
            findings.add("schema", needs_database());
            None
        }
    };
    findings.add("privileges", conn.as_mut().map_or_else(needs_database, strangers));
    if let Some(outcome) = conn.as_mut().and_then(|conn| restore::check(conn).transpose()) {
        findings.add("restore", outcome);
    }
    for name in [RingName::Code, RingName::Payload] {
        findings.add(name.setting(), ring(operator, conn.as_mut(), name));
    }
    findings.add("keys.index", index(operator, conn.as_mut()));
    findings.add("upgrade", conn.as_mut().map_or_else(needs_database, upgrade));
    findings.add("templates", conn.as_mut().map_or_else(needs_database, templates));
    findings.add("switches", conn.as_mut().map_or_else(needs_database, switches));
    findings.add("outbox", conn.as_mut().map_or_else(needs_database, |conn| outbox(operator, conn)));
    conn
}

fn needs_database() -> Outcome {
    Ok((Status::Skipped, "needs a migrated database".into()))
}

fn database(conn: &mut Connection) -> Outcome {
    onceword_store::ensure_writable(conn)?;
    onceword_store::ensure_standby_connected(conn)?;
    if schema::pending(conn).is_ok_and(|pending| pending.is_empty()) {
        onceword_store::disk::ensure_room(conn)?;
    }
    ok("connected, and it takes writes")
}

fn schema(conn: &mut Connection) -> Outcome {
    let pending = schema::pending(conn)?;
    ensure!(pending.is_empty(), "not applied: {}; run `onceword migrate`", pending.join(", "));
    ok("every migration is applied")
}

fn strangers(conn: &mut Connection) -> Outcome {
    let roles = privileges::strangers(conn)?.join(", ");
    ensure!(roles.is_empty(), "{roles} may do too much with Onceword's tables; run `onceword migrate`");
    ok("only Onceword's own roles can write to its tables")
}

fn upgrade(conn: &mut Connection) -> Outcome {
    match upgrade::read(conn)? {
        Upgrade::Finished => ok("finished"),
        Upgrade::Unfinished => ok("you can still roll back to 0.1.0; `onceword migrate --finish` ends that"),
        Upgrade::Overtaken => bail!(upgrade::OVERTAKEN),
    }
}

fn ring(operator: &Operator, conn: Option<&mut Connection>, name: RingName) -> Outcome {
    let ring = name.load(&operator.settings.keys)?;
    let held = format!("{} is active, of {} in the ring", ring.active().id(), ring.keys().len());
    let Some(conn) = conn else { return ok(held) };
    known_keys::check(conn, &name.held(&operator.settings.keys)?)?;
    let mut uses = name.uses(conn)?;
    let known = known_keys::list(conn, name.setting())?;
    uses.retain(|used| !known.iter().any(|key| key.id == used.key_id && key.is_retired));
    let lost = Vec::from_iter(uses.iter().filter_map(|used| {
        let id = KeyId::of(&used.key_id).filter(|id| ring.get(*id).is_none())?;
        Some(format!("key {id} is not in the ring, but is {}", describe_use(used)))
    }));
    ensure!(lost.is_empty(), "{}; restore it from a backup", lost.join("; "));
    ok(format!("{held}; no live row names another key"))
}

fn index(operator: &Operator, conn: Option<&mut Connection>) -> Outcome {
    let index = match conn {
        Some(conn) => operator.index_key(conn)?,
        None => IndexKey::from_settings(&operator.settings.keys)?,
    };
    ok(format!("{} is active", index.0.id()))
}

fn templates(conn: &mut Connection) -> Outcome {
    let published = templates::list(conn)?;
    let cache = TemplateCache::default();
    for version in &published {
        let compiled = cache.load(conn, &version.app, version.kind, &version.version)?.transpose();
        compiled.map_err(|error| anyhow!("{}{error}", prefix(&version.app)))?;
    }
    for (kind, version) in built_in_kinds().iter().filter_map(|&kind| Some((kind, first_built_in(kind)?))) {
        let missing = || format!("{kind} {version} is not published; run `onceword migrate`");
        cache.cached(&AppName::default(), kind, version).with_context(missing)??;
    }
    leaks(conn, &published)?
        .map_or_else(|| ok(format!("all {} published versions compile", published.len())), Ok)
}

/// A version can never be deleted, so one that is in no rollout is only a warning.
fn leaks(conn: &mut Connection, published: &[PublishedVersion]) -> anyhow::Result<Option<(Status, String)>> {
    let mut status = Status::Warning;
    let mut found = Vec::new();
    for PublishedVersion { app, kind, version, .. } in published {
        let Some(leak) = onceword_publishing::leak_in(conn, app, *kind, version)? else { continue };
        let is_rolled_out =
            onceword_publishing::shares(conn, app, *kind)?.iter().any(|(name, _)| name == version);
        let remedy = if is_rolled_out {
            status = Status::Failed;
            "is rolled out: publish a mended version, and roll that out"
        } else {
            "is in no rollout, so it is sent only if a request names it"
        };
        found.push(format!("{}{leak}, and {remedy}.", prefix(app)));
    }
    Ok((!found.is_empty()).then(|| (status, found.join(" "))))
}

fn switches(conn: &mut Connection) -> Outcome {
    let mut set = Vec::new();
    for (app, switches) in switches::all(conn)? {
        let own = [
            switches.signups_paused.then(|| "signups are paused".to_owned()),
            switches.resends_paused.then(|| "resends are paused".to_owned()),
            (switches.admitted_percent < 100)
                .then(|| format!("{}% of signups are admitted", switches.admitted_percent)),
        ];
        set.extend(own.into_iter().flatten().map(|switch| prefix(&app) + &switch));
    }
    if set.is_empty() { ok("nothing is paused") } else { Ok((Status::Warning, set.join(", "))) }
}

fn outbox(operator: &Operator, conn: &mut Connection) -> Outcome {
    let late = outbox::count_unpublished(conn, RELAY_PATIENCE)?;
    let patience = RELAY_PATIENCE.as_secs();
    let has_broker = operator.settings.broker.is_set();
    let cause = match has_broker {
        true => "the relay is stopped, or cannot publish: see its /readyz",
        false => "`onceword serve` is stopped, or cannot keep up: see its /readyz",
    };
    ensure!(late == 0, "rows unpublished for over {patience} s: {late}; {cause}");
    // With a broker, its own check tells when nothing takes what was published.
    for &queue in Queue::ALL.iter().filter(|_| !has_broker) {
        if outbox::backlog(conn, queue)?.longest_due_seconds > RELAY_PATIENCE.as_secs_f64() {
            return Ok((
                Status::Warning,
                format!("{queue} mail has been due for over {patience} s; {cause}"),
            ));
        }
    }
    ok(format!("no row has waited {patience} s for the relay"))
}
