//! Rolling a version out and back, for all of its kinds of mail at once. A second press changes nothing more.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::web::Path;
use askama::Template;
use onceword_contracts::AppName;
use onceword_publishing::RollOutOutcome;
use onceword_publishing::built_in_templates::{self, StartingVersions};
use onceword_settings::ConsoleRole::Editor;
use onceword_store::console::log;
use onceword_store::rollouts::{self, RollBackOutcome, Rollout};
use onceword_store::{CONTROLS_MAX_AGE, Connection, templates};
use onceword_templates::TemplateSource;
use serde::Deserialize;

use super::changes::{self, Changes, Languages};
use super::published::{Published, VersionPath, compiled};
use super::view::{Done, View};
use crate::error::{PageError, Result};
use crate::format::Text;
use crate::page::{self, Frame, see_other};
use crate::visit::Visit;

#[derive(Default, Deserialize)]
#[serde(default)]
struct RolloutForm {
    percent: String,
    /// Of the page's kind of mail alone.
    only: bool,
    /// The versions that were live when the person agreed to replace them.
    agreed: String,
    /// The version that a rollback is to return to.
    back_to: String,
}

/// A rollout, and what it would replace.
struct Plan {
    published: Published,
    percent: u8,
    mails: Vec<Replacement>,
    /// Why requests could be refused.
    for_callers: Vec<String>,
}

struct Replacement {
    new: TemplateSource,
    live: Option<TemplateSource>,
    /// What `new` was copied from.
    base: Option<TemplateSource>,
}

#[derive(Template)]
#[template(path = "rollout.html")]
struct QuestionPage {
    frame: Frame,
    name: String,
    path: String,
    form: RolloutForm,
    for_callers: Vec<String>,
    undone: Changes,
    lost_languages: Option<Languages>,
}

fn meant(visit: &Visit, conn: &mut Connection, published: &Published) -> Result<Vec<TemplateSource>> {
    if visit.form::<RolloutForm>()?.only {
        Ok(vec![published.source.clone()])
    } else {
        published.with_siblings(conn)
    }
}

impl Plan {
    fn read(visit: &Visit, conn: &mut Connection, path: &VersionPath) -> Result<Self> {
        let published = Published::read(visit, conn, path)?;
        let app = &published.app.name;
        let percent = onceword_publishing::parse_percent(&visit.form::<RolloutForm>()?.percent);
        let percent = percent
            .map_err(|_| PageError::Invalid("The share must be a whole number from 0 to 100.".into()))?;
        let mut mails = Vec::new();
        let mut for_callers = Vec::new();
        for new in meant(visit, conn, &published)? {
            let template = compiled(&new)?;
            let changes = onceword_publishing::changes_for_callers(conn, app, &template)?;
            let changes = changes.into_iter().chain(onceword_publishing::narrowing(conn, app, &template)?);
            for_callers.extend(changes.map(|change| format!("{}: {change}", new.kind.as_str().words())));
            let base = templates::base_version(conn, app, new.kind, &new.version)?;
            let base = base.map(|name| built_in_templates::find(conn, app, new.kind, &name)).transpose()?;
            mails.push(Replacement {
                live: onceword_publishing::live(conn, app, new.kind)?,
                base: base.flatten(),
                new,
            });
        }
        Ok(Self { published, percent, mails, for_callers })
    }

    fn replaced(&self) -> String {
        Vec::from_iter(self.mails.iter().flat_map(|mail| &mail.live).map(|live| live.version.as_str()))
            .join(" ")
    }

    /// The page that asks first, if anything speaks against the plan.
    fn question(&self, visit: &Visit) -> Result<Option<QuestionPage>> {
        let form: RolloutForm = visit.form()?;
        if self.percent == 0 || form.agreed == self.replaced() {
            return Ok(None);
        }
        let app = &self.published.app;
        let replacing = || self.mails.iter().filter_map(|mail| Some((mail, mail.live.as_ref()?)));
        let undone = replacing()
            .filter_map(|(mail, live)| Some(changes::undone(mail.base.as_ref()?, live, &mail.new, app)));
        let undone = Changes::of(&undone.flatten().collect(), app);
        let lost_languages =
            Languages::of(replacing().map(|(mail, live)| (live.kind, mail.new.languages_lost_from(live))));
        let is_harmless = undone.is_empty() && lost_languages.is_none() && self.for_callers.is_empty();
        Ok((!is_harmless).then(|| QuestionPage {
            frame: visit.frame("templates"),
            name: self.published.source.version.clone(),
            path: self.published.path(),
            form: RolloutForm { agreed: self.replaced(), ..form },
            for_callers: self.for_callers.clone(),
            undone,
            lost_languages,
        }))
    }

