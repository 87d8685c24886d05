//! A stand-in for an e-mail provider, strict about what it is sent and faulty on demand.
//!
//! It keeps its own record of what it would have delivered, so that tests can judge Onceword from the
//! provider's side.

mod dialects;
mod faults;
mod inbox;
mod server;
mod smtp;
mod submit;
mod webhook_post;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use onceword_contracts::{AttemptId, Feedback, Timestamp};
use onceword_settings::ProviderKind;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub use dialects::{form_fields, sign_as_sns};
pub use faults::Fault;
pub use inbox::{Person, ReceivedMail};
pub use server::SeenRequest;
pub use smtp::{SmtpAnswers, SmtpHabits};
pub use submit::{Answered, SeenSubmit};
pub use webhook_post::WebhookPost;

use dialects::Dialect;
use faults::Faults;
use inbox::Inbox;
use server::Server;

use crate::tls;

#[derive(Default)]
struct State {
    inbox: Inbox,
    submits: Vec<SeenSubmit>,
    faults: Faults,
    last_request: Option<SeenRequest>,
    request_count: usize,
    keeps_only_digests: bool,
    smtp: smtp::Sessions,
}

struct Shared {
    /// `None` for SMTP.
    dialect: Option<&'static dyn Dialect>,
    has_tls: bool,
    state: Mutex<State>,
}

impl Shared {
    fn dialect(&self) -> &'static dyn Dialect {
        self.dialect.expect("this fake speaks HTTP")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics while it holds the state")
    }
}

/// Serves on a free loopback port, on threads of its own, until it is dropped.
pub struct FakeProvider {
    shared: Arc<Shared>,
    server: Server,
}

impl FakeProvider {
    pub async fn start(kind: ProviderKind) -> Self {
        Self::serve(kind, false).await
    }

    /// Speaks HTTPS, under a private CA that [`Self::settings`] names. It cannot drop a connection on demand.
    pub async fn start_with_tls(kind: ProviderKind) -> Self {
        Self::serve(kind, true).await
    }

    async fn serve(kind: ProviderKind, has_tls: bool) -> Self {
        let shared = Arc::new(Shared { dialect: dialects::of(kind), has_tls, state: Mutex::default() });
        let fake = Self { server: Server::new(shared.clone()), shared };
        fake.listen().await;
        fake
    }

