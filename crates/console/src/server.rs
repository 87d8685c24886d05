//! Listens until the console stops.

use std::time::Instant;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header;
use actix_web::middleware::{DefaultHeaders, Next, from_fn};
use actix_web::web::{Data, PayloadConfig};
use actix_web::{App, HttpServer};
use anyhow::Context;
use onceword_keys::held_keys;
use onceword_runtime::Service;
use onceword_store::known_keys;

use crate::guard::{MAX_FORM_BYTES, guard};
use crate::state::Console;
use crate::{counting, routes};

const DRAIN_SECONDS: u64 = 10;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Checks the console's settings and returns its work.
pub async fn prepare(service: Service) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let console = Data::new(Console::new(service.settings.clone(), service.database.clone())?);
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
                .wrap(from_fn(guard))
                .wrap(default_headers())
                .wrap(from_fn(observe))
                // A proxy may pass the console's path on, or take it off.
                .configure(|app| routes::add_under(app, console.settings.console.root()))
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
