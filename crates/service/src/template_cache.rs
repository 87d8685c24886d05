use std::collections::HashMap;
use std::sync::{Arc, RwLock};

use onceword_contracts::MailKind;
use onceword_store::{Connection, StoreError, templates};
use onceword_templates::{Template, TemplateSource};

/// Compiled templates. A published version never changes, so none is ever evicted.
#[derive(Default)]
pub struct TemplateCache(RwLock<HashMap<(MailKind, String), Arc<Template>>>);

impl TemplateCache {
    pub fn cached(&self, kind: MailKind, version: &str) -> Option<Arc<Template>> {
        self.0.read().unwrap().get(&(kind, version.to_owned())).cloned()
    }

    /// `None` when the version is not published.
    pub fn load(
        &self,
        conn: &mut Connection,
        kind: MailKind,
        version: &str,
    ) -> Result<Option<Arc<Template>>, StoreError> {
        if let Some(template) = self.cached(kind, version) {
            return Ok(Some(template));
        }
        let Some(files) = templates::files(conn, kind, version)? else { return Ok(None) };
        let template = Template::compile(&TemplateSource { kind, version: version.to_owned(), files })
            .map(Arc::new)
            .map_err(|error| {
                StoreError::Failed(format!("template {kind} {version} does not compile: {error}"))
            })?;
        self.0.write().unwrap().insert((kind, version.to_owned()), template.clone());
        Ok(Some(template))
    }
}
