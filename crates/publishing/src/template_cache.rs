use std::collections::HashMap;
use std::sync::{Arc, Mutex, RwLock};

use onceword_contracts::{AppName, MailKind};
use onceword_store::{Connection, StoreError};
use onceword_templates::{Template, TemplateSource};

use crate::built_in_templates;

/// A published version may use what only a newer release can compile.
#[derive(Debug, Clone, thiserror::Error)]
#[error("template {kind} {version} does not compile: {cause}")]
pub struct DoesNotCompile {
    pub kind: MailKind,
    pub version: String,
    cause: String,
}

pub type Compiled = Result<Arc<Template>, DoesNotCompile>;

/// A published version never changes, so none is compiled twice or evicted.
#[derive(Default)]
pub struct TemplateCache {
    by_name: RwLock<HashMap<(AppName, MailKind, String), Compiled>>,
    /// So that applications with the same version, such as a built-in one, share one copy.
    by_digest: Mutex<HashMap<String, Compiled>>,
}

impl TemplateCache {
    pub fn cached(&self, app: &AppName, kind: MailKind, version: &str) -> Option<Compiled> {
        self.by_name.read().unwrap().get(&(app.clone(), kind, version.to_owned())).cloned()
    }

    /// `None` when the application has no such version.
    pub fn load(
        &self,
        conn: &mut Connection,
        app: &AppName,
        kind: MailKind,
        version: &str,
    ) -> Result<Option<Compiled>, StoreError> {
        if let Some(compiled) = self.cached(app, kind, version) {
            return Ok(Some(compiled));
        }
        let Some(source) = built_in_templates::find(conn, app, kind, version)? else { return Ok(None) };
        let digest = source.digest();
        let known = self.by_digest.lock().unwrap().get(&digest).cloned();
        let compiled = known.unwrap_or_else(|| compile(&source));
        self.by_digest.lock().unwrap().insert(digest, compiled.clone());
        self.by_name.write().unwrap().insert((app.clone(), kind, source.version), compiled.clone());
        Ok(Some(compiled))
    }
}

fn compile(source: &TemplateSource) -> Compiled {
    let kind = source.kind;
    let version = source.version.clone();
    let compiled = Template::compile(source).map(Arc::new);
    compiled.map_err(|error| DoesNotCompile { kind, version, cause: error.to_string() })
}
