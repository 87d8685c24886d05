//! Copying a version into a draft, and changing it. The page's script saves while the editor types.

use actix_web::http::header::ACCEPT;
use actix_web::{HttpRequest, HttpResponse};
use chrono::TimeDelta;
use onceword_publishing::built_in_templates;
use onceword_store::console::drafts::{self, Draft};
use onceword_store::console::log;
use onceword_store::{Connection, StoreError};
use onceword_templates::{Fault, SentenceText, Template, TemplateSource, all_built_in};
use serde_json::{Value, json};
use uuid::Uuid;

use super::document::{Document, merged, sample};
use super::findings::Findings;
use crate::page_error::{PageError, Result};
use crate::pages::{self, see_other};
use crate::visit::Visit;

/// One person's saves of one draft share an entry in the log for this long, while nothing else is logged.
const ONE_SITTING: TimeDelta = TimeDelta::minutes(10);

pub async fn copy(visit: Visit) -> Result<HttpResponse> {
    let copied = visit.transaction("copy template", |visit, conn| {
        let Document { app, source: base, .. } = Document::read(visit, conn)?;
        let source = base
            .renamed(visit.field("name"))
            .map_err(|fault| PageError::Invalid(sentence(&fault.message)))?;
        let kind = source.kind;
        let version = source.version.clone();
        let is_built_in = all_built_in().iter().any(|built_in| built_in.version == version);
        if is_built_in || built_in_templates::find(conn, &app.name, kind, &version)?.is_some() {
            return Err(PageError::Conflict(format!(
                "A version named {version} exists, and never changes. Choose another name."
            )));
        }
        let mut draft = Draft {
            id: Uuid::now_v7(),
            app: app.name.clone(),
            kind,
            version,
            base_version: base.version,
            revision: 1,
            saved_in_tab: None,
            authors: Vec::new(),
            author_accounts: Vec::new(),
            approved_by: None,
            approved_digest: None,
            changed_at: onceword_store::now(conn)?,
        };
        visit.person.join_authors(&mut draft);
        drafts::save(conn, &draft, &source.files).map_err(|error| match error {
            StoreError::Duplicate(_) => {
                PageError::Conflict("A draft has this name already. Open it, or choose another name.".into())
            }
            error => error.into(),
        })?;
        let from = format!(" from {}", draft.base_version);
        let document = Document { app, source, draft: Some(draft) };
        log::append(conn, &document.log_entry(visit, "began the draft", &from))?;
        Ok(document.path())
    });
    Ok(see_other(&with_query(&copied.await?, &visit, &["locale"])))
}

pub async fn show(visit: Visit) -> Result<HttpResponse> {
    Ok(visit.show("editor.html", values(&visit).await?))
}

pub async fn save(visit: Visit, request: HttpRequest) -> Result<HttpResponse> {
    let (document, base) = Document::load_with_base(&visit).await?;
    let asked = visit.clone();
    let revision = document.draft()?.revision;
    let is_own_last_save =
        document.draft()?.saved_in_tab.is_some_and(|tab| visit.field("tab").parse() == Ok(tab));
    if visit.field("revision") != revision.to_string() && !is_own_last_save {
        return Err(changed_meanwhile());
    }
    let edited = visit.console.compute(move |_| {
        let edited = edited(&asked, &document, &base)
            .map_err(|fault| PageError::Invalid(sentence(&fault.to_string())))?;
        Ok(Some(edited).filter(|edited| *edited != document.source))
    });
    let edited = edited.await?;
    let saved_revision = revision + i32::from(edited.is_some());
    let path = visit.transaction("save draft", move |visit, conn| {
        let document = Document::read(visit, conn)?;
        if document.draft()?.revision != revision {
            return Err(changed_meanwhile());
        }
        edited.map(|edited| store(visit, conn, &document, &edited)).transpose()?;
        Ok(document.path())
    });
    let path = path.await?;
    if request.headers().get(ACCEPT).is_none_or(|accepted| accepted != "application/json") {
        let kept = if visit.field("delete").is_empty() {
            &["locale", "width", "case", "file"][..]
        } else {
            &["locale", "width", "case"]
        };
        return Ok(see_other(&with_query(&path, &visit, kept)));
    }
    let values = values(&visit).await?;
    Ok(HttpResponse::Ok().json(json!({
        "revision": saved_revision,
        "subject": values["subject"],
        "fault": values["findings"]["faults"][0],
        "findings": pages::html("findings.html", None, values.clone()),
    })))
}

pub async fn discard(visit: Visit) -> Result<HttpResponse> {
    let app = visit.transaction("discard draft", |visit, conn| {
        let document = Document::read(visit, conn)?;
        drafts::delete(conn, document.draft()?.id)?;
        log::append(conn, &document.log_entry(visit, "discarded the draft", ""))?;
        Ok(document.app.name)
    });
    Ok(see_other(&format!("/templates?app={}&done=discarded", app.await?)))
}

