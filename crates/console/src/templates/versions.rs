//! The published versions, and who gets each.

use actix_web::HttpResponse;
use onceword_publishing::RollOutOutcome;
use onceword_publishing::built_in_templates::{self, StartingVersions};
use onceword_settings::ConsoleRole::Editor;
use onceword_store::console::{drafts, log};
use onceword_store::rollouts::{self, RollBackOutcome};
use onceword_store::{CONTROLS_MAX_AGE, Connection};
use onceword_templates::Template;
use serde_json::json;

use super::document::{Document, merged, sample, version_path};
use crate::page_error::{PageError, Result};
use crate::pages::see_other;
use crate::visit::Visit;

pub async fn list(visit: Visit) -> Result<HttpResponse> {
    let values = visit.transaction("list templates", |visit, conn| {
        let apps = visit.apps(Editor)?;
        let app = match visit.field("app") {
            "" => &apps[0].name,
            name => &visit.app(Editor, name)?.name,
        };
        let published = built_in_templates::list(conn, app)?;
        let mut kinds = Vec::new();
        for kind in onceword_publishing::kinds(conn, app)? {
            let shares = onceword_publishing::shares(conn, app, kind)?;
            let versions = published.iter().rev().filter(|row| row.kind == kind).map(|row| {
                let percent = shares.iter().find(|(version, _)| *version == row.version).map(|(_, percent)| percent);
                let path = version_path(app, kind, &row.version);
                json!({ "name": row.version, "path": path, "percent": percent, "published_at": row.published_at })
            });
            kinds.push(json!({ "name": kind, "versions": Vec::from_iter(versions) }));
        }
        Ok(json!({
            "app": app, "apps": Vec::from_iter(apps.iter().map(|app| &app.name)), "kinds": kinds,
            "drafts": drafts::list(conn, app)?, "done": visit.field("done"),
        }))
    });
    Ok(visit.show("templates.html", values.await?))
}

pub async fn show(visit: Visit) -> Result<HttpResponse> {
    let document = Document::load(&visit).await?;
    let asked = visit.clone();
    let (document, template, preview) = visit.console.compute(move |_| {
        let template = compiled(&document)?;
        let locale = document.locale(&asked, &template);
        let mail = sample(&asked).render(&template, &locale, &document.app).ok();
        let subject = mail.map(|mail| mail.subject);
        let preview = json!({ "locale": locale, "locales": Vec::from_iter(template.locales()), "subject": subject, "cases": template.sample_cases() });
        Ok((document, template, preview))
    }).await?;
    let values = visit.transaction("read rollout", move |visit, conn| {
        let app = &document.app.name;
        let kind = document.source.kind;
        let earlier = rolls_back_to(conn, &document)?;
        let then =
            earlier.as_ref().map(|earlier| built_in_templates::find(conn, app, kind, earlier)).transpose()?;
        let languages_then =
            then.flatten().and_then(|then| Some(Template::compile(&then).ok()?.locales().count()));
        let rollout = json!({
            "shares": onceword_publishing::shares(conn, app, kind)?,
            "rolls_back_to": earlier,
            "languages_then": languages_then,
            "narrowing": onceword_publishing::narrowing(conn, app, &template)?,
            "changes_for_callers": onceword_publishing::changes_for_callers(conn, &document.app.name, &template)?,
        });
        Ok(merged(merged(document.values(visit), preview), rollout))
    });
    Ok(visit.show("version.html", values.await?))
}

pub async fn roll_out(visit: Visit) -> Result<HttpResponse> {
    let document = Document::load(&visit).await?;
    let percent = onceword_publishing::parse_percent(visit.field("percent"));
    let percent =
        percent.map_err(|_| PageError::Invalid("The share must be a whole number from 0 to 100.".into()))?;
    let (template, document) = visit.console.compute(move |_| Ok((compiled(&document)?, document))).await?;
    let path = visit.transaction("roll out", move |visit, conn| {
        let changes = onceword_publishing::changes_for_callers(conn, &document.app.name, &template)?;
        if !changes.is_empty() && visit.field("callers_are_ready").is_empty() {
            let changes = changes.join("; ");
            return Err(PageError::Conflict(format!(
                "Requests could be refused: {changes}. Confirm that the application is ready."
            )));
        }
        match onceword_publishing::roll_out(conn, &document.app.name, &document.source, percent)? {
            RollOutOutcome::RolledOut => {}
            RollOutOutcome::NotPublished => return Err(PageError::NotFound),
            RollOutOutcome::Leaks(leak) => {
                return Err(PageError::Conflict(format!("{leak}. Copy it to a draft, and mend that.")));
            }
        }
        log::append(conn, &document.log_entry(visit, "rolled out", &format!(" to {percent}%")))?;
        Ok(document.path())
    });
    in_force(&path.await?, "rolled-out").await
}

pub async fn roll_back(visit: Visit) -> Result<HttpResponse> {
    let path = visit.transaction("roll back", |visit, conn| {
        let document = Document::read(visit, conn)?;
        rollouts::lock(conn)?;
        // A second press must not undo the rollout before this one too.
        let not_in_force =
            || PageError::Conflict("This version's rollout is no longer the one in force.".into());
        let earlier = rolls_back_to(conn, &document)?.ok_or_else(not_in_force)?;
        if let Some(leak) =
            onceword_publishing::leak_in(conn, &document.app.name, document.source.kind, &earlier)?
        {
            return Err(PageError::Conflict(format!("{leak}. Roll another version out instead.")));
        }
        if rollouts::roll_back(conn, &document.app.name, document.source.kind)? == RollBackOutcome::NoRollout
        {
            return Err(not_in_force());
        }
        log::append(conn, &document.log_entry(visit, "rolled back", &format!(" to {earlier}")))?;
        Ok(document.path())
    });
    in_force(&path.await?, "rolled-back").await
}

/// Waits until every api has read the change.
async fn in_force(path: &str, done: &str) -> Result<HttpResponse> {
    tokio::time::sleep(CONTROLS_MAX_AGE).await;
    Ok(see_other(&format!("{path}?done={done}")))
}

/// `None` unless this version's rollout is in force, and has another version to go back to.
fn rolls_back_to(conn: &mut Connection, Document { app, source, .. }: &Document) -> Result<Option<String>> {
    let mut rollouts = rollouts::in_force(conn, &app.name)?.into_iter();
    let own = rollouts.find(|rollout| (rollout.kind, &rollout.version) == (source.kind, &source.version));
    let starting = StartingVersions::read(conn)?;
    let starting = starting.of(&app.name, source.kind);
    let earlier = own.map(|rollout| onceword_publishing::base_version(&rollout, starting).to_owned());
    Ok(earlier.filter(|earlier| *earlier != source.version))
}

pub(super) fn compiled(document: &Document) -> Result<Template> {
    Template::compile(&document.source)
        .map_err(|faults| PageError::Conflict(format!("This version does not compile: {faults}")))
}
