//! Which of the built-in template versions an application has, and which one it starts on.
//!
//! Each kind's first version is a row of `default`. The others can come from the program, and get a row when a
//! rollout needs one. So can all of another application's, since it comes and goes with the settings.

use onceword_contracts::{AppName, MailKind, Timestamp};
use onceword_store::templates::{self, Publication, PublishedVersion};
use onceword_store::{Connection, Result, rollouts};
use onceword_templates::{
    TemplateSource, all_built_in, built_in_kinds, first_built_in, has_built_in, is_version_name,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Deployment {
    /// It stores every version, and starts on the newest.
    New,
    /// It stays on the version that it uses, and stores no later one: after a rollback, the previous release's
    /// `doctor` would fail on that row.
    Upgraded,
}

/// `built_in` is oldest first. Returns the versions whose names the operator has given to other content.
/// Those are left as they are.
pub fn publish<'a>(
    conn: &mut Connection,
    built_in: &'a [TemplateSource],
    deployment: Deployment,
) -> Result<Vec<&'a TemplateSource>> {
    let app = &AppName::default();
    let mut name_taken = Vec::new();
    for source in built_in {
        let TemplateSource { kind, version, files } = source;
        let is_taken = if deployment == Deployment::New || is_first(source) {
            templates::publish(conn, app, *kind, version, &source.digest(), files, None)?
                == Publication::Conflict
        } else {
            templates::files(conn, app, *kind, version)?.is_some_and(|stored| stored != *files)
        };
        name_taken.extend(is_taken.then_some(source));
    }
    if deployment == Deployment::New {
        let newest =
            built_in_kinds().iter().filter_map(|kind| built_in.iter().rfind(|source| source.kind == *kind));
        for source in newest.filter(|source| !is_first(source)) {
            // It was published above.
            _ = rollouts::roll_out(conn, app, source.kind, &source.version, 100)?;
        }
        rollouts::mark_as_start(conn)?;
    }
    Ok(name_taken)
}

/// The versions that applications use while they have no rollout. Not the newest, since an upgrade must not
/// change anyone's mail.
#[derive(Debug, Clone, Default)]
pub struct StartingVersions {
    of_deployment: Option<String>,
}

impl StartingVersions {
    pub fn read(conn: &mut Connection) -> Result<Self> {
        Ok(Self { of_deployment: rollouts::start_version(conn)? })
    }

    /// `None` for a kind of the operator's own.
    pub fn of(&self, app: &AppName, kind: MailKind) -> Option<&str> {
        let first = first_built_in(kind)?;
        // `onceword-2` came with applications.
        let preferred = self.of_deployment.as_deref().unwrap_or("onceword-2");
        Some(if !app.is_default() && has_built_in(kind, preferred) { preferred } else { first })
    }
}

/// A version that the application has: one that it published, or a built-in one.
pub fn find(
    conn: &mut Connection,
    app: &AppName,
    kind: MailKind,
    version: &str,
) -> Result<Option<TemplateSource>> {
    if !is_version_name(version) {
        return Ok(None);
    }
    let published = templates::files(conn, app, kind, version)?;
    let published = published.map(|files| TemplateSource { kind, version: version.to_owned(), files });
    Ok(published.or_else(|| from_program(app, kind, version)))
}

pub struct Version {
    pub kind: MailKind,
    pub version: String,
    pub digest: String,
    /// `None` for a built-in version that has no row.
    pub published_at: Option<Timestamp>,
}

/// Every version that [`find`] finds: a kind's built-in ones and then its others, each oldest first.
pub fn list(conn: &mut Connection, app: &AppName) -> Result<Vec<Version>> {
    let rows = Vec::from_iter(templates::list(conn)?.into_iter().filter(|row| row.app == *app));
    let mut without_row = in_program(app);
    without_row
        .retain(|source| !rows.iter().any(|row| (row.kind, &row.version) == (source.kind, &source.version)));
    let without_row = without_row.into_iter().map(|source| Version {
        kind: source.kind,
        digest: source.digest(),
        version: source.version,
        published_at: None,
    });
    let rows = rows.into_iter().map(|PublishedVersion { kind, version, digest, published_at, .. }| Version {
        kind,
        version,
        digest,
        published_at: Some(published_at),
    });
    let mut versions = Vec::from_iter(without_row.chain(rows));
    let built_in = all_built_in();
    versions.sort_by_key(|it| {
        let is_it = |source: &TemplateSource| source.kind == it.kind && source.version == it.version;
        built_in.iter().position(is_it).unwrap_or(usize::MAX)
    });
    Ok(versions)
}

/// If `version` is a built-in one that has no row yet, stores it. A rollout can then name it, and no other
/// content can take its name.
pub fn reserve(conn: &mut Connection, app: &AppName, kind: MailKind, version: &str) -> Result<()> {
    let Some(source) = from_program(app, kind, version) else { return Ok(()) };
    templates::publish(conn, app, kind, version, &source.digest(), &source.files, None).map(drop)
}

fn from_program(app: &AppName, kind: MailKind, version: &str) -> Option<TemplateSource> {
    in_program(app).into_iter().find(|source| source.kind == kind && source.version == version)
}

fn in_program(app: &AppName) -> Vec<TemplateSource> {
    Vec::from_iter(all_built_in().into_iter().filter(|source| !(app.is_default() && is_first(source))))
}

fn is_first(source: &TemplateSource) -> bool {
    first_built_in(source.kind) == Some(&source.version)
}
