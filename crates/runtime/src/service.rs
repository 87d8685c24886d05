//! What a part of the process works with. Each reload makes a new one, and stops the one before.

use std::any::Any;
use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use onceword_settings::Settings;
use onceword_store::{Database, PoolOptions};
use tokio_util::sync::CancellationToken;

use crate::{CleanUp, Readiness};

#[derive(Clone)]
pub struct Service {
    pub settings: Arc<Settings>,
    pub is_reload: bool,
    /// Those that a reload is replacing, if they have ever fitted the database.
    pub former_settings: Option<Arc<Settings>>,
    pub database: Database,
    pub readiness: Readiness,
    pub clean_up: CleanUp,
    /// Finish what is in flight, and take nothing new: other settings are in force, or the process is ending.
    pub stopping: CancellationToken,
    /// Cancelled on SIGTERM or SIGINT, and `stopping` with it.
    pub exiting: CancellationToken,
    lasting: Arc<Mutex<Lasting>>,
    awaiting_restart: Arc<Mutex<Vec<&'static str>>>,
}

/// What outlives a reload.
#[derive(Default)]
struct Lasting {
    parts: Vec<Arc<dyn Any + Send + Sync>>,
    fixed: HashMap<&'static str, String>,
}

impl Service {
    pub(crate) fn first(settings: Arc<Settings>) -> anyhow::Result<Self> {
        let exiting = CancellationToken::new();
        Ok(Self {
            database: Database::new(PoolOptions::from_settings(&settings.database)?),
            settings,
            is_reload: false,
            former_settings: None,
            readiness: Readiness::default(),
            clean_up: CleanUp::default(),
            stopping: exiting.child_token(),
            exiting,
            lasting: Arc::default(),
            awaiting_restart: Arc::default(),
        })
    }

    pub(crate) fn next(&self, settings: Arc<Settings>) -> anyhow::Result<Self> {
        Ok(Self {
            database: self.database.renewed(PoolOptions::from_settings(&settings.database)?),
            settings,
            is_reload: true,
            former_settings: self.database.were_requirements_met().then(|| self.settings.clone()),
            readiness: Readiness::default(),
            clean_up: CleanUp::default(),
            stopping: self.exiting.child_token(),
            awaiting_restart: Arc::default(),
            ..self.clone()
        })
    }

    /// For a part of the process whose faults must not turn requests away. `/readyz` only mentions them.
    pub fn in_background(&self) -> Self {
        Self { readiness: self.readiness.in_background(), ..self.clone() }
    }

    /// For a setting that only a start applies. If it has changed since, this is false, and the reload names it.
    pub fn is_as_at_start(&self, setting: &'static str, value: impl Debug) -> bool {
        let value = format!("{value:?}");
        let is_same =
            *self.lasting.lock().unwrap().fixed.entry(setting).or_insert_with(|| value.clone()) == value;
        self.awaiting_restart.lock().unwrap().extend((!is_same).then_some(setting));
        is_same
    }

    pub(crate) fn awaiting_restart(&self) -> Vec<&'static str> {
        self.awaiting_restart.lock().unwrap().clone()
    }

    /// The process's one value of this type.
    pub(crate) fn lasting<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let parts = &mut self.lasting.lock().unwrap().parts;
        parts.iter().find_map(|part| part.clone().downcast().ok()).unwrap_or_else(|| {
            let part = Arc::new(T::default());
            parts.push(part.clone());
            part
        })
    }
}
