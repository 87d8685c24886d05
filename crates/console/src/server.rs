//! Listens until the console stops.

use std::rc::Rc;
use std::time::Instant;

use actix_web::body::MessageBody;
use actix_web::dev::{Extensions, Server, Service as _, ServiceRequest, ServiceResponse};
use actix_web::http::header;
use actix_web::middleware::{DefaultHeaders, Next, from_fn};
use actix_web::web::{Data, PayloadConfig};
use actix_web::{App, HttpServer};
use anyhow::Context;
use onceword_keys::held_keys;
use onceword_runtime::{InForce, Service};
use onceword_store::known_keys;

use crate::guard::{MAX_FORM_BYTES, guard};
use crate::state::Console;
use crate::{counting, routes};

const DRAIN_SECONDS: u64 = 10;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Checks the console's settings and returns its work.
pub async fn prepare(service: Service) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let settings = &service.settings;
    service.is_as_at_start("console.listen", settings.console.listen);
    anyhow::ensure!(
        service.is_as_at_start("console.url", settings.console.root()),
        "another path in console.url needs a restart"
    );
    let console = Console::new(settings.clone(), service.database.clone())?;
    let held = held_keys::index(&console.index);
    service.database.require(move |conn| known_keys::check(conn, &held).map(drop));
    let for_server = service.clone();
    let serving = service.serve(console, move |in_force| listen(&for_server, in_force));
    Ok(async move {
        let counting = async { Ok(service.stopping.run_until_cancelled(counting::run(&service)).await) };
        tokio::try_join!(serving, counting).map(drop)
    })
}

fn listen(service: &Service, in_force: InForce<Console>) -> anyhow::Result<Server> {
    let server = HttpServer::new(move || {
        let for_requests = in_force.clone();
        App::new()
            .app_data(PayloadConfig::new(MAX_FORM_BYTES))
            // The last one sees a request first.
            .wrap(from_fn(guard))
            .wrap(default_headers())
            .wrap(from_fn(observe))
            .wrap_fn(move |mut request, next| {
                let mut data = Extensions::new();
                data.insert(Data::from(for_requests.get()));
                request.add_data_container(Rc::new(data));
                next.call(request)
            })
            // A proxy may pass the console's path on, or take it off.
            .configure(|app| routes::add_under(app, in_force.get().settings.console.root()))
            .configure(routes::add)
    });
    let address = service.settings.console.listen;
    let server = server.workers(2).shutdown_timeout(DRAIN_SECONDS);
    let server = server.shutdown_signal(service.exiting.clone().cancelled_owned()).bind(address);
    let server =
        server.with_context(|| format!("cannot listen on {address} (the setting console.listen)"))?;
    tracing::info!(role = "console", address = %server.addrs()[0], "listening");
    Ok(server.run())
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