/// Any change ends the approval, and makes its author one who cannot approve.
fn store(visit: &Visit, conn: &mut Connection, document: &Document, edited: &TemplateSource) -> Result<()> {
    let mut draft = document.draft()?.clone();
    let now = onceword_store::now(conn)?;
    visit.person.join_authors(&mut draft);
    draft.saved_in_tab = visit.field("tab").parse().ok();
    let draft = Draft {
        revision: draft.revision + 1,
        approved_by: None,
        approved_digest: None,
        changed_at: now,
        ..draft
    };
    drafts::save(conn, &draft, &edited.files)?;
    let log_entry = document.log_entry(visit, "changed the draft", "");
    if log::newest(conn)?.is_none_or(|newest| newest.log_entry != log_entry || now - newest.at > ONE_SITTING)
    {
        log::append(conn, &log_entry)?;
    }
    Ok(())
}

/// The form has a field `sentence.KEY` or `file.PATH` for each text that the page showed.
fn edited(visit: &Visit, document: &Document, base: &TemplateSource) -> Result<TemplateSource, Fault> {
    let mut source = document.source.clone();
    let locale = visit.field("locale");
    let base = Template::compile(base).ok();
    for SentenceText { key, text } in sentences(&source, base.as_ref(), locale) {
        let typed =
            visit.fields.get(&format!("sentence.{key}")).map(|typed| typed.replace(['\r', '\n'], " "));
        if let Some(typed) = typed.filter(|typed| typed.trim() != text.trim()) {
            source.set_sentence(locale, &key, typed.trim())?;
        }
    }
    for (path, text) in
        visit.fields.iter().filter_map(|(name, text)| Some((name.strip_prefix("file.")?, text)))
    {
        source.set_file(path, text)?;
    }
    if !visit.field("add").is_empty() && !source.files.contains_key(visit.field("file")) {
        source.set_file(visit.field("file"), "")?;
    }
    let catalogue = format!("languages/{locale}.toml");
    if !visit.field("add_language").is_empty() && !source.files.contains_key(&catalogue) {
        // A variant of a known language starts from that language's sentences, and any other from English.
        let is_new =
            |base: &Template| ["en", "ja"].iter().all(|next| base.resolve_locale(&[locale, next]) == *next);
        let english = source.files.get("languages/en.toml").filter(|_| base.as_ref().is_some_and(is_new));
        source.set_file(&catalogue, &english.cloned().unwrap_or_default())?;
    }
    source.files.remove(visit.field("delete"));
    Ok(source)
}

/// The list comes from the base, so that it stays while the draft does not compile.
fn sentences(draft: &TemplateSource, base: Option<&Template>, locale: &str) -> Vec<SentenceText> {
    let is_added = draft.files.contains_key(&format!("languages/{locale}.toml"));
    let base = base.filter(|base| is_added || base.locales().any(|known| known == locale));
    let current = |SentenceText { key, text }| SentenceText {
        text: draft.own_sentence(locale, &key).unwrap_or(text),
        key,
    };
    base.map(|base| base.sentences(base.resolve_locale(&[locale])))
        .unwrap_or_default()
        .into_iter()
        .map(current)
        .collect()
}

async fn values(visit: &Visit) -> Result<Value> {
    let (document, base_source) = Document::load_with_base(visit).await?;
    let asked = visit.clone();
    visit.console.compute(move |_| {
        let source = &document.source;
        let base = Template::compile(&base_source).ok();
        let own = Template::compile(source).ok();
        let guide = own.as_ref().or(base.as_ref()).ok_or(PageError::NotFound)?;
        let locale = document.locale(&asked, guide);
        let sentences = sentences(source, base.as_ref(), &locale);
        let own_catalogue = format!("languages/{locale}.toml");
        let paths = match asked.field("file") {
            "" if !sentences.is_empty() => Vec::new(),
            "" if source.files.contains_key(&own_catalogue) => vec![own_catalogue.as_str()],
            "" => guide.files_of(&locale).to_vec(),
            path => vec![path],
        };
        let mail = own.as_ref().and_then(|own| sample(&asked).render(own, &locale, &document.app).ok());
        let editing = json!({
            "locales": Vec::from_iter(guide.locales()),
            "cases": guide.sample_cases(),
            "subject": mail.map(|mail| mail.subject),
            "file": asked.field("file"),
            "paths": Vec::from_iter(source.files.keys()),
            "sentences": if paths.is_empty() { sentences } else { Vec::new() },
            "files": Vec::from_iter(paths.into_iter().filter_map(|path| source.files.get_key_value(path))),
            "findings": Findings::of(source, &base_source, &document.app, Some(&locale)),
            "locale": locale,
            "tab": Uuid::new_v4(),
        });
        Ok(merged(document.values(&asked), editing))
    }).await
}

/// `path` with those of the form's fields that say what the page shows.
pub(super) fn with_query(path: &str, visit: &Visit, names: &[&str]) -> String {
    let given = names.iter().map(|name| (name, visit.field(name))).filter(|(_, value)| !value.is_empty());
    format!("{path}?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
}

fn changed_meanwhile() -> PageError {
    let detail = "This draft was changed by somebody else, or in another tab. Copy what you typed, reload, and enter it again.";
    PageError::Conflict(detail.into())
}

fn sentence(fault: &str) -> String {
    format!("Check what you typed: {fault}.")
}
