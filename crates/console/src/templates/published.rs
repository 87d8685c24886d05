//! The published version that a route names.

use onceword_contracts::{AppName, MailKind};
use onceword_publishing::built_in_templates;
use onceword_settings::AppSettings;
use onceword_settings::ConsoleRole::Editor;
use onceword_store::Connection;
use onceword_templates::{Template, TemplateSource};
use serde::Deserialize;

use crate::error::{PageError, Result};
use crate::visit::Visit;

#[derive(Clone, Deserialize)]
pub struct VersionPath {
    app: String,
    kind: String,
    version: String,
}

pub struct Published {
    pub app: AppSettings,
    pub source: TemplateSource,
}

impl Published {
    pub fn read(visit: &Visit, conn: &mut Connection, path: &VersionPath) -> Result<Self> {
        let app = visit.app(Editor, &path.app)?.clone();
        let kind = path.kind.parse().map_err(|_| PageError::NotFound)?;
        let source = built_in_templates::find(conn, &app.name, kind, &path.version)?;
        Ok(Self { app, source: source.ok_or(PageError::NotFound)? })
    }

    pub async fn load(visit: &Visit, path: VersionPath) -> Result<Self> {
        visit.transaction("read template", move |visit, conn| Self::read(visit, conn, &path)).await
    }

    /// Every kind of mail that has a version of this name, itself too. A built-in version stands alone, since
    /// nobody chose to publish its kinds together.
    pub fn with_siblings(&self, conn: &mut Connection) -> Result<Vec<TemplateSource>> {
        if self.source.is_built_in() {
            return Ok(vec![self.source.clone()]);
        }
        let mut siblings = Vec::new();
        for kind in onceword_publishing::kinds(conn, &self.app.name)? {
            siblings.extend(built_in_templates::find(conn, &self.app.name, kind, &self.source.version)?);
        }
        Ok(siblings)
    }

    pub fn path(&self) -> String {
        version_path(&self.app.name, self.source.kind, &self.source.version)
    }
}

pub fn version_path(app: &AppName, kind: MailKind, version: &str) -> String {
    format!("/templates/{app}/{kind}/{version}")
}

pub fn compiled(source: &TemplateSource) -> Result<Template> {
    Template::compile(source)
        .map_err(|faults| PageError::Conflict(format!("This version does not compile: {faults}")))
}