    /// Such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> String {
        let scheme = match self.shared.dialect {
            None => "smtp",
            Some(_) if self.shared.has_tls => "https",
            Some(_) => "http",
        };
        format!("{scheme}://{}", self.server.address)
    }

    /// The keys and values of a `providers.NAME` table that points here, webhook credentials included.
    pub fn settings(&self) -> Vec<(String, String)> {
        let mut settings =
            self.shared.dialect.map_or_else(smtp::settings, |dialect| dialect.settings(&self.url()));
        settings.push(("url", self.url()));
        settings.extend(self.shared.has_tls.then(|| ("ca_cert", tls::CA.to_owned())));
        settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// Each mail that it would deliver, oldest first. Duplicates show; deduplicated repeats do not.
    pub fn received(&self) -> Vec<ReceivedMail> {
        self.shared.state().inbox.all().to_vec()
    }

    pub fn received_count(&self) -> usize {
        self.shared.state().inbox.all().len()
    }

    /// The mail for one address, in any letter case, oldest first.
    pub fn received_by(&self, address: &str) -> Vec<ReceivedMail> {
        self.shared.state().inbox.to(address).cloned().collect()
    }

    pub fn received_as(&self, attempt: AttemptId) -> Vec<ReceivedMail> {
        self.shared.state().inbox.of(attempt).cloned().collect()
    }

    /// Every well-formed submit, taken or not, oldest first.
    pub fn submits(&self) -> Vec<SeenSubmit> {
        self.shared.state().submits.clone()
    }

    /// The submits from this time on, oldest first.
    pub fn submits_since(&self, time: Timestamp) -> Vec<SeenSubmit> {
        let submits = &self.shared.state().submits;
        submits[submits.partition_point(|submit| submit.at < time)..].to_vec()
    }

    /// From now on a mail's text is a digest of the request, and it has no HTML. A million then fit in memory.
    pub fn keep_only_digests(&self) {
        self.shared.state().keeps_only_digests = true;
    }

    /// The latest request of any kind, as it was on the wire.
    pub fn last_request(&self) -> Option<SeenRequest> {
        self.shared.state().last_request.clone()
    }

    pub fn request_count(&self) -> usize {
        self.shared.state().request_count
    }

    /// Faults add up until [`Self::heal`]. A submit meets the oldest that applies to it.
    pub fn fail_all(&self, fault: Fault) {
        self.fail_when(|_| true, fault);
    }

    pub fn fail_next(&self, count: usize, fault: Fault) {
        let mut turns = 0..count;
        self.fail_when(move |_| turns.next().is_some(), fault);
    }

    pub fn fail_randomly(&self, probability: f64, seed: u64, fault: Fault) {
        let mut rng = StdRng::seed_from_u64(seed);
        self.fail_when(move |_| rng.random_bool(probability), fault);
    }

    pub fn fail_recipient(&self, address: &str, fault: Fault) {
        let address = address.to_owned();
        self.fail_when(move |to| to.eq_ignore_ascii_case(&address), fault);
    }

    /// `applies` is given the recipient's address.
    pub fn fail_when(&self, mut applies: impl FnMut(&str) -> bool + Send + 'static, fault: Fault) {
        self.shared.state().faults.add(Box::new(move |mail| applies(&mail.to)), fault);
    }

    /// For all mail whose From address is at this domain.
    pub fn fail_sender_domain(&self, domain: &str, fault: Fault) {
        let end = format!("@{domain}");
        self.shared.state().faults.add(Box::new(move |mail| mail.from.ends_with(&end)), fault);
    }

    /// Hides each mail from searches until it is this old.
    pub fn set_search_lag(&self, lag: Duration) {
        self.shared.state().faults.search_lag = lag;
    }

    /// Gives this very status and body to every request that is not a submit.
    pub fn answer_searches_with(&self, status: u16, body: &str) {
        self.shared.state().faults.search_answer = Some((status, body.to_owned()));
    }

    /// Like a gateway with nothing behind it: this status for submits, searches and malformed requests alike.
    pub fn fail_at_gateway(&self, status: u16) {
        self.fail_all(Fault::answer(status, ""));
        self.shared.state().faults.gateway_status = Some(status);
    }

    pub fn set_search_failing(&self, is_failing: bool) {
        self.shared.state().faults.is_search_failing = is_failing;
    }

    /// Holds for SMTP sessions from their next line on, until [`Self::heal`].
    pub fn set_smtp_habits(&self, habits: SmtpHabits) {
        self.shared.state().faults.smtp = habits;
    }

    /// How many SMTP connections were made, and the most that were open at once.
    pub fn smtp_connections(&self) -> (usize, usize) {
        let sessions = &self.shared.state().smtp;
        (sessions.begun, sessions.most_open)
    }

    /// Counted while [`SmtpHabits::latency`] is set.
    pub fn smtp_round_trips(&self) -> usize {
        self.shared.state().smtp.round_trips
    }

    /// Ends every fault of submit and search. Only [`Self::listen`] ends [`Self::refuse_connections`].
    pub fn heal(&self) {
        self.shared.state().faults = Faults::default();
    }

    /// Also cuts the connections that are open. The port stays reserved.
    pub async fn refuse_connections(&self) {
        self.server.set_listening(false).await;
    }

    pub async fn listen(&self) {
        self.server.set_listening(true).await;
    }

    /// The request by which this provider would report `feedback`, signed at `now`.
    ///
    /// # Panics
    /// For a kind that has no webhooks.
    pub fn webhook(&self, mail: &ReceivedMail, feedback: Feedback, now: Timestamp) -> WebhookPost {
        self.shared.dialect().webhook(&self.url(), mail, feedback, now)
    }
}
