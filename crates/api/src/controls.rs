//! API keys, switches and rollouts: what an operator changes without a restart.

use std::collections::HashMap;
use std::sync::{Arc, RwLock};
use std::time::Instant;

use onceword_contracts::{Address, AppName, ErrorCode, MailKind, Problem};
use onceword_keys::random;
use onceword_publishing::built_in_templates::StartingVersions;
use onceword_publishing::{base_version, with_built_in_kinds};
use onceword_store::api_keys::{self, ApiKey};
use onceword_store::rollouts::{self, Rollout};
use onceword_store::switches::{self, Switches};
use onceword_store::{Batcher, CONTROLS_MAX_AGE, Callers, Connection, Database, Result};

use crate::app::App;

/// What a caller is told to wait while a switch is off.
pub const PAUSED_RETRY_SECONDS: u32 = 60;

/// Of one application.
#[derive(Clone, Default)]
pub struct Controls {
    pub switches: Switches,
    rollouts: Vec<Rollout>,
    starting: StartingVersions,
}

impl Controls {
    /// `None` if the application has no such kind.
    pub fn template_version(&self, app: &App, kind: MailKind, address: &Address) -> Option<&str> {
        let starting = self.starting.of(&app.name, kind);
        let Some(rollout) = self.rollouts.iter().find(|rollout| rollout.kind == kind) else {
            return starting;
        };
        let cohort = || app.index.percentile(&format!("{kind} {}", rollout.version), address);
        if rollout.percent == 100 || i32::from(cohort()) < rollout.percent {
            return Some(&rollout.version);
        }
        Some(base_version(rollout, starting))
    }

    /// A name that a caller may ask for. It need not be one of the application's kinds.
    pub fn parse_kind(&self, typed: &str) -> Result<MailKind, Box<Problem>> {
        typed.parse().ok().filter(|kind: &MailKind| !kind.has_own_code()).ok_or_else(|| self.unknown_kind())
    }

    pub fn unknown_kind(&self) -> Box<Problem> {
        let kinds = with_built_in_kinds(self.rollouts.iter().map(|rollout| rollout.kind));
        let kinds = Vec::from_iter(kinds.iter().filter(|kind| !kind.has_own_code()).map(MailKind::as_str));
        let detail =
            format!("`kind` must be one of {}. Publishing a template adds a kind.", kinds.join(", "));
        Problem::new(ErrorCode::UnknownKind, detail).field("kind")
    }
}

pub struct AllControls {
    api_keys: HashMap<Vec<u8>, ApiKey>,
    by_app: HashMap<AppName, Arc<Controls>>,
    /// For an application of which no switch or rollout is stored.
    untouched: Arc<Controls>,
    read_at: Instant,
}

impl AllControls {
    fn read(conn: &mut Connection) -> Result<Self> {
        let read_at = Instant::now();
        let untouched = Arc::new(Controls { starting: StartingVersions::read(conn)?, ..Controls::default() });
        let mut by_app = HashMap::new();
        for (app, switches) in switches::all(conn)? {
            Arc::make_mut(by_app.entry(app).or_insert_with(|| untouched.clone())).switches = switches;
        }
        for (app, rollouts) in rollouts::all_in_force(conn)? {
            Arc::make_mut(by_app.entry(app).or_insert_with(|| untouched.clone())).rollouts = rollouts;
        }
        let api_keys = api_keys::list(conn)?.into_iter().map(|key| (key.digest.clone(), key)).collect();
        Ok(Self { api_keys, by_app, untouched, read_at })
    }

    pub fn api_key(&self, presented: &str) -> Option<&ApiKey> {
        random::api_key_digests(presented).iter().find_map(|digest| self.api_keys.get(digest))
    }

    pub fn has_keys_of(&self, app: &AppName) -> bool {
        self.api_keys.values().any(|key| key.app == *app)
    }

    pub fn of(&self, app: &App) -> Arc<Controls> {
        self.by_app.get(&app.name).unwrap_or(&self.untouched).clone()
    }
}

/// Keeps the controls for a moment, which saves each request several queries. When they are too old, the
/// requests that are waiting share one read.
pub struct ControlsCache {
    latest: Arc<RwLock<Option<Arc<AllControls>>>>,
    reads: Batcher<(), Arc<AllControls>>,
}

impl ControlsCache {
    pub fn new(database: &Database) -> Self {
        let latest = Arc::<RwLock<Option<Arc<AllControls>>>>::default();
        let written = latest.clone();
        let reads =
            Batcher::spawn(database.clone(), "read controls", Callers::Requests, move |conn, askers| {
                let controls = Arc::new(AllControls::read(conn)?);
                let mut latest = written.write().unwrap();
                // A slow read may end after a later one.
                latest.take_if(|latest| latest.read_at <= controls.read_at);
                latest.get_or_insert_with(|| controls.clone());
                Ok(vec![controls; askers.len()])
            });
        Self { latest, reads }
    }

    /// No older than [`CONTROLS_MAX_AGE`].
    pub async fn recent(&self) -> Result<Arc<AllControls>> {
        let latest = self.latest.read().unwrap().clone();
        match latest.filter(|controls| controls.read_at.elapsed() < CONTROLS_MAX_AGE) {
            Some(controls) => Ok(controls),
            None => self.fresh().await,
        }
    }

    pub async fn fresh(&self) -> Result<Arc<AllControls>> {
        self.reads.run(()).await
    }
}
