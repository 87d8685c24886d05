//! Every application of the deployment. A handler gets its own only from `http::caller`, by showing who calls.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use onceword_contracts::AppName;
use onceword_domain::BlockedDomains;
use onceword_keys::{CodeRing, IndexKey, PayloadRing, held_keys};
use onceword_providers::HookSecrets;
use onceword_runtime::Service;
use onceword_settings::{AppSettings, Settings};
use onceword_store::messages::Shortcut;

use crate::app::App;
use crate::challenge::{Challenge, Verifiers};
use crate::contention::Contention;
use crate::controls::ControlsCache;
use crate::metrics::Metrics;
use crate::{requirements, supabase};

pub struct Apps {
    pub settings: Arc<Settings>,
    pub controls: ControlsCache,
    /// For requests whose application is not known.
    pub metrics: Metrics,
    by_name: HashMap<AppName, Arc<App>>,
}

impl Apps {
    pub fn new(service: &Service, shortcut: &Shortcut) -> anyhow::Result<Self> {
        let Service { settings, database, .. } = service;
        let code_ring = CodeRing::from_settings(&settings.keys)?;
        let payload_ring = Arc::new(PayloadRing::from_settings(&settings.keys)?);
        let index = IndexKey::from_settings(&settings.keys)?;
        let keys = [held_keys::index(&index), held_keys::code(&code_ring), held_keys::payload(&payload_ring)];
        requirements::register(service, keys);
        let contention = Arc::new(Contention::new(settings));
        let templates = Arc::default();
        let metrics = Metrics::new(settings);
        let verifiers = Arc::new(Verifiers::new(settings)?);
        let mut lists = HashMap::new();
        let app = |settings: &AppSettings| {
            let name = &settings.name;
            let app = App {
                name: name.clone(),
                code_ring: code_ring.for_app(name),
                index: index.for_app(name),
                sender: settings.sender()?.clone(),
                policy_version: settings.identity.policy_version(),
                challenge: Challenge::new(settings, &verifiers)?,
                blocked_domains: blocked_domains(settings, &mut lists)?,
                supabase_secrets: supabase::secrets(settings)?,
                test_code: settings.test_code()?,
                metrics: metrics.for_app(name),
                in_flight: Default::default(),
                settings: settings.clone(),
                database: database.clone(),
                contention: contention.clone(),
                payload_ring: payload_ring.clone(),
                templates: Arc::clone(&templates),
                shortcut: shortcut.clone(),
            };
            anyhow::Ok((name.clone(), Arc::new(app)))
        };
        Ok(Self {
            by_name: settings.apps.iter().map(app).collect::<anyhow::Result<_>>()?,
            metrics,
            controls: ControlsCache::new(database),
            settings: settings.clone(),
        })
    }

    pub fn get(&self, name: &AppName) -> Option<&Arc<App>> {
        self.by_name.get(name)
    }

    /// Also lends the shared parts to work that belongs to no one application.
    pub fn default_app(&self) -> &Arc<App> {
        &self.by_name[&AppName::default()]
    }

    /// `name` is from the hook's path, which has none for `default`.
    pub fn with_supabase_hook(&self, name: Option<&str>) -> Option<(&Arc<App>, &HookSecrets)> {
        let app = self.get(&name.map_or(Ok(AppName::default()), str::parse).ok()?)?;
        Some((app, app.supabase_secrets.as_ref()?))
    }

    pub fn any_admits(&self, origin: &str) -> bool {
        self.settings.apps.iter().any(|app| app.admits_origin(origin))
    }
}

/// Each file is read once, however many applications inherit it.
fn blocked_domains(
    app: &AppSettings,
    read: &mut HashMap<PathBuf, Arc<BlockedDomains>>,
) -> anyhow::Result<Arc<BlockedDomains>> {
    let Some(file) = app.blocked_domains_file() else { return Ok(Arc::default()) };
    if !read.contains_key(file) {
        let setting = app.path("signup.blocked_domains_file");
        onceword_settings::watch_file(file);
        let list = BlockedDomains::read(file, &setting)?;
        tracing::info!(setting, domains = list.count(), "read the blocked domains");
        list.warning().iter().for_each(|warning| tracing::warn!(setting, "{warning}"));
        read.insert(file.to_owned(), Arc::new(list));
    }
    Ok(read[file].clone())
}
