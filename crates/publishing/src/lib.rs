//! Publishing a template version and rolling it out, for the command and the console alike.

pub mod built_in_templates;
mod kinds;
mod sample;
mod template_cache;

use onceword_contracts::{AppName, MailKind};
use onceword_store::rollouts::Rollout;
use onceword_store::templates::{self, Publication};
use onceword_store::{Connection, Result, rollouts};
use onceword_templates::{NEWEST_BUILT_IN, Template, TemplateSource};

use crate::built_in_templates::StartingVersions;
use crate::kinds::Standing;
pub use crate::kinds::{kinds, with_built_in_kinds};
pub use crate::sample::Sample;
pub use crate::template_cache::{Compiled, DoesNotCompile, TemplateCache};

#[must_use]
pub enum PublishOutcome {
    Published,
    /// The first version of a kind, which everyone now gets.
    NewKind,
    AlreadyPublished,
    /// The name is taken by other content.
    Conflict,
    Refused(String),
}

/// Call it in a transaction. `source` must have passed `check`, and was copied from `base_version`.
pub fn publish(
    conn: &mut Connection,
    app: &AppName,
    source: &TemplateSource,
    base_version: Option<&str>,
) -> Result<PublishOutcome> {
    let TemplateSource { kind, version, files } = source;
    rollouts::lock(conn)?;
    let standing = kinds::standing(conn, app, source)?;
    if let Standing::Refused(reason) = standing {
        return Ok(PublishOutcome::Refused(reason));
    }
    built_in_templates::reserve(conn, app, *kind, version)?;
    Ok(
        match (
            templates::publish(conn, app, *kind, version, &source.digest(), files, base_version)?,
            standing,
        ) {
            (Publication::New, Standing::New) => {
                // It was published above.
                _ = rollouts::roll_out(conn, app, *kind, version, 100)?;
                PublishOutcome::NewKind
            }
            (Publication::New, _) => PublishOutcome::Published,
            (Publication::AlreadyPublished, _) => PublishOutcome::AlreadyPublished,
            (Publication::Conflict, _) => PublishOutcome::Conflict,
        },
    )
}

#[must_use]
pub enum RollOutOutcome {
    RolledOut,
    NotPublished,
    /// It passed an older `check`. The text says where the secret goes.
    Leaks(String),
}

pub fn roll_out(
    conn: &mut Connection,
    app: &AppName,
    source: &TemplateSource,
    percent: u8,
) -> Result<RollOutOutcome> {
    if let Some(leak) = leak(source).filter(|_| percent > 0) {
        return Ok(RollOutOutcome::Leaks(leak));
    }
    built_in_templates::reserve(conn, app, source.kind, &source.version)?;
    Ok(match rollouts::roll_out(conn, app, source.kind, &source.version, percent)? {
        rollouts::RollOutOutcome::RolledOut => RollOutOutcome::RolledOut,
        rollouts::RollOutOutcome::NotPublished => RollOutOutcome::NotPublished,
    })
}

/// [`leak`] for a published version.
pub fn leak_in(
    conn: &mut Connection,
    app: &AppName,
    kind: MailKind,
    version: &str,
) -> Result<Option<String>> {
    Ok(built_in_templates::find(conn, app, kind, version)?.as_ref().and_then(leak))
}

/// Names the version and the first place where its code or link could reach another host.
pub fn leak(source: &TemplateSource) -> Option<String> {
    if source.is_built_in() {
        return None;
    }
    let first = onceword_templates::leaks(source).into_iter().next()?;
    Some(format!("{} {} could leak its secret ({first})", source.kind, source.version))
}

/// What the recipients outside a rollout's share get. If a kind has no earlier version, they get this one too.
pub fn base_version<'a>(rollout: &'a Rollout, starting: Option<&'a str>) -> &'a str {
    rollout.base_version.as_deref().or(starting).unwrap_or(&rollout.version)
}

/// The versions that anyone gets, each with its percentage of recipients. Empty if the kind cannot be sent.
pub fn shares(conn: &mut Connection, app: &AppName, kind: MailKind) -> Result<Vec<(String, i32)>> {
    let starting = StartingVersions::read(conn)?;
    let starting = starting.of(app, kind);
    let Some(rollout) = rollouts::in_force(conn, app)?.into_iter().find(|rollout| rollout.kind == kind)
    else {
        return Ok(Vec::from_iter(starting.map(|version| (version.to_owned(), 100))));
    };
    let base = base_version(&rollout, starting).to_owned();
    if base == rollout.version {
        return Ok(vec![(base, 100)]);
    }
    let shares = [(rollout.version, rollout.percent), (base, 100 - rollout.percent)];
    Ok(shares.into_iter().filter(|(_, percent)| *percent > 0).collect())
}

/// The version that was rolled out last, and that somebody gets.
pub fn live(conn: &mut Connection, app: &AppName, kind: MailKind) -> Result<Option<TemplateSource>> {
    let Some((version, _)) = shares(conn, app, kind)?.into_iter().next() else { return Ok(None) };
    built_in_templates::find(conn, app, kind, &version)
}

/// Why requests that work now could be refused once `new` is rolled out, as one clause for each version in use.
pub fn changes_for_callers(conn: &mut Connection, app: &AppName, new: &Template) -> Result<Vec<String>> {
    let shares = shares(conn, app, new.kind())?;
    let mut changes = Vec::new();
    // A version that is already rolled out needs no check: callers use it.
    if shares.iter().any(|(version, _)| version == new.version()) {
        return Ok(changes);
    }
    for (version, _) in shares {
        let old = built_in_templates::find(conn, app, new.kind(), &version)?;
        let breaks = old.and_then(|old| Template::compile(&old).ok()).map(|old| new.breaks_callers_of(&old));
        if let Some(breaks) = breaks.filter(|breaks| !breaks.is_empty()) {
            changes.push(format!("unlike {version}, {} {}", new.version(), breaks.join(" and ")));
        }
    }
    Ok(changes)
}

/// A warning if `POST /v1/messages` would refuse more once `new` is rolled out. The older routes would not.
pub fn narrowing(conn: &mut Connection, app: &AppName, new: &Template) -> Result<Option<String>> {
    for (version, _) in shares(conn, app, new.kind())? {
        let old = built_in_templates::find(conn, app, new.kind(), &version)?;
        if old.and_then(|old| Template::compile(&old).ok()).is_some_and(|old| new.carries_less_than(&old)) {
            let needed =
                if new.takes_new_email() { "the new address" } else { "a link with an expiry, and no code" };
            return Ok(Some(format!(
                "{} has no `holds` in its manifest, so POST /v1/messages must give it {needed}; \
                 a copy of {NEWEST_BUILT_IN} has no such limit",
                new.version()
            )));
        }
    }
    Ok(None)
}

/// Also with a `%` after it.
pub fn parse_percent(typed: &str) -> Result<u8, &'static str> {
    let percent = typed.trim().trim_end_matches('%').trim_end().parse().ok();
    percent.filter(|percent| *percent <= 100).ok_or("expected a whole number from 0 to 100")
}
