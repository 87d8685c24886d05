//! Beginning a draft, and discarding one. A second press of either button leads where the first did.

use actix_web::HttpResponse;
use actix_web::web::Path;
use onceword_contracts::MailKind;
use onceword_publishing::built_in_templates;
use onceword_settings::AppSettings;
use onceword_settings::ConsoleRole::Editor;
use onceword_store::console::{drafts, log};
use onceword_store::{Connection, rollouts};
use onceword_templates::{TemplateSource, is_version_name};
use serde::Deserialize;
use uuid::Uuid;

use super::approval::Approval;
use super::draft::{Draft, Mail};
use super::published::{Published, VersionPath};
use super::view::{Done, Tab, View};
use crate::error::{PageError, Result};
use crate::page::{see_other, with_query};
use crate::visit::Visit;

#[derive(Default, Deserialize)]
#[serde(default)]
struct DraftForm {
    app: String,
    name: String,
    revision: i32,
}

/// From what is live.
pub async fn begin(visit: Visit) -> Result<HttpResponse> {
    let path = visit.transaction("begin draft", |visit, conn| {
        let app = visit.app(Editor, &visit.form::<DraftForm>()?.app)?.clone();
        let live = onceword_publishing::live(conn, &app.name, MailKind::PASSWORD_RESET)?;
        create(visit, conn, app, vec![live.ok_or(PageError::NotFound)?])
    });
    // It has a button, and so shows a colour best.
    let view = View { tab: Some(Tab::Brand), kind: Some(MailKind::PASSWORD_RESET), ..View::default() };
    Ok(see_other(&view.at(&path.await?)))
}

pub async fn copy(visit: Visit, path: Path<VersionPath>) -> Result<HttpResponse> {
    let copied = visit.transaction("copy template", move |visit, conn| {
        let published = Published::read(visit, conn, &path)?;
        let view = View { kind: Some(published.source.kind), ..visit.form()? };
        let originals = published.with_siblings(conn)?;
        Ok(view.in_tab(Tab::Wording).at(&create(visit, conn, published.app, originals)?))
    });
    Ok(see_other(&copied.await?))
}

/// Gives the draft's path.
fn create(
    visit: &Visit,
    conn: &mut Connection,
    app: AppSettings,
    originals: Vec<TemplateSource>,
) -> Result<String> {
    let name = Vec::from_iter(visit.form::<DraftForm>()?.name.split_whitespace()).join("-");
    if !is_version_name(&name) {
        let rule = "A name has up to 40 letters from a to z, digits, dots or hyphens, such as spring-2.";
        return Err(PageError::Invalid(rule.into()));
    }
    // Nobody else can now take the name.
    rollouts::lock(conn)?;
    if built_in_templates::list(conn, &app.name)?.iter().any(|it| it.version == name) {
        return Err(PageError::Conflict(format!(
            "A version named {name} exists, and never changes. Choose another name."
        )));
    }
    let twins = Vec::from_iter(drafts::list(conn, &app.name)?.into_iter().filter(|row| row.version == name));
    if let Some(twin) = twins.first() {
        let is_from_these = twins.iter().all(|row| originals.iter().any(|it| it.version == row.base_version));
        return match is_from_these && twin.revision == 1 && twin.authors == [visit.person.name.clone()] {
            true => Ok(format!("/drafts/{}", twin.id)),
            false => Err(PageError::Conflict(
                "A draft has this name already. Open it, or choose another name.".into(),
            )),
        };
    }
    let from = format!(" from {}", originals[0].version);
    let id = Uuid::now_v7();
    let mut mails = Vec::new();
    for base in originals {
        let is_live = onceword_publishing::live(conn, &app.name, base.kind)?.is_some_and(|it| it == base);
        let changed = (!is_live).then(|| base.renamed(&name)).transpose();
        let changed = changed
            .map_err(|fault| PageError::Conflict(format!("This version cannot be copied: {fault}.")))?;
        mails.push(Mail { base, changed, row: mails.is_empty().then_some(id) });
    }
    let mut draft =
        Draft { id, app, name, revision: 1, approval: Approval::default(), mails, is_edited: false };
    match draft.changed().count() {
        0 => draft.approval.join(&visit.person),
        _ => draft.approval.note_change(&visit.person),
    }
    draft.store(conn)?;
    log::append(conn, &draft.log_entry(visit, "began the draft", &from))?;
    Ok(draft.path())
}

pub async fn discard(visit: Visit, id: Path<String>) -> Result<HttpResponse> {
    let app = visit.transaction("discard draft", move |visit, conn| {
        let form: DraftForm = visit.form()?;
        let draft = match Draft::read(visit, conn, &id) {
            Err(PageError::NotFound) => {
                let app = &visit.app(Editor, &form.app)?.name;
                let is_published =
                    built_in_templates::list(conn, app)?.iter().any(|it| it.version == form.name);
                return if is_published { Err(PageError::NotFound) } else { Ok(app.clone()) };
            }
            draft => draft?,
        };
        draft.require_seen(visit, form.revision)?;
        drafts::delete(conn, &draft.app.name, &draft.name)?;
        log::append(conn, &draft.log_entry(visit, "discarded the draft", ""))?;
        Ok(draft.app.name)
    });
    Ok(see_other(&with_query(
        "/templates",
        &[("app", app.await?.as_str()), ("done", Done::Discarded.as_str())],
    )))
}
