//! The pages of the published versions.

use actix_web::HttpResponse;
use actix_web::web::Path;
use askama::Template;
use onceword_contracts::{AppName, MailKind, Timestamp};
use onceword_publishing::built_in_templates;
use onceword_settings::ConsoleRole::Editor;
use onceword_store::Connection;
use onceword_store::console::drafts::{self, DraftRow};
use serde::Deserialize;

use super::published::{Published, VersionPath, version_path};
use super::rollout::way_back;
use super::view::{Done, Preview, View, named};
use crate::error::Result;
use crate::format::{Options, Text, Time, listed};
use crate::page::{self, Frame};
use crate::visit::Visit;

#[derive(Default, Deserialize)]
#[serde(default)]
struct ListQuery {
    app: String,
    done: Option<Done>,
}

struct Listed {
    name: String,
    path: String,
    percent: Option<i32>,
    /// `None` for a built-in one.
    published_at: Option<Timestamp>,
}

#[derive(Template)]
#[template(path = "templates.html")]
struct ListPage {
    frame: Frame,
    done: Option<Done>,
    app: AppName,
    apps: Options,
    /// One row of each.
    drafts: Vec<DraftRow>,
    kinds: Vec<(MailKind, Vec<Listed>)>,
}

pub async fn list(visit: Visit) -> Result<HttpResponse> {
    page::show(&visit.transaction("list templates", read_list).await?)
}

fn read_list(visit: &Visit, conn: &mut Connection) -> Result<ListPage> {
    let apps = visit.apps(Editor)?;
    let ListQuery { app, done } = visit.form()?;
    let app = if app.is_empty() { &apps[0].name } else { &visit.app(Editor, &app)?.name };
    let published = built_in_templates::list(conn, app)?;
    let mut kinds = Vec::new();
    for kind in onceword_publishing::kinds(conn, app)? {
        let shares = onceword_publishing::shares(conn, app, kind)?;
        let versions = published.iter().rev().filter(|row| row.kind == kind).map(|row| Listed {
            name: row.version.clone(),
            path: version_path(app, kind, &row.version),
            percent: shares.iter().find(|(version, _)| *version == row.version).map(|(_, percent)| *percent),
            published_at: row.published_at.filter(|_| !onceword_templates::has_built_in(kind, &row.version)),
        });
        kinds.push((kind, versions.collect()));
    }
    let mut drafts: Vec<DraftRow> = Vec::new();
    for row in drafts::list(conn, app)? {
        match drafts.iter_mut().find(|known| known.version == row.version) {
            Some(known) => known.approved_digest = known.approved_digest.take().and(row.approved_digest),
            None => drafts.push(row),
        }
    }
    let apps = Options::new(apps.iter().map(|app| &app.name), app);
    Ok(ListPage { frame: visit.frame("templates"), done, app: app.clone(), apps, drafts, kinds })
}

#[derive(Template)]
#[template(path = "version.html")]
struct VersionPage {
    frame: Frame,
    done: Option<Done>,
    names_apps: bool,
    published: Published,
    /// All that have a version of this name.
    kinds: Vec<MailKind>,
    shares: Vec<(String, i32)>,
    /// The version that a rollback returns to, and a warning if that has fewer languages.
    way_back: Option<(String, Option<String>)>,
    preview: Preview,
}

impl VersionPage {
    fn link(&self, kind: &MailKind, version: &str) -> String {
        format!("{}{}", self.frame.root, version_path(&self.published.app.name, *kind, version))
    }
}

pub async fn show(visit: Visit, path: Path<VersionPath>) -> Result<HttpResponse> {
    let read = visit.transaction("read rollout", move |visit, conn| {
        let published = Published::read(visit, conn, &path)?;
        let Published { app, source } = &published;
        let kinds = Vec::from_iter(published.with_siblings(conn)?.iter().map(|it| it.kind));
        let shares = onceword_publishing::shares(conn, &app.name, source.kind)?;
        let way_back = way_back(conn, &app.name, source)?.map(|earlier| {
            let [then, now] = [&earlier, source].map(|it| it.languages().len());
            let loss = format!("{} has only {then} of this version’s {now} languages.", earlier.version);
            (earlier.version, (then < now).then_some(loss))
        });
        Ok((published, kinds, shares, way_back))
    });
    let (published, kinds, shares, way_back) = read.await?;
    let page = visit.compute(move |visit| {
        let Published { app, source } = &published;
        let view: View = visit.form()?;
        Ok(VersionPage {
            frame: visit.frame("templates"),
            done: view.done,
            names_apps: visit.console.settings.apps.are_several(),
            preview: Preview::new(published.path(), view.of(source, app), source, app),
            published,
            kinds,
            shares,
            way_back,
        })
    });
    page::show(&page.await?)
}
