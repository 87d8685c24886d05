//! Reviewing, approving and publishing a draft. Both steps name the digest of the content that the person saw.

use actix_web::HttpResponse;
use actix_web::web::Path;
use askama::Template;
use onceword_contracts::MailKind;
use onceword_publishing::{PublishOutcome, built_in_templates};
use onceword_settings::ConsoleRole::Editor;
use onceword_store::Connection;
use onceword_store::console::{drafts, log};
use onceword_templates::TemplateSource;
use serde::Deserialize;

use super::changes::{self, Changes, Languages};
use super::draft::Draft;
use super::findings::Findings;
use super::lines::{self, ChangedFile};
use super::published::version_path;
use super::view::{Done, Preview, View, named};
use crate::error::{PageError, Result};
use crate::format::{Options, Text, listed};
use crate::page::{self, Frame, see_other};
use crate::visit::Visit;

const DIGEST_CHARS_LOGGED: usize = 12;

#[derive(Default, Deserialize)]
#[serde(default)]
struct SeenForm {
    digest: String,
    app: String,
    name: String,
}

/// What the person who looks at the page can do.
#[derive(PartialEq, Eq)]
enum Step {
    Change,
    Mend,
    Approve,
    AskAnother,
    Publish,
}

#[derive(Template)]
#[template(path = "review.html")]
struct ReviewPage {
    frame: Frame,
    names_apps: bool,
    draft: Draft,
    step: Step,
    /// Whose changes the person can approve.
    others: String,
    has_own_changes: bool,
    findings: Findings,
    kinds: Options,
    /// The draft's, and what its readers get now.
    preview: Preview,
    live: Preview,
    live_name: String,
    changes: Changes,
    undone: Changes,
    added_languages: Option<Languages>,
    lost_languages: Option<Languages>,
    files: Vec<ChangedFile>,
}

pub async fn show(visit: Visit, id: Path<String>) -> Result<HttpResponse> {
    let read = visit.transaction("read draft", move |visit, conn| {
        let draft = Draft::read(visit, conn, &id)?;
        let mut live = Vec::new();
        for mail in &draft.mails {
            live.push(
                onceword_publishing::live(conn, &draft.app.name, mail.kind())?.unwrap_or(mail.base.clone()),
            );
        }
        Ok((draft, live))
    });
    let (draft, live) = read.await?;
    page::show(&visit.compute(move |visit| page_of(visit, draft, &live)).await?)
}

/// `live` has a version for each of the draft's mails.
fn page_of(visit: &Visit, draft: Draft, live: &[TemplateSource]) -> Result<ReviewPage> {
    let app = &draft.app;
    let frame = visit.frame("templates");
    let changed = Vec::from_iter(draft.mails.iter().zip(live).filter(|(mail, _)| mail.changed.is_some()));
    let mut compared = Vec::new();
    let mut undone = Vec::new();
    let mut files = Vec::new();
    for (mail, live) in &changed {
        let completed = mail.completed();
        compared.extend(changes::between(live, &completed, app));
        undone.extend(changes::undone(&mail.base, live, &completed, app));
        lines::add_changes(&mut files, live, mail.source());
    }
    let changes = Changes::of(&compared, app);
    let added = |new: &TemplateSource, old: &TemplateSource| {
        let known = old.languages();
        new.languages().into_iter().filter(|tag| !known.contains(tag)).map(str::to_owned).collect()
    };
    let added_languages =
        Languages::of(changed.iter().map(|(mail, live)| (mail.kind(), added(mail.source(), live))));
    let lost = changed.iter().map(|(mail, live)| (mail.kind(), mail.source().languages_lost_from(live)));

    let view = first_look(visit.form()?, &changes, added_languages.as_ref());
    let mail = draft.mail(view.kind);
    let view = view.of(mail.source(), app);
    let old = live.iter().find(|live| live.kind == mail.kind()).unwrap_or(&mail.base);
    let old_path = version_path(&app.name, old.kind, &old.version);
    let findings = Findings::of(&draft, &frame.root, None);
    let others = draft.approval.waiting(&visit.person, false);
    Ok(ReviewPage {
        names_apps: visit.console.settings.apps.are_several(),
        step: match &others[..] {
            _ if changed.is_empty() => Step::Change,
            _ if !findings.faults.is_empty() => Step::Mend,
            _ if may_publish(visit, &draft) => Step::Publish,
            [] => Step::AskAnother,
            _ => Step::Approve,
        },
        others: listed(&others),
        has_own_changes: !draft.approval.waiting(&visit.person, true).is_empty(),
        kinds: Options::labelled(changed.iter().map(|(mail, _)| mail.kind()), mail.kind(), str::words),
        live: Preview::new(old_path, view.clone().of(old, app), old, app),
        live_name: old.version.clone(),
        preview: Preview::new(draft.path(), view, &mail.completed(), app),
        undone: Changes::of(&undone, app),
        lost_languages: Languages::of(lost),
        frame,
        findings,
        changes,
        added_languages,
        files,
        draft,
    })
}

