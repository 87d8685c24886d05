//! Listens until the console stops.

use std::sync::Arc;
use std::time::Instant;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header;
use actix_web::middleware::{DefaultHeaders, Next, from_fn};
use actix_web::web::{Data, PayloadConfig};
use actix_web::{App, HttpServer};
use anyhow::Context;
use onceword_keys::{IndexKey, held_keys};
use onceword_runtime::Service;
use onceword_settings::Settings;
use onceword_store::{Connection, Database, known_keys, last_seen, transaction};
use tokio::sync::Semaphore;

use crate::access::{self, Oidc};
use crate::page_error::{PageError, Result};
use crate::{counting, routes};

/// A template version's 2 MiB, in a form's encoding.
pub const MAX_FORM_BYTES: usize = 8 << 20;
const DRAIN_SECONDS: u64 = 10;
const RENDERS_AT_ONCE: usize = 2;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct Console {
    pub settings: Arc<Settings>,
    pub index: IndexKey,
    pub oidc: Option<Oidc>,
    database: Database,
    renders: Semaphore,
}

impl Console {
    /// A change and its entry in the log are committed together, or not at all.
    pub async fn transaction<T: Send + 'static>(
        self: &Arc<Self>,
        operation: &'static str,
        work: impl FnOnce(&Self, &mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let console = self.clone();
        let checked = move |conn: &mut Connection| {
            // A restored backup has sessions that were ended.
            last_seen::ensure_unchanged(conn)?;
            work(&console, conn)
        };
        let run = move |conn: &mut Connection| match transaction(conn, checked) {
            // Database errors go through the pool, which replaces its connections if they are dead.
            Err(PageError::Store(error)) => Err(error),
            answer => Ok(answer),
        };
        self.database.run(operation, run).await?
    }

    /// For compiling and rendering templates, which must not hold up other people's pages.
    pub async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let console = self.clone();
        let _turn = self.renders.acquire().await;
        tokio::task::spawn_blocking(move || work(&console))
            .await
            .map_err(|error| PageError::Internal(error.into()))?
    }
}

/// Checks the console's settings and returns its work.
pub async fn prepare(service: Service) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let console = Data::new(Console {
        index: IndexKey::from_settings(&service.settings.keys)?,
        oidc: Oidc::new(&service.settings.console)?,
        settings: service.settings.clone(),
        database: service.database.clone(),
        renders: Semaphore::new(RENDERS_AT_ONCE),
    });
    let held = held_keys::index(&console.index);
    service.database.require(move |conn| known_keys::check(conn, &held).map(drop));
    let address = service.settings.console.listen;
    let listening = service.readiness.need("not listening yet");
    Ok(async move {
        let server = HttpServer::new(move || {
            App::new()
                .app_data(console.clone())
                .app_data(PayloadConfig::new(MAX_FORM_BYTES))
                // The last one sees a request first.
                .wrap(from_fn(access::guard))
                .wrap(default_headers())
                .wrap(from_fn(observe))
                .configure(routes::add)
        });
        let server = server.workers(2).shutdown_timeout(DRAIN_SECONDS);
        let server = server.shutdown_signal(service.stopping.clone().cancelled_owned()).bind(address);
        let server =
            server.with_context(|| format!("cannot listen on {address} (the setting console.listen)"))?;
        tracing::info!(role = "console", address = %server.addrs()[0], "listening");
        listening.set(true);
        let (served, _) =
            tokio::join!(server.run(), service.stopping.run_until_cancelled(counting::run(&service)));
        Ok(served?)
    })
}

fn default_headers() -> DefaultHeaders {
    DefaultHeaders::new()
        .add((header::CONTENT_SECURITY_POLICY, POLICY))
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        // With `no-referrer`, a browser would hide the origin of the console's own forms.
        .add((header::REFERRER_POLICY, "same-origin"))
        .add((header::CACHE_CONTROL, "no-store"))
}

/// Logs the route's pattern, and nothing that the browser wrote.
async fn observe(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let began = Instant::now();
    let route = request.match_pattern().unwrap_or_default();
    let response = next.call(request).await?;
    let status = response.status().as_u16();
    let duration_ms = began.elapsed().as_micros() as f64 / 1000.0;
    tracing::info!(route, status, duration_ms, "request");
    Ok(response)
}
