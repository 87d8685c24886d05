//! Which template version Onceword chooses for each kind of mail.

use std::collections::{BTreeMap, BTreeSet};

use diesel::dsl::exists;
use diesel::prelude::*;
use onceword_contracts::{AppName, MailKind};

use crate::functions::{onceword_now, pg_advisory_xact_lock};
use crate::tables::{rollout_steps, template_versions};
use crate::{Connection, Result, app_names};

/// `percent` of recipients get `version`; the others get `base_version`.
#[derive(Debug, Clone)]
pub struct Rollout {
    pub kind: MailKind,
    pub version: String,
    pub percent: i32,
    /// The last version that reached 100%. `None` means the built-in one.
    pub base_version: Option<String>,
}

#[must_use]
#[derive(Debug, PartialEq, Eq)]
pub enum RollOutOutcome {
    RolledOut,
    NotPublished,
}

#[must_use]
#[derive(Debug, PartialEq, Eq)]
pub enum RollBackOutcome {
    RolledBack,
    NoRollout,
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = rollout_steps)]
struct RolloutStep {
    id: i64,
    kind: String,
    version: String,
    percent: i32,
}

/// A kind that is missing uses its built-in version.
pub fn in_force(conn: &mut Connection, app: &AppName) -> Result<Vec<Rollout>> {
    Ok(all_in_force(conn)?.remove(app).unwrap_or_default())
}

/// Like [`in_force`], for every application that has a rollout.
pub fn all_in_force(conn: &mut Connection) -> Result<BTreeMap<AppName, Vec<Rollout>>> {
    let rollouts = |steps: &[RolloutStep]| {
        let rollout = |kind: MailKind| {
            let (since_base, base) = split_at_base(steps, kind);
            let RolloutStep { version, percent, .. } = since_base.first()?;
            let base_version = base.map(|base| base.version.clone());
            Some(Rollout { kind, version: version.clone(), percent: *percent, base_version })
        };
        let kinds = BTreeSet::from_iter(steps.iter().filter_map(|step| step.kind.parse().ok()));
        Vec::from_iter(kinds.into_iter().filter_map(rollout))
    };
    Ok(standing_steps(conn)?.into_iter().map(|(app, steps)| (app, rollouts(&steps))).collect())
}

pub fn roll_out(
    conn: &mut Connection,
    app: &AppName,
    kind: MailKind,
    version: &str,
    percent: u8,
) -> Result<RollOutOutcome> {
    let version = &app_names::stored(app, version);
    let published = template_versions::table.find((kind.as_str(), version));
    if !diesel::select(exists(published)).get_result::<bool>(conn)? {
        return Ok(RollOutOutcome::NotPublished);
    }
    diesel::insert_into(rollout_steps::table)
        .values((
            rollout_steps::kind.eq(kind.as_str()),
            rollout_steps::version.eq(version),
            rollout_steps::percent.eq(i32::from(percent)),
        ))
        .execute(conn)?;
    Ok(RollOutOutcome::RolledOut)
}

/// In a new deployment, marks the rollouts so far as those that it began with.
pub fn mark_as_start(conn: &mut Connection) -> Result<()> {
    diesel::update(rollout_steps::table).set(rollout_steps::is_start.eq(true)).execute(conn)?;
    Ok(())
}

/// The version that the deployment began with, even if it was rolled back. Earlier releases did not record it.
pub fn start_version(conn: &mut Connection) -> Result<Option<String>> {
    let start = rollout_steps::table.filter(rollout_steps::is_start).select(rollout_steps::version);
    Ok(start.first(conn).optional()?)
}

/// Makes a look at the rollouts and a change of them one step. It lasts until the transaction ends.
pub fn lock(conn: &mut Connection) -> Result<()> {
    diesel::select(pg_advisory_xact_lock(i64::from_be_bytes(*b"rollouts"))).execute(conn)?;
    Ok(())
}

/// Gives everyone the base version again.
pub fn roll_back(conn: &mut Connection, app: &AppName, kind: MailKind) -> Result<RollBackOutcome> {
    let steps = standing_steps(conn)?.remove(app).unwrap_or_default();
    let (since_base, _) = split_at_base(&steps, kind);
    let undone = diesel::update(rollout_steps::table)
        .filter(rollout_steps::id.eq_any(since_base.iter().map(|step| step.id)))
        .filter(rollout_steps::rolled_back_at.is_null())
        .set(rollout_steps::rolled_back_at.eq(onceword_now().nullable()))
        .execute(conn)?;
    Ok(if undone > 0 { RollBackOutcome::RolledBack } else { RollBackOutcome::NoRollout })
}

/// The steps that are not rolled back, newest first. Each is an operator's command, so they are few.
fn standing_steps(conn: &mut Connection) -> Result<BTreeMap<AppName, Vec<RolloutStep>>> {
    let standing = rollout_steps::table.filter(rollout_steps::rolled_back_at.is_null());
    let mut by_app = BTreeMap::<_, Vec<_>>::new();
    for step in
        standing.select(RolloutStep::as_select()).order(rollout_steps::id.desc()).load::<RolloutStep>(conn)?
    {
        let (app, version) = app_names::split(&step.version);
        by_app.entry(app).or_default().push(RolloutStep { version: version.into(), ..step });
    }
    Ok(by_app)
}

/// A kind's steps since its base, and the base: the newest step that gave everyone a version other than the one
/// in force.
fn split_at_base(steps: &[RolloutStep], kind: MailKind) -> (Vec<&RolloutStep>, Option<&RolloutStep>) {
    let mut since_base: Vec<&RolloutStep> = Vec::new();
    for step in steps.iter().filter(|step| step.kind == kind.as_str()) {
        if step.percent == 100 && since_base.first().is_some_and(|newest| newest.version != step.version) {
            return (since_base, Some(step));
        }
        since_base.push(step);
    }
    (since_base, None)
}
