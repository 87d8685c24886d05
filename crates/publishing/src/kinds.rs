//! The kinds of mail that an application has: the built-in ones, and those of which it published a version.

use std::collections::BTreeSet;

use onceword_contracts::{AppName, MailKind};
use onceword_store::{Connection, Result, templates};
use onceword_templates::{Template, TemplateSource, built_in_kinds};

use crate::built_in_templates;

/// For each application. A kind is a label of metrics.
const MAX_OWN_KINDS: usize = 32;

pub fn kinds(conn: &mut Connection, app: &AppName) -> Result<Vec<MailKind>> {
    let rows = templates::list(conn)?.into_iter();
    Ok(with_built_in_kinds(rows.filter(|row| row.app == *app).map(|row| row.kind)))
}

/// The built-in kinds, and then the other ones of `kinds`, once each and by name.
pub fn with_built_in_kinds(kinds: impl Iterator<Item = MailKind>) -> Vec<MailKind> {
    let own = BTreeSet::from_iter(kinds.filter(|kind| !built_in_kinds().contains(kind)));
    built_in_kinds().iter().copied().chain(own).collect()
}

pub(crate) enum Standing {
    Known,
    New,
    Refused(String),
}

/// Of the kind of a version that is about to be published.
pub(crate) fn standing(conn: &mut Connection, app: &AppName, source: &TemplateSource) -> Result<Standing> {
    let kind = source.kind;
    if built_in_kinds().contains(&kind) {
        return Ok(Standing::Known);
    }
    let Some(first) = templates::list(conn)?.into_iter().find(|row| row.app == *app && row.kind == kind)
    else {
        let has_room = kinds(conn, app)?.len() < built_in_kinds().len() + MAX_OWN_KINDS;
        let refusal =
            format!("{kind} would be a new kind, and an application has at most {MAX_OWN_KINDS} of its own");
        return Ok(if has_room { Standing::New } else { Standing::Refused(refusal) });
    };
    let holds = |source: &TemplateSource| Template::compile(source).ok().map(|template| template.holds());
    Ok(match built_in_templates::find(conn, app, kind, &first.version)?.as_ref().and_then(holds) {
        Some(first_holds) if Some(first_holds) != holds(source) => Standing::Refused(format!(
            "{kind} has `holds = \"{first_holds}\"` since {}, and its callers rely on that; other mail needs another kind",
            first.version
        )),
        _ => Standing::Known,
    })
}
