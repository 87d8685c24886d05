//! The published version or the draft that a route names.

use onceword_contracts::{AppName, MailKind};
use onceword_publishing::{Sample, built_in_templates};
use onceword_settings::AppSettings;
use onceword_settings::ConsoleRole::Editor;
use onceword_store::Connection;
use onceword_store::console::drafts::{self, Draft};
use onceword_store::console::log::NewEntry;
use onceword_templates::{Template, TemplateSource};
use serde_json::{Value, json};

use crate::page_error::{PageError, Result};
use crate::visit::Visit;

pub struct Document {
    pub app: AppSettings,
    pub source: TemplateSource,
    pub draft: Option<Draft>,
}

impl Document {
    /// A draft stays locked until the transaction ends.
    pub fn read(visit: &Visit, conn: &mut Connection) -> Result<Self> {
        visit.apps(Editor)?;
        let part = |name| visit.path.get(name).map_or("", String::as_str);
        if visit.path.contains_key("draft") {
            let id = part("draft").parse().map_err(|_| PageError::NotFound)?;
            let (draft, files) = drafts::lock(conn, id)?.ok_or(PageError::NotFound)?;
            let source = TemplateSource { kind: draft.kind, version: draft.version.clone(), files };
            return Ok(Self {
                app: visit.app(Editor, draft.app.as_str())?.clone(),
                source,
                draft: Some(draft),
            });
        }
        let app = visit.app(Editor, part("app"))?.clone();
        let kind = part("kind").parse().map_err(|_| PageError::NotFound)?;
        let source =
            built_in_templates::find(conn, &app.name, kind, part("version"))?.ok_or(PageError::NotFound)?;
        Ok(Self { app, source, draft: None })
    }

    pub async fn load(visit: &Visit) -> Result<Self> {
        visit.transaction("read template", Self::read).await
    }

    /// A draft, and the version that it was copied from.
    pub async fn load_with_base(visit: &Visit) -> Result<(Self, TemplateSource)> {
        let read = |visit: &Visit, conn: &mut Connection| {
            let document = Self::read(visit, conn)?;
            let Draft { app, kind, base_version, .. } = document.draft()?;
            let base =
                built_in_templates::find(conn, app, *kind, base_version)?.ok_or(PageError::NotFound)?;
            Ok((document, base))
        };
        visit.transaction("read draft", read).await
    }

    pub fn draft(&self) -> Result<&Draft> {
        self.draft.as_ref().ok_or(PageError::NotFound)
    }

    pub fn path(&self) -> String {
        match &self.draft {
            Some(draft) => format!("/drafts/{}", draft.id),
            None => version_path(&self.app.name, self.source.kind, &self.source.version),
        }
    }

    /// The template's own locale for the one that the page asks for.
    pub fn locale(&self, visit: &Visit, template: &Template) -> String {
        template.resolve_locale(&[visit.field("locale"), &self.app.mail.default_locale]).to_owned()
    }

    pub fn log_entry(&self, visit: &Visit, action: &str, more: &str) -> NewEntry {
        let detail = format!("{} {}{more}", self.source.kind, self.source.version);
        visit.log_entry(Editor, Some(&self.app.name), action, detail)
    }

    /// What every page about it shows.
    pub fn values(&self, visit: &Visit) -> Value {
        let TemplateSource { kind, version, .. } = &self.source;
        let width =
            Some(visit.field("width")).filter(|width| ["phone", "text"].contains(width)).unwrap_or("desktop");
        json!({
            "app": self.app.name, "kind": kind, "version": version, "draft": self.draft, "path": self.path(),
            "names_apps": visit.console.settings.apps.are_several(), "width": width, "done": visit.field("done"),
            "case": visit.field("case"),
        })
    }
}

/// The case of the mail that the page asks for.
pub fn sample(visit: &Visit) -> Sample {
    Sample { case: visit.field("case").to_owned(), ..Sample::default() }
}

pub fn version_path(app: &AppName, kind: MailKind, version: &str) -> String {
    format!("/templates/{app}/{kind}/{version}")
}

/// Adds the fields of the object `more` to the object `values`.
pub fn merged(mut values: Value, more: Value) -> Value {
    if let (Some(values), Value::Object(more)) = (values.as_object_mut(), more) {
        values.extend(more);
    }
    values
}
