//! Puts the api together: its shared parts, and the layers that a request passes.

use std::sync::Arc;

use actix_cors::Cors;
use actix_web::http::{Method, header};
use actix_web::middleware;
use actix_web::middleware::DefaultHeaders;
use actix_web::web::Data;
use onceword_runtime::Service;

use super::admission::{self, InFlightLimits};
use super::connections::Connections;
use super::listener::Listener;
use super::{body, observe, routes};
use crate::apps::Apps;
use crate::feedback::Receivers;
use crate::replay::REPLAYED_HEADER;
use crate::sending::Orders;
use crate::signup::{Confirms, Redeems, Starts};
use crate::{OnQueued, restore};

/// Checks the api's settings and returns its work.
pub async fn prepare(service: Service) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    prepare_telling(service, Arc::new(|_| ())).await
}

/// Like [`prepare`], for a process that wants to hear of each new mail.
pub async fn prepare_telling(
    service: Service,
    on_queued: OnQueued,
) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    service.settings.check_trusted_proxies()?;
    let apps = Arc::new(Apps::new(&service, &on_queued)?);
    let for_clean_up = apps.clone();
    service.clean_up.set(move |conn, change| restore::clean_up(&for_clean_up, conn, change));
    let receivers = Data::new(Receivers::new(&apps.settings)?);
    let starts = Data::new(Starts::spawn(&service.database, "start signup"));
    let confirms = Data::new(Confirms::spawn(&service.database, "confirm code"));
    let redeems = Data::new(Redeems::spawn(&service.database, "redeem proof"));
    let orders = Data::new(Orders::spawn(&service.database));
    let admission = Data::new(InFlightLimits::new(&apps.settings));
    let connections = Data::new(Connections::new());
    let listener = Listener::new(&service, connections.clone().into_inner())?;
    Ok(listener.serve(move || {
        actix_web::App::new()
            .app_data(Data::from(apps.clone()))
            .app_data(admission.clone())
            .app_data(connections.clone())
            .app_data(receivers.clone())
            .app_data(starts.clone())
            .app_data(confirms.clone())
            .app_data(redeems.clone())
            .app_data(orders.clone())
            // The last one sees a request first.
            .wrap(middleware::from_fn(observe::observe))
            .wrap(middleware::from_fn(admission::admit))
            .wrap(cors(apps.clone()))
            .wrap(default_headers())
            // Before the admission, so that slow callers take up no room.
            .wrap(middleware::from_fn(body::read))
            .configure(routes::add)
    }))
}

fn default_headers() -> DefaultHeaders {
    DefaultHeaders::new()
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .add((header::CACHE_CONTROL, "no-store"))
}

fn cors(apps: Arc<Apps>) -> Cors {
    Cors::default()
        .allowed_methods([Method::GET, Method::POST, Method::DELETE])
        // Monitoring scripts add headers of their own to a page's every request.
        .allow_any_header()
        .expose_headers(["retry-after", REPLAYED_HEADER])
        .allowed_origin_fn(move |origin, request| {
            let is_admitted = origin.to_str().is_ok_and(|origin| apps.any_admits(origin));
            // The page itself sees just a network failure.
            if !is_admitted && request.method == Method::OPTIONS {
                tracing::info!("a page's origin is not in api.cors_origins, or any application's");
            }
            is_admitted
        })
        .max_age(600)
}
