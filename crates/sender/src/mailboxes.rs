//! Finds out who hosts a recipient's mail, and notes it on the message. No mail waits for that.

use std::sync::Arc;
use std::time::Duration;

use moka::sync::Cache;
use onceword_contracts::MailboxHost;
use onceword_domain::mailboxes;
use onceword_providers::{Dns, MailServer};
use onceword_runtime::Service;
use onceword_store::{Batcher, Callers, messages};
use tokio::sync::Semaphore;
use uuid::Uuid;

const REMEMBERED_FOR: Duration = Duration::from_hours(6);
const MOST_REMEMBERED: u64 = 20_000;
/// Each takes a socket. A mail that finds no room here, or among the notes, counts as `other`.
const LOOKUPS_AT_ONCE: usize = 64;
const NOTES_AT_ONCE: usize = 1024;

pub struct Mailboxes {
    dns: Option<Dns>,
    known: Cache<String, MailboxHost>,
    lookups: Semaphore,
    notes: Batcher<(Uuid, MailboxHost), ()>,
    room_for_notes: Arc<Semaphore>,
}

impl Mailboxes {
    pub fn new(Service { settings, database, .. }: &Service) -> Arc<Self> {
        let dns = Dns::new(&settings.dns).inspect_err(|error| {
            tracing::warn!(%error, "the system names no resolver, so only well-known mailbox hosts are told apart");
        });
        let note =
            |conn: &mut _, found: &[_]| messages::note_mailboxes(conn, found).map(|()| vec![(); found.len()]);
        Arc::new(Self {
            dns: dns.ok().flatten(),
            known: Cache::builder().max_capacity(MOST_REMEMBERED).time_to_live(REMEMBERED_FOR).build(),
            lookups: Semaphore::new(LOOKUPS_AT_ONCE),
            notes: Batcher::spawn(database.clone(), "note mailbox", Callers::Background, note),
            room_for_notes: Arc::new(Semaphore::new(NOTES_AT_ONCE)),
        })
    }

    /// As far as it is known now. The api has already noted a well-known one.
    pub fn host_of(self: &Arc<Self>, message_id: Uuid, domain: &str) -> MailboxHost {
        if let Some(host) = mailboxes::of_domain(domain) {
            return host;
        }
        if self.dns.is_none() || mailboxes::is_reserved(domain) {
            return MailboxHost::Other;
        }
        let known = self.known.get(domain);
        if known != Some(MailboxHost::Other)
            && let Ok(room) = self.room_for_notes.clone().try_acquire_owned()
        {
            let (this, domain) = (self.clone(), domain.to_owned());
            tokio::spawn(async move {
                let host = if known.is_some() { known } else { this.look_up(domain).await };
                if let Some(host) = host.filter(|host| *host != MailboxHost::Other) {
                    // An error is not logged here, because the tasks that deliver mail already log it.
                    _ = this.notes.run((message_id, host)).await;
                }
                drop(room);
            });
        }
        known.unwrap_or(MailboxHost::Other)
    }

    /// Silence means nothing. The resolver's error names the domain, so it is not logged.
    async fn look_up(&self, domain: String) -> Option<MailboxHost> {
        let _socket = self.lookups.try_acquire().ok()?;
        let host = match self.dns.as_ref()?.mail_server(&domain).await.ok()? {
            // That may soon be mended, so it is kept only for as long as DNS says.
            MailServer::Absent => return Some(MailboxHost::Nowhere),
            MailServer::Named(server) => mailboxes::of_mail_server(&server),
            MailServer::Unnamed => MailboxHost::Other,
        };
        self.known.insert(domain, host);
        Some(host)
    }
}
