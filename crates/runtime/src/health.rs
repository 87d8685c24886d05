//! The operator port: `/livez`, `/readyz` and `/metrics`.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use actix_web::web::{self, Data};
use actix_web::{App, HttpResponse, HttpServer};
use anyhow::Context;
use onceword_store::upgrade::{self, Upgrade};
use onceword_store::{Connection, StoreError, disk, last_seen, schema};
use prometheus::{Registry, TextEncoder};

use crate::{InForce, Service};

/// Further callers wait, and so cannot take the descriptors that mail needs.
const MAX_CONNECTIONS: usize = 32;
const WATCH_EVERY: Duration = Duration::from_secs(1);

/// What a service needs besides the database.
#[derive(Clone, Default)]
pub struct Readiness {
    needs: Arc<Mutex<Vec<Need>>>,
    /// Whether the needs that are added through this handle leave the process ready while they are unmet.
    is_background: bool,
}

#[derive(Clone)]
pub struct Need {
    name: &'static str,
    is_background: bool,
    /// Why it is not met.
    fault: Arc<Mutex<Option<String>>>,
}

impl Readiness {
    /// The service is not ready until the need is met. `name` says what is wrong until then.
    pub fn need(&self, name: &'static str) -> Need {
        let fault = Arc::new(Mutex::new(Some(name.into())));
        let need = Need { name, is_background: self.is_background, fault };
        self.needs.lock().unwrap().push(need.clone());
        need
    }

    pub(crate) fn in_background(&self) -> Self {
        Self { needs: self.needs.clone(), is_background: true }
    }

    /// The first fault among the needs that were added through handles like this one.
    fn unmet(&self) -> Option<String> {
        let needs = self.needs.lock().unwrap();
        let mut alike = needs.iter().filter(|need| need.is_background == self.is_background);
        alike.find_map(|need| need.fault.lock().unwrap().clone())
    }
}

impl Need {
    pub fn set(&self, met: bool) {
        *self.fault.lock().unwrap() = (!met).then(|| self.name.into());
    }

    /// Like `set(false)`, with a cause that says more than the need's name.
    pub fn fail(&self, cause: String) {
        *self.fault.lock().unwrap() = Some(cause);
    }
}

/// Set while only a restart can help.
#[derive(Default)]
struct BeyondRepair(AtomicBool);

/// Monitors and caches ask with `HEAD`. The server leaves the body out by itself.
pub fn get_or_head() -> actix_web::Route {
    use actix_web::guard::{Any, Get, Head};
    web::route().guard(Any(Get()).or(Head()))
}

/// Serves until the process ends, so that a draining service can still be watched.
pub fn serve(address: SocketAddr, service: InForce<Service>, registry: Registry) -> anyhow::Result<()> {
    let beyond_repair = Data::new(BeyondRepair::default());
    tokio::spawn(watch(service.clone(), beyond_repair.clone()));
    let service = Data::new(service);
    let registry = Data::new(registry);
    let server = HttpServer::new(move || {
        App::new()
            .app_data(service.clone())
            .app_data(registry.clone())
            .app_data(beyond_repair.clone())
            .route("/livez", get_or_head().to(live))
            .route("/readyz", get_or_head().to(ready))
            .route("/metrics", get_or_head().to(metrics))
    });
    let server =
        server.workers(1).max_connections(MAX_CONNECTIONS).keep_alive(None).disable_signals().bind(address);
    let server =
        server.with_context(|| format!("cannot listen on {address} (the setting operator_listen)"))?;
    tracing::info!(role = "operator", address = %server.addrs()[0], "listening");
    tokio::spawn(server.run());
    Ok(())
}

/// Runs beside the probes, so that `/livez` never waits for the database.
async fn watch(service: InForce<Service>, beyond_repair: Data<BeyondRepair>) {
    let description = "Database connections given up because an answer was overdue";
    let silent = onceword_instruments::metrics::counter("database_silent_connections", description);
    let mut counted = 0;
    loop {
        let connections = onceword_store::silent_connections() - counted;
        silent.add(connections, &[]);
        counted += connections;
        if connections > 0 {
            tracing::warn!(connections, "database connections went silent; opening new ones");
        }
        beyond_repair.0.store(service.get().database.is_beyond_repair().await, Ordering::Relaxed);
        tokio::time::sleep(WATCH_EVERY).await;
    }
}

async fn live(beyond_repair: Data<BeyondRepair>) -> HttpResponse {
    if beyond_repair.0.load(Ordering::Relaxed) {
        let cause = "not live: silent database connections cannot be closed, and only a restart frees them\n";
        return HttpResponse::ServiceUnavailable().body(cause);
    }
    HttpResponse::Ok().body("ok\n")
}

async fn ready(service: Data<InForce<Service>>) -> HttpResponse {
    let service = service.get();
    let not_ready = |cause: &str| HttpResponse::ServiceUnavailable().body(format!("not ready: {cause}\n"));
    if service.exiting.is_cancelled() {
        return not_ready("draining");
    }
    if let Some(need) = service.readiness.unmet() {
        return not_ready(&need);
    }
    match service.database.run("check database", schema_fault).await {
        Ok(None) => match service.readiness.in_background().unmet() {
            Some(fault) => HttpResponse::Ok().body(format!("ok, but {fault}\n")),
            None => HttpResponse::Ok().body("ok\n"),
        },
        Ok(Some(fault)) => not_ready(fault),
        Err(
            error @ (StoreError::NotMigrated
            | StoreError::NotCleanedUp
            | StoreError::WrongSettings(_)
            | StoreError::NoStandby
            | StoreError::DiskFull),
        ) => not_ready(&error.to_string()),
        Err(error) => {
            tracing::warn!(%error, "not ready");
            not_ready(match error {
                StoreError::ReadOnly(_) => "the database is read-only",
                _ => "the database is unreachable, or `onceword migrate` has not run",
            })
        }
    }
}

fn schema_fault(conn: &mut Connection) -> Result<Option<&'static str>, StoreError> {
    onceword_store::ensure_writable(conn)?;
    if !schema::pending(conn)?.is_empty() {
        return Err(StoreError::NotMigrated);
    }
    last_seen::ensure_unchanged(conn)?;
    disk::ensure_room(conn)?;
    Ok((upgrade::read(conn)? == Upgrade::Overtaken).then_some(upgrade::OVERTAKEN))
}

async fn metrics(registry: Data<Registry>) -> HttpResponse {
    match TextEncoder::new().encode_to_string(&registry.gather()) {
        Ok(text) => HttpResponse::Ok().content_type(prometheus::TEXT_FORMAT).body(text),
        Err(error) => HttpResponse::InternalServerError().body(error.to_string()),
    }
}
