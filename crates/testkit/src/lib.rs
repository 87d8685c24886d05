//! Real local stacks and faulty providers for testing Onceword.
//!
//! [`Servers`] are PostgreSQL and RabbitMQ. A [`Stack`] is one deployment on them, with its own database,
//! virtual host, keys, inbox and service processes. Dropping either stops what it started, and so does
//! the death of this process, even by `kill -9`.
//!
//! A black-box test goes in a module of `tests/blackbox/`:
//!
//! ```text
//! #[tokio::test]
//! async fn a_code_expires() -> anyhow::Result<()> {
//!     let stack = Stack::builder().replicas(2).set("signup.code_length", 6).start().await?;
//!     let signup = stack.signup("ana@example.com").await?;
//!     stack.database().advance_clock(Duration::from_mins(10)).await?;
//!     stack.api().confirm(&signup.session, &signup.code).await?.assert_refused(410, "CODE_EXPIRED");
//!     Ok(())
//! }
//! ```
//!
//! `cargo test --workspace --test blackbox a_code_expires` runs it, and first rebuilds the services.
//!
//! | To | Use |
//! |---|---|
//! | send any request | [`Stack::api`]; a cloned [`Request`] is a retry, and [`at_once`] races requests |
//! | read mail | [`Stack::inbox`]; [`Stack::wait_until_settled`] before counting it |
//! | make a provider fail | [`StackBuilder::provider`] with a [`FakeProvider`] |
//! | add an application, check a challenge | [`StackBuilder::app`], [`Stack::api_of`], [`FakeVerifier`] |
//! | send through a real mail server | [`Postfix`], [`Mailpit::smtp_url`] |
//! | answer DNS queries | [`Dnsmasq`], as the setting `dns.servers`; by default nothing is looked up |
//! | move time, run SQL | [`Stack::database`] |
//! | stop, kill or read a service | [`Stack::replica`], [`Stack::add`] |
//! | run `onceword serve` | [`StackBuilder::shape`], [`Stack::prepare_serve`] |
//! | cut off the database or broker | [`StackBuilder::with_proxies`], [`Stack::database_link`] |
//! | silence their connections | [`Proxy::silence`] |
//! | fail over, raise a memory alarm | [`Database::set_read_only`], [`RabbitMq::set_memory_alarm`] |
//! | lose one broker node of three | [`Servers::start_cluster_logging_to`], [`RabbitMq::kill_node`] |
//! | restart the servers, or measure | [`Servers::start`], [`StackBuilder::servers`], [`StackBuilder::profile`] |
//! | read or purge a queue | [`Stack::broker`] |
//! | receive spans, or scrape metrics | [`Collector`], [`Prometheus`] |
//! | use the console, receive events | [`Stack::add`] with [`Service::Console`], [`ConsoleUser`], [`EventReceiver`] |
//! | run `onceword` | [`Stack::cli`] |
//! | begin from nothing, as a new user | [`Installation`], [`Postgres::empty_database`] |
//! | run another release | [`StackBuilder::binaries`], [`Replica::run_from`], [`Stack::cli_from`] |
//! | wait for a condition | [`wait_until`], [`wait_for`] |

mod client;
mod collector;
mod console;
mod event_receiver;
pub mod fake_provider;
mod fake_verifier;
mod inbox;
mod installation;
mod port;
mod process;
mod programs;
mod prometheus;
mod proxy;
pub mod released;
mod servers;
mod stack;
pub mod tls;
mod wait;

pub use client::{Answer, Api, Request, SavedRequest, at_once, http, random_key};
pub use collector::{Attributes, Collector, ExportedCount, ExportedSpan};
pub use console::ConsoleUser;
pub use event_receiver::{EventReceiver, ReceivedPost, ReceiverFault};
pub use fake_provider::FakeProvider;
pub use fake_verifier::{FakeVerifier, VerifierFault};
pub use inbox::{Inbox, Mail, code_in, link_in};
pub use installation::Installation;
pub use port::Port;
pub use process::{Process, Scratch, isolated};
pub use programs::{BINARIES, Profile, build_binaries, find_program};
pub use prometheus::{Prometheus, Sample};
pub use proxy::Proxy;
pub use servers::{
    Dnsmasq, Durability, Mailpit, PgBouncer, Postfix, Postgres, RabbitMq, Role, Servers, Tinyproxy,
};
pub use stack::{
    Broker, CliOutput, DEAD_QUEUE, Database, QueuedMessage, RECOVERY_QUEUE, Replica, SIGNUP_QUEUE, Service,
    Shape, Signup, Stack, StackBuilder, variable,
};
pub use wait::{wait_for, wait_until};
