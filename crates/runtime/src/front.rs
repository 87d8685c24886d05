//! A server that keeps its socket and its connections through a reload. Only the state behind it is replaced.

use std::sync::{Arc, RwLock};

use tokio::task::JoinHandle;

use crate::Service;

/// A request takes it once, and so sees one set of settings throughout.
pub struct InForce<State>(Arc<RwLock<Arc<State>>>);

impl<State> Clone for InForce<State> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<State> InForce<State> {
    pub(crate) fn new(state: State) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(state))))
    }

    pub fn get(&self) -> Arc<State> {
        self.0.read().unwrap().clone()
    }

    pub(crate) fn replace(&self, state: State) {
        *self.0.write().unwrap() = Arc::new(state);
    }
}

type Running<State> = tokio::sync::Mutex<Option<(InForce<State>, JoinHandle<std::io::Result<()>>)>>;

impl Service {
    /// The work of answering from `state` until this service stops. The process's first such work calls `listen`,
    /// whose server must end when [`Self::exiting`] is cancelled.
    pub fn serve<State, Server, Listen>(
        &self,
        state: State,
        listen: Listen,
    ) -> impl Future<Output = anyhow::Result<()>> + use<State, Server, Listen>
    where
        State: Send + Sync + 'static,
        Server: Future<Output = std::io::Result<()>> + Send + 'static,
        Listen: FnOnce(InForce<State>) -> anyhow::Result<Server>,
    {
        let listening = self.readiness.need("not listening yet");
        listening.set(self.is_reload);
        let (running, stopping, exiting) =
            (self.lasting::<Running<State>>(), self.stopping.clone(), self.exiting.clone());
        async move {
            // The work before this one lets go when it is stopped.
            let mut running = running.lock().await;
            let (_, server) = match &mut *running {
                Some(running) => {
                    running.0.replace(state);
                    running
                }
                None => {
                    let in_force = InForce::new(state);
                    running.insert((in_force.clone(), tokio::spawn(listen(in_force)?)))
                }
            };
            listening.set(true);
            let ended = match stopping.run_until_cancelled(&mut *server).await {
                Some(ended) => ended,
                None if exiting.is_cancelled() && !server.is_finished() => server.await,
                None => return Ok(()),
            };
            Ok(ended??)
        }
    }
}
