//! Puts the api together: its shared parts, and the layers that a request passes.

use std::rc::Rc;
use std::sync::Arc;

use actix_cors::Cors;
use actix_web::dev::{Extensions, Service as _};
use actix_web::http::{Method, header};
use actix_web::middleware;
use actix_web::middleware::DefaultHeaders;
use actix_web::web::Data;
use onceword_instruments::metrics::{self, Gauge};
use onceword_runtime::{InForce, Service};
use onceword_store::messages::Shortcut;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use super::admission::{self, InFlightLimits};
use super::connections::Connections;
use super::{Certificate, body, listener, observe, routes};
use crate::apps::Apps;
use crate::feedback::Receivers;
use crate::replay::REPLAYED_HEADER;
use crate::restore;
use crate::sending::Orders;
use crate::signup::Signups;

/// What a reload replaces.
struct Parts {
    apps: Arc<Apps>,
    admission: Data<InFlightLimits>,
    receivers: Data<Receivers>,
    signups: Data<Signups>,
    orders: Data<Orders>,
    certificate: Option<Certificate>,
    _expiry: Gauge,
}

impl Parts {
    fn as_app_data(&self) -> Rc<Extensions> {
        let mut data = Extensions::new();
        data.insert(Data::from(self.apps.clone()));
        data.insert(self.admission.clone());
        data.insert(self.receivers.clone());
        data.insert(self.signups.clone());
        data.insert(self.orders.clone());
        Rc::new(data)
    }
}

struct Certificates(InForce<Parts>);

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.get().certificate.as_ref()?.key.clone())
    }
}

impl std::fmt::Debug for Certificates {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Certificates")
    }
}

/// Checks the api's settings and returns its work.
pub async fn prepare(service: Service) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    prepare_on(service, Shortcut::default()).await
}

/// Like [`prepare`], in a process with a relay and a sender.
pub async fn prepare_on(
    service: Service,
    shortcut: Shortcut,
) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    service.settings.check_trusted_proxies()?;
    let apps = Arc::new(Apps::new(&service, &shortcut)?);
    let for_clean_up = apps.clone();
    service.clean_up.set(move |conn, change| restore::clean_up(&for_clean_up, conn, change));
    let certificate = Certificate::read(&service.settings.api)?;
    service.is_as_at_start("api.listen", service.settings.api.listen);
    anyhow::ensure!(
        service.is_as_at_start("api.tls_cert", certificate.is_some()),
        "turning TLS on or off with api.tls_cert needs a restart"
    );
    let expiry = metrics::gauge("certificate_expiry_timestamp_seconds", "When api.tls_cert expires");
    certificate.iter().for_each(|it| expiry.record(it.expires_at.timestamp() as f64, &[]));
    let parts = Parts {
        admission: Data::new(InFlightLimits::new(&apps.settings)),
        receivers: Data::new(Receivers::new(&apps.settings)?),
        signups: Data::new(Signups::spawn(&service.database)),
        orders: Data::new(Orders::spawn(&service.database)),
        apps,
        certificate,
        _expiry: expiry,
    };
    Ok(service.clone().serve(parts, move |in_force| listen(&service, in_force)))
}

fn listen(service: &Service, in_force: InForce<Parts>) -> anyhow::Result<actix_server::Server> {
    let has_tls = in_force.get().certificate.is_some();
    let certificates = has_tls.then(|| Arc::new(Certificates(in_force.clone())) as _);
    let connections = Data::new(Connections::new());
    listener::listen(service, certificates, connections.clone().into_inner(), move || {
        let for_requests = in_force.clone();
        actix_web::App::new()
            .app_data(connections.clone())
            // The last one sees a request first.
            .wrap(middleware::from_fn(observe::observe))
            .wrap(middleware::from_fn(admission::admit))
            .wrap(cors(in_force.clone()))
            .wrap(default_headers())
            // Before the admission, so that slow callers take up no room.
            .wrap(middleware::from_fn(body::read))
            .wrap_fn(move |mut request, next| {
                request.add_data_container(for_requests.get().as_app_data());
                next.call(request)
            })
            .configure(routes::add)
    })
}

fn default_headers() -> DefaultHeaders {
    DefaultHeaders::new()
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .add((header::CACHE_CONTROL, "no-store"))
}

fn cors(in_force: InForce<Parts>) -> Cors {
    Cors::default()
        .allowed_methods([Method::GET, Method::POST, Method::DELETE])
        // Monitoring scripts add headers of their own to a page's every request.
        .allow_any_header()
        .expose_headers(["retry-after", REPLAYED_HEADER])
        .allowed_origin_fn(move |origin, request| {
            let is_admitted = origin.to_str().is_ok_and(|origin| in_force.get().apps.any_admits(origin));
            // The page itself sees just a network failure.
            if !is_admitted && request.method == Method::OPTIONS {
                tracing::info!("a page's origin is not in api.cors_origins, or any application's");
            }
            is_admitted
        })
        .max_age(600)
}
