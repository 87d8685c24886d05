//! The operator port: `/livez`, `/readyz` and `/metrics`.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use actix_web::web::{self, Data};
use actix_web::{App, HttpResponse, HttpServer};
use anyhow::Context;
use prometheus::{Registry, TextEncoder};

use crate::Service;

/// What a service needs besides the database.
#[derive(Clone, Default)]
pub struct Readiness(Arc<Mutex<Vec<Need>>>);

#[derive(Clone)]
pub struct Need {
    name: &'static str,
    met: Arc<AtomicBool>,
}

impl Readiness {
    /// The service is not ready until the need is met.
    pub fn need(&self, name: &'static str) -> Need {
        let need = Need { name, met: Arc::default() };
        self.0.lock().unwrap().push(need.clone());
        need
    }

    fn unmet(&self) -> Option<&'static str> {
        self.0.lock().unwrap().iter().find(|need| !need.met.load(Ordering::Relaxed)).map(|need| need.name)
    }
}

impl Need {
    pub fn set(&self, met: bool) {
        self.met.store(met, Ordering::Relaxed);
    }
}

/// Serves until the process ends, so that a draining service can still be watched.
pub fn serve(address: SocketAddr, service: Service, registry: Registry) -> anyhow::Result<()> {
    let (service, registry) = (Data::new(service), Data::new(registry));
    let server = HttpServer::new(move || {
        App::new()
            .app_data(service.clone())
            .app_data(registry.clone())
            .route("/livez", web::get().to(async || "ok\n"))
            .route("/readyz", web::get().to(ready))
            .route("/metrics", web::get().to(metrics))
    });
    let server = server.workers(1).disable_signals().bind(address);
    let server =
        server.with_context(|| format!("cannot listen on {address} (the setting operator_listen)"))?;
    tracing::info!(role = "operator", address = %server.addrs()[0], "listening");
    tokio::spawn(server.run());
    Ok(())
}

async fn ready(service: Data<Service>) -> HttpResponse {
    let not_ready = |cause: &str| HttpResponse::ServiceUnavailable().body(format!("not ready: {cause}\n"));
    if service.stopping.is_cancelled() {
        return not_ready("draining");
    }
    if let Some(need) = service.readiness.unmet() {
        return not_ready(need);
    }
    match service.database.run("check database", onceword_store::now).await {
        Ok(_) => HttpResponse::Ok().body("ok\n"),
        Err(error) => {
            tracing::warn!(%error, "not ready");
            not_ready("the database is unreachable, or `onceword migrate` has not run")
        }
    }
}

async fn metrics(registry: Data<Registry>) -> HttpResponse {
    match TextEncoder::new().encode_to_string(&registry.gather()) {
        Ok(text) => HttpResponse::Ok().content_type(prometheus::TEXT_FORMAT).body(text),
        Err(error) => HttpResponse::InternalServerError().body(error.to_string()),
    }
}
