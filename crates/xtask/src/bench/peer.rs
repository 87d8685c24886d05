//! Every route that sends, in turns with better-auth sending its e-mail OTP inside the request.

use std::time::Duration;

use anyhow::{Context, Result};
use onceword_testkit::Shape;

use super::better_auth::BetterAuth;
use super::load::{Pace, Round};
use super::provider::Wire;
use super::report::Target;
use super::route::Route;
use super::run::{Run, WARM_UP};
use super::turns::there_and_back;

/// Node needs longer than Onceword to reach its speed, because it compiles while it runs.
const PEER_WARM_UP: Pace = Pace::Sustained { lasting: Duration::from_secs(8) };
const TARGET_CONNECTIONS: usize = 32;

#[derive(Clone, Copy)]
enum Server {
    Peer,
    ThreeServices,
    Serve,
}

#[derive(Clone, Copy)]
struct Side {
    name: &'static str,
    label: &'static str,
    server: Server,
    route: Route,
    /// In times the peer.
    target: Option<f64>,
}

/// The peer comes first.
const SIDES: [Side; 6] = [
    Side { name: "otp", label: "better-auth", server: Server::Peer, route: Route::EmailOtp, target: None },
    Side {
        name: "signup",
        label: "signup",
        server: Server::ThreeServices,
        route: Route::Signup,
        target: Some(5.0),
    },
    Side {
        name: "serve",
        label: "signup on serve",
        server: Server::Serve,
        route: Route::Signup,
        target: Some(7.0),
    },
    Side {
        name: "link",
        label: "reset link",
        server: Server::ThreeServices,
        route: Route::ResetLink,
        target: Some(4.0),
    },
    Side {
        name: "command",
        label: "reset command",
        server: Server::ThreeServices,
        route: Route::ResetCommand,
        target: Some(4.0),
    },
    Side {
        name: "message",
        label: "sign-in link",
        server: Server::ThreeServices,
        route: Route::Message,
        target: Some(4.0),
    },
];

/// Each begins with empty tables, on the same PostgreSQL.
struct Deployments {
    peer: BetterAuth,
    three_services: Run,
    serve: Run,
}

impl Deployments {
    /// Leaves every side warm.
    async fn start(run: &Run) -> Result<Self> {
        let three_services = run.beside(Wire::Http, |builder| builder).await?;
        let key = three_services.stack.create_api_key("bench", "signup,reset,send").await?;
        *three_services.load.api_keys.write().unwrap() = vec![key];
        let serve = run.beside(Wire::Http, |builder| builder.shape(Shape::OneProcess)).await?;
        // That of a signup, which the sustained phase has sent by now.
        let mail_bytes = run.load.provider.mean_mail_bytes();
        let peer = BetterAuth::start(&run.stack.servers().postgres, mail_bytes).await?;
        let deployments = Self { peer, three_services, serve };
        for side in SIDES {
            let pace = if matches!(side.server, Server::Peer) { PEER_WARM_UP } else { WARM_UP };
            deployments.rate(side, TARGET_CONNECTIONS, pace).await?;
        }
        Ok(deployments)
    }

    async fn rate(&self, side: Side, connections: usize, pace: Pace) -> Result<f64> {
        let round = Round { route: side.route, connections, pace };
        let delivered = match side.server {
            Server::Peer => {
                let delivered = self.peer.load.deliver(round).await;
                delivered.with_context(|| format!("the peer failed. Its log:\n{}", self.peer.log()))
            }
            Server::ThreeServices => self.three_services.deliver(round).await,
            Server::Serve => self.serve.deliver(round).await,
        };
        Ok(delivered?.rate())
    }
}

impl Run {
    pub(super) async fn peer(&mut self) -> Result<()> {
        let deployments = Deployments::start(self).await?;
        // With so many sides, each one's two turns share the length of a round.
        let pace = Pace::Sustained { lasting: self.lasting / 2 };
        for connections in [TARGET_CONNECTIONS, 128] {
            let rates =
                there_and_back(SIDES, async |side| deployments.rate(side, connections, pace).await).await?;
            for (side, rate) in SIDES.into_iter().zip(rates) {
                let name = format!("peer_{}_{connections}", side.name);
                let label = format!("{connections} connections, {}", side.label);
                self.note(&format!("{name}_rate"), &format!("{label}: mails a second"), rate, None);
                if let Some(times) = side.target {
                    let target = Target::at_least(times).filter(|_| connections == TARGET_CONNECTIONS);
                    self.note(&name, &format!("{label}: times the peer"), rate / rates[0], target);
                }
            }
        }
        let [p50, p99] = deployments.three_services.latency_ms(Route::Message).await?;
        self.note("messages_p50_ms", "Sign-in links, 100 a second: p50, ms", p50, Target::at_most(10.0));
        self.note("messages_p99_ms", "Sign-in links, 100 a second: p99, ms", p99, Target::at_most(50.0));
        Ok(())
    }
}