    fn carry_out(&self, visit: &Visit, conn: &mut Connection) -> Result<()> {
        let app = &self.published.app.name;
        rollouts::lock(conn)?;
        let in_force = rollouts::in_force(conn, app)?;
        let mut done = Vec::new();
        for Replacement { new, live, .. } in &self.mails {
            if in_force.iter().any(|it| is_of(it, new) && it.percent == i32::from(self.percent)) {
                continue;
            }
            if onceword_publishing::live(conn, app, new.kind)? != *live {
                return Err(PageError::Conflict(
                    "Somebody rolled out another version just now. Look at it first.".into(),
                ));
            }
            match onceword_publishing::roll_out(conn, app, new, self.percent)? {
                RollOutOutcome::RolledOut => done.push(new),
                RollOutOutcome::NotPublished => return Err(PageError::NotFound),
                RollOutOutcome::Leaks(leak) => {
                    return Err(PageError::Conflict(format!("{leak}. Copy it to a draft, and mend that.")));
                }
            }
        }
        record(visit, conn, app, "rolled out", &done, &format!("{}%", self.percent))
    }
}

pub async fn roll_out(visit: Visit, path: Path<VersionPath>) -> Result<HttpResponse> {
    let plan = visit.transaction("plan rollout", move |visit, conn| Plan::read(visit, conn, &path)).await?;
    let (question, plan) = visit.compute(move |visit| Ok((plan.question(visit)?, plan))).await?;
    if let Some(question) = question {
        return page::show_with(StatusCode::CONFLICT, &question);
    }
    let path = plan.published.path();
    visit.transaction("roll out", move |visit, conn| plan.carry_out(visit, conn)).await?;
    in_force(&path, Done::RolledOut).await
}

pub async fn roll_back(visit: Visit, path: Path<VersionPath>) -> Result<HttpResponse> {
    let path = visit.transaction("roll back", move |visit, conn| {
        let published = Published::read(visit, conn, &path)?;
        let app = &published.app.name;
        rollouts::lock(conn)?;
        let sources = meant(visit, conn, &published)?;
        let mut done = Vec::new();
        for source in &sources {
            // A second press must not undo the rollout before this one too.
            let Some(earlier) = way_back(conn, app, source)? else { continue };
            if let Some(leak) = onceword_publishing::leak(&earlier) {
                return Err(PageError::Conflict(format!("{leak}. Roll another version out instead.")));
            }
            done.extend(
                (rollouts::roll_back(conn, app, source.kind)? == RollBackOutcome::RolledBack)
                    .then_some(source),
            );
        }
        let live = onceword_publishing::live(conn, app, published.source.kind)?
            .map(|it| it.version)
            .unwrap_or_default();
        if done.is_empty() && live != visit.form::<RolloutForm>()?.back_to {
            return Err(PageError::Conflict("This version's rollout is no longer the one in force.".into()));
        }
        record(visit, conn, app, "rolled back", &done, &live)?;
        Ok(published.path())
    });
    in_force(&path.await?, Done::RolledBack).await
}

/// `None` unless this version's rollout is in force, and has another version to go back to.
pub fn way_back(
    conn: &mut Connection,
    app: &AppName,
    source: &TemplateSource,
) -> Result<Option<TemplateSource>> {
    let Some(own) = rollouts::in_force(conn, app)?.into_iter().find(|it| is_of(it, source)) else {
        return Ok(None);
    };
    let starting = StartingVersions::read(conn)?;
    let earlier = onceword_publishing::base_version(&own, starting.of(app, source.kind));
    Ok(built_in_templates::find(conn, app, source.kind, earlier)?.filter(|it| it.version != source.version))
}

fn is_of(rollout: &Rollout, source: &TemplateSource) -> bool {
    (rollout.kind, &rollout.version) == (source.kind, &source.version)
}

fn record(
    visit: &Visit,
    conn: &mut Connection,
    app: &AppName,
    action: &str,
    done: &[&TemplateSource],
    to: &str,
) -> Result<()> {
    let Some(first) = done.first() else { return Ok(()) };
    let kinds = Vec::from_iter(done.iter().map(|source| source.kind.as_str())).join(", ");
    Ok(log::append(
        conn,
        &visit.log_entry(Editor, Some(app), action, format!("{} to {to} ({kinds})", first.version)),
    )?)
}

/// Waits until every api has read the change.
async fn in_force(path: &str, done: Done) -> Result<HttpResponse> {
    tokio::time::sleep(CONTROLS_MAX_AGE).await;
    Ok(see_other(&View { done: Some(done), ..View::default() }.at(path)))
}
