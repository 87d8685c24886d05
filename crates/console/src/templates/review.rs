//! Approving and publishing a draft. A template sees each reset link, so its author could send them elsewhere.
//! Both steps therefore name the digest of the content that the person saw.

use std::collections::BTreeSet;
use std::time::Duration;

use actix_web::HttpResponse;
use onceword_publishing::PublishOutcome;
use onceword_store::Connection;
use onceword_store::console::drafts::{self, Draft};
use onceword_store::console::log;
use onceword_templates::{Template, TemplateSource, check_draft};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::document::{Document, merged, version_path};
use super::findings::{Findings, check_fails};
use crate::page_error::{PageError, Result};
use crate::pages::see_other;
use crate::visit::Visit;

/// After this long a file's comparison is still complete, but no longer the shortest.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);
const CONTEXT_LINES: usize = 2;
const DIGEST_CHARS_LOGGED: usize = 12;

pub async fn show(visit: Visit) -> Result<HttpResponse> {
    let (document, base) = Document::load_with_base(&visit).await?;
    let asked = visit.clone();
    let values = visit.console.compute(move |console| {
        let source = &document.source;
        let draft = document.draft()?;
        let review = json!({
            "findings": Findings::of(source, &base, &document.app, None),
            "changes": changed_files(&base, source),
            "digest": source.digest(),
            "is_approved": is_approved(draft, source),
            "needs_approval": console.settings.console.require_approval,
            "is_author": asked.person.wrote(draft),
        });
        Ok(merged(document.values(&asked), review))
    });
    Ok(visit.show("review.html", values.await?))
}

pub async fn approve(visit: Visit) -> Result<HttpResponse> {
    checked(&visit).await?;
    let path = visit.transaction("approve draft", |visit, conn| {
        let (document, digest) = as_seen(visit, conn)?;
        let draft = document.draft()?.clone();
        let approver = visit.person.address.clone();
        if visit.person.wrote(&draft) {
            return Err(PageError::Forbidden(
                "You began or changed this draft, so another editor must approve it.".into(),
            ));
        }
        log::append(
            conn,
            &document.log_entry(visit, "approved", &format!(", digest {digest:.DIGEST_CHARS_LOGGED$}")),
        )?;
        let draft = Draft { approved_by: Some(approver), approved_digest: Some(digest), ..draft };
        drafts::save(conn, &draft, &document.source.files)?;
        Ok(document.path())
    });
    Ok(see_other(&format!("{}/review", path.await?)))
}

pub async fn publish(visit: Visit) -> Result<HttpResponse> {
    checked(&visit).await?;
    let path = visit.transaction("publish draft", move |visit, conn| {
        let (document, digest) = as_seen(visit, conn)?;
        let draft = document.draft()?;
        let source = &document.source;
        if visit.console.settings.console.require_approval && !is_approved(draft, source) {
            return Err(PageError::Forbidden(
                "An editor who did not change this draft must approve it first.".into(),
            ));
        }
        match onceword_publishing::publish(conn, &draft.app, source)? {
            PublishOutcome::Published | PublishOutcome::NewKind | PublishOutcome::AlreadyPublished => {}
            PublishOutcome::Refused(reason) => return Err(PageError::Conflict(format!("{reason}."))),
            PublishOutcome::Conflict => {
                let version = &source.version;
                return Err(PageError::Conflict(format!(
                    "Another version has been published as {version} meanwhile."
                )));
            }
        }
        drafts::delete(conn, draft.id)?;
        let approval =
            draft.approved_by.as_ref().map(|person| format!(", approved by {person}")).unwrap_or_default();
        let more = format!(
            ", digest {digest:.DIGEST_CHARS_LOGGED$}, written by {}{approval}",
            draft.authors.join(" and ")
        );
        log::append(conn, &document.log_entry(visit, "published", &more))?;
        Ok(version_path(&draft.app, source.kind, &source.version))
    });
    Ok(see_other(&format!("{}?done=published", path.await?)))
}

/// Runs `check` outside any transaction. [`as_seen`] then holds that the content is still the same.
async fn checked(visit: &Visit) -> Result<Template> {
    let (document, _) = visit.transaction("read draft", as_seen).await?;
    let check = move |_: &_| check_draft(&document.source, None).map_err(check_fails);
    visit.console.compute(check).await
}

fn as_seen(visit: &Visit, conn: &mut Connection) -> Result<(Document, String)> {
    let document = Document::read(visit, conn)?;
    let digest = document.source.digest();
    if digest != visit.field("digest") {
        return Err(PageError::Conflict(
            "The draft has changed since you looked at it. Go back, reload, and review it again.".into(),
        ));
    }
    Ok((document, digest))
}

fn is_approved(draft: &Draft, source: &TemplateSource) -> bool {
    draft.approved_digest == Some(source.digest())
}

/// Every changed line, because a sample shows only the branches that its own data takes.
fn changed_files(base: &TemplateSource, draft: &TemplateSource) -> Vec<Value> {
    let paths = BTreeSet::from_iter(base.files.keys().chain(draft.files.keys()));
    let changed = paths.into_iter().filter(|path| base.files.get(*path) != draft.files.get(*path));
    let of_file = |path: &String| {
        let [old, new] = [base, draft].map(|source| source.files.get(path).map_or("", String::as_str));
        let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(old, new);
        let hunks = diff.grouped_ops(CONTEXT_LINES).into_iter().map(|hunk| {
            let lines = hunk.iter().flat_map(|operation| diff.iter_changes(operation)).map(|line| {
                let change = match line.tag() {
                    ChangeTag::Equal => "same",
                    ChangeTag::Delete => "old",
                    ChangeTag::Insert => "new",
                };
                json!({ "change": change, "text": without_disguise(line.value().trim_end_matches('\n')) })
            });
            Value::from_iter(lines)
        });
        let state = match [base, draft].map(|source| source.files.contains_key(path)) {
            [false, _] => "added",
            [_, false] => "deleted",
            _ => "changed",
        };
        json!({ "path": path, "state": state, "hunks": Value::from_iter(hunks) })
    };
    changed.map(of_file).collect()
}

/// Spells out the marks that reorder a line on screen, with which code could pose as something else.
fn without_disguise(line: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    line.chars().map(|c| if reorders(c) { format!("<U+{:04X}>", u32::from(c)) } else { c.into() }).collect()
}
