//! Listens until the process is told to end, then lets the requests in flight finish.
//!
//! It is built from the parts of actix-web's `HttpServer`, which has no way to put a [`Metered`] around a socket.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix_http::HttpService;
use actix_server::{GracefulShutdownSignal, Server};
use actix_service::{IntoServiceFactory, ServiceFactory, ServiceFactoryExt, fn_service, map_config};
use actix_tls::accept::rustls_0_23::{Acceptor, TlsStream};
use actix_web::App;
use actix_web::body::MessageBody;
use actix_web::dev::{AppConfig, ServiceRequest, ServiceResponse};
use anyhow::Context;
use onceword_runtime::Service;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::server::ResolvesServerCert;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};

use super::budget::Budget;
use super::connections::{Connections, LINGER};
use super::meter::Metered;

/// Longer than load balancers keep an idle connection, so that it is they who close it.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
const DRAIN_SECONDS: u64 = 20;
const BACKLOG: u32 = 1024;

/// What an [`App`] holds, whatever its layers.
pub trait Routes<Body>:
    ServiceFactory<
        ServiceRequest,
        Config = (),
        Response = ServiceResponse<Body>,
        Error = actix_web::Error,
        InitError = (),
    > + 'static
{
}

impl<Body, T> Routes<Body> for T where
    T: ServiceFactory<
            ServiceRequest,
            Config = (),
            Response = ServiceResponse<Body>,
            Error = actix_web::Error,
            InitError = (),
        > + 'static
{
}

/// What the connections of all workers share.
#[derive(Clone)]
struct Shared {
    connections: Arc<Connections>,
    budget: Arc<Budget>,
    draining: GracefulShutdownSignal,
}

/// `app` is called once for each worker.
pub fn listen<Body: MessageBody + 'static, T: Routes<Body>>(
    service: &Service,
    certificates: Option<Arc<dyn ResolvesServerCert>>,
    connections: Arc<Connections>,
    app: impl Fn() -> App<T> + Clone + Send + 'static,
) -> anyhow::Result<Server> {
    let address = service.settings.api.listen;
    let socket =
        bind(address).with_context(|| format!("cannot listen on {address} (the setting api.listen)"))?;
    tracing::info!(role = "api", address = %socket.local_addr()?, "listening");
    let workers = std::thread::available_parallelism().map_or(2, usize::from);
    let server = Server::build()
        .workers(workers)
        .max_concurrent_connections(connections.limit.div_ceil(workers))
        .shutdown_timeout(DRAIN_SECONDS)
        .shutdown_signal(service.exiting.clone().cancelled_owned());
    let draining = server.graceful_shutdown_signal();
    let shared = Shared { connections, budget: Arc::default(), draining };
    let server = match certificates.map(tls).transpose()? {
        None => server.listen("api", socket, move || shared.http(app(), |plain: &TcpStream| plain))?,
        Some(tls) => server.listen("api", socket, move || {
            let http = shared.http(app(), |secure: &TlsStream<TcpStream>| secure.get_ref().0);
            Acceptor::new(tls.clone()).map_err(drop).and_then(http)
        })?,
    };
    Ok(server.run())
}

impl Shared {
    fn http<
        Socket: AsyncRead + AsyncWrite + Unpin + 'static,
        Body: MessageBody + 'static,
        T: Routes<Body>,
    >(
        &self,
        app: App<T>,
        tcp_of: fn(&Socket) -> &TcpStream,
    ) -> impl ServiceFactory<Socket, Config = (), Response = (), Error = (), InitError = ()> + use<Socket, Body, T>
    {
        let Self { connections, budget, draining } = self.clone();
        let meter = fn_service(move |socket: Socket| {
            _ = tcp_of(&socket).set_nodelay(true);
            let peer = tcp_of(&socket).peer_addr().ok();
            std::future::ready(Ok((Metered::new(socket, budget.clone()), peer)))
        });
        let app = app.into_factory().map_err(|error| error.error_response());
        let http = HttpService::build()
            .keep_alive(KEEP_ALIVE)
            .client_disconnect_timeout(LINGER)
            .graceful_shutdown_signal(move || {
                let draining = draining.clone();
                async move { draining.notified().await }
            })
            .on_connect_ext(move |socket: &Metered<Socket>, data| {
                connections.count_in(data);
                data.insert(socket.meter.clone());
            })
            .h1(map_config(app, |()| AppConfig::default()));
        meter.and_then(http).map_err(drop)
    }
}

fn bind(address: SocketAddr) -> std::io::Result<std::net::TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)?.into_std()
}

fn tls(certificates: Arc<dyn ResolvesServerCert>) -> anyhow::Result<ServerConfig> {
    let provider = CryptoProvider::get_default().context("no TLS implementation is installed")?;
    let config =
        ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let mut config = config.with_no_client_auth().with_cert_resolver(certificates);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}