/// Unless a mail is chosen, the pictures are of one in which something changes.
fn first_look(asked: View, changes: &Changes, added: Option<&Languages>) -> View {
    let of_one_language = changes.leading.iter().filter(|group| group.locales.len() == 1);
    let changed = of_one_language.min_by_key(|group| group.kinds.len()).or(changes.leading.first());
    let changed =
        changed.map(|group| (&group.kinds, group.locales.first().filter(|_| group.locales.len() == 1)));
    match added.map(|added| (&added.kinds, added.tags.first())).or(changed) {
        Some((kinds, locale)) if asked.kind.is_none() => {
            // It has a button, and so shows a design best.
            let kind = kinds.iter().find(|kind| **kind == MailKind::PASSWORD_RESET).or(kinds.first());
            View { kind: kind.copied(), locale: locale.cloned().unwrap_or_default(), ..asked }
        }
        _ => asked,
    }
}

fn may_publish(visit: &Visit, draft: &Draft) -> bool {
    !visit.console.settings.console.require_approval || draft.approval.is_complete()
}

pub async fn approve(visit: Visit, id: Path<String>) -> Result<HttpResponse> {
    require_passing(&visit, &id).await?;
    let path = visit.transaction("approve draft", move |visit, conn| {
        let mut draft = as_seen(visit, conn, &id)?;
        if !draft.approval.waiting(&visit.person, false).is_empty() {
            draft.approval.approve(&visit.person);
            draft.store(conn)?;
            log::append(conn, &draft.log_entry(visit, "approved", &for_log(&draft)))?;
        } else if !draft.approval.is_complete() && !draft.approval.has_approved(&visit.person) {
            return Err(PageError::Forbidden(
                "These changes are yours, so another editor must approve them.".into(),
            ));
        }
        Ok(draft.path())
    });
    Ok(see_other(&format!("{}/review", path.await?)))
}

pub async fn publish(visit: Visit, id: Path<String>) -> Result<HttpResponse> {
    let published = async {
        require_passing(&visit, &id).await?;
        visit.transaction("publish draft", move |visit, conn| publish_all(visit, conn, &id)).await
    };
    let path = match published.await {
        Err(PageError::NotFound) => visit.transaction("find version", published_already).await?,
        path => path?,
    };
    Ok(see_other(&View { done: Some(Done::Published), ..View::default() }.at(&path)))
}

fn publish_all(visit: &Visit, conn: &mut Connection, id: &str) -> Result<String> {
    let draft = as_seen(visit, conn, id)?;
    if !may_publish(visit, &draft) {
        return Err(PageError::Forbidden(
            "An editor who did not make a change must approve it first.".into(),
        ));
    }
    for (source, base) in draft.changed() {
        match onceword_publishing::publish(conn, &draft.app.name, source, Some(&base.version))? {
            PublishOutcome::Published | PublishOutcome::NewKind | PublishOutcome::AlreadyPublished => {}
            PublishOutcome::Refused(reason) => return Err(PageError::Conflict(format!("{reason}."))),
            PublishOutcome::Conflict => {
                return Err(PageError::Conflict(format!(
                    "Another version has been published as {} meanwhile.",
                    draft.name
                )));
            }
        }
    }
    drafts::delete(conn, &draft.app.name, &draft.name)?;
    let approval = draft.approval.approved_by.as_ref().map(|names| format!(", approved by {names}"));
    let authors = draft.approval.authors.join(" and ");
    let more = format!("{}, written by {authors}{}", for_log(&draft), approval.unwrap_or_default());
    log::append(conn, &draft.log_entry(visit, "published", &more))?;
    Ok(version_path(&draft.app.name, draft.mail(None).kind(), &draft.name))
}

/// A second press finds no draft, but its content under its name.
fn published_already(visit: &Visit, conn: &mut Connection) -> Result<String> {
    let SeenForm { digest, app, name } = visit.form()?;
    let app = &visit.app(Editor, &app)?.name;
    let first = digest.split(' ').next().unwrap_or_default();
    let version =
        built_in_templates::list(conn, app)?.into_iter().find(|it| it.version == name && it.digest == first);
    Ok(version_path(app, version.ok_or(PageError::NotFound)?.kind, &name))
}

fn for_log(draft: &Draft) -> String {
    let digests = draft
        .changed()
        .map(|(source, _)| format!("{} {:.DIGEST_CHARS_LOGGED$}", source.kind, source.digest()));
    format!(" ({})", Vec::from_iter(digests).join(", "))
}

/// Runs `check` outside any transaction. [`as_seen`] then holds that the content is still the same.
async fn require_passing(visit: &Visit, id: &str) -> Result<()> {
    let id = id.to_owned();
    let draft = visit.transaction("read draft", move |visit, conn| as_seen(visit, conn, &id)).await?;
    visit.compute(move |_| Findings::of(&draft, "", None).require_passing()).await
}

fn as_seen(visit: &Visit, conn: &mut Connection, id: &str) -> Result<Draft> {
    let draft = Draft::read(visit, conn, id)?;
    let why = match draft.digest() {
        digest if digest.is_empty() => "This draft changes nothing yet.",
        digest if digest == visit.form::<SeenForm>()?.digest => return Ok(draft),
        _ => "The draft has changed since you looked at it. Go back, reload, and review it again.",
    };
    Err(PageError::Conflict(why.into()))
}
