//! Rings the doorbell for each outbox row that is due, rings again for what was lost, watches whether mail arrives, and
//! enforces retention. It holds no key and sees no address.

mod arrivals;
mod backlog;
mod envelopes;
mod nearby;
mod pause;
mod publishing;
mod retention;
mod standing;

use onceword_broker::Doorbell;
use onceword_contracts::Queue;
use onceword_runtime::Service;
use onceword_store::messages::Shortcut;
use onceword_store::outbox;

use crate::nearby::{Nearby, Signals};
use crate::publishing::Lane;

/// Checks the relay's settings and returns its work.
pub async fn prepare(service: Service) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let doorbell = Doorbell::between_processes(&service.settings.broker)?;
    Ok(work(service, doorbell, Signals::default()))
}

/// The relay's work in a process with an api and a sender, and the shortcut between those two.
pub fn prepare_on(
    service: Service,
    doorbell: Doorbell,
) -> (impl Future<Output = anyhow::Result<()>>, Shortcut) {
    let signals = Signals::default();
    let shortcut = Shortcut::through(Nearby::new(&service, &doorbell, &signals));
    (work(service, doorbell, signals), shortcut)
}

fn work(service: Service, doorbell: Doorbell, signals: Signals) -> impl Future<Output = anyhow::Result<()>> {
    let [signup, recovery] =
        [Queue::Signup, Queue::Recovery].map(|queue| Lane::new(&service, &doorbell, &signals, queue));
    async move {
        let housekeeping = async {
            tokio::join!(backlog::watch(&service), arrivals::watch(&service), retention::enforce(&service))
        };
        tokio::join!(signup.run(), recovery.run(), service.stopping.run_until_cancelled(housekeeping));
        Ok(())
    }
}

/// Call it once the relay has stopped, and again after the sender. What is left in the doorbell goes back to the
/// outbox, so that another sender has it at once, and not only after `relay.rescue_after`.
pub async fn take_back(service: &Service, doorbell: &Doorbell) {
    let ids = Vec::from_iter(doorbell.take_undelivered().into_iter().map(|envelope| envelope.message_id));
    if !ids.is_empty()
        && let Err(error) = service.database.run("unclaim outbox", |conn| outbox::unclaim(conn, ids)).await
    {
        tracing::warn!(%error, "some mail will leave only after relay.rescue_after");
    }
}
