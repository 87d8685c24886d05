//! What the requests of one batch have decided to write about mail. Each step is one statement, however many they are.

use std::collections::HashMap;

use onceword_contracts::Reason;
use onceword_domain::message::Transition;
use onceword_domain::transitions;
use onceword_runtime::Ending;
use onceword_store::messages::{self, Loaded, NewMessage, Outgoing};
use onceword_store::{Connection, Result};
use uuid::Uuid;

use crate::app::App;

/// A message, with its application and the reason to end it.
pub type ToEnd<'a> = (&'a App, Uuid, Reason);

#[derive(Default)]
pub struct MailWrites<'a> {
    new: Vec<NewMessage>,
    withheld: Vec<ToEnd<'a>>,
    withdrawn: Vec<ToEnd<'a>>,
}

impl<'a> MailWrites<'a> {
    /// With a reason to withhold it, the message ends at once. Its record stays, so that `explain` can say why no mail
    /// came.
    pub fn add(&mut self, app: &'a App, message: NewMessage, withheld: Option<Reason>) {
        self.withheld.extend(withheld.map(|reason| (app, message.id, reason)));
        self.new.push(message);
    }

    /// Stops the mail of a code or link that is no longer valid.
    pub fn withdraw(&mut self, app: &'a App, message_id: Uuid, reason: Reason) {
        self.withdrawn.push((app, message_id, reason));
    }

    /// It locks messages, and so comes last in the transaction.
    pub fn write(self, conn: &mut Connection, outgoing: &mut Outgoing<'_>) -> Result<()> {
        let withheld = Vec::from_iter(self.withheld.iter().map(|it| it.1));
        outgoing.enqueue(conn, self.new, |id| withheld.contains(&id))?;
        withdraw(conn, &self.withdrawn)?;
        let withheld = messages::lock_unless_final(conn, &withheld)?.open;
        end(conn, &self.withheld, &withheld, |loaded, reason| {
            Some(transitions::withhold(&loaded.message, reason))
        })
    }
}

/// The metric is counted before the commit, so do not refuse a request after calling this.
pub fn withdraw(conn: &mut Connection, mails: &[ToEnd<'_>]) -> Result<()> {
    let locked = messages::lock_unless_final(conn, &Vec::from_iter(mails.iter().map(|it| it.1)))?;
    if locked.has_unknown_state {
        mails
            .iter()
            .try_for_each(|&(_, id, reason)| messages::withdraw_in_unknown_state(conn, id, reason))?;
    }
    end(conn, mails, &locked.open, |loaded, reason| transitions::withdraw(&loaded.message, reason))
}

fn end(
    conn: &mut Connection,
    mails: &[ToEnd<'_>],
    locked: &[Loaded],
    decide: impl Fn(&Loaded, Reason) -> Option<Transition>,
) -> Result<()> {
    let locked = HashMap::<_, _>::from_iter(locked.iter().map(|loaded| (loaded.message.id, loaded)));
    let mut endings = Vec::new();
    let mut moves = Vec::new();
    for &(app, id, reason) in mails {
        let Some((loaded, transition)) = locked.get(&id).and_then(|it| Some((it, decide(it, reason)?)))
        else {
            continue;
        };
        let state = transition.progress.state;
        endings.extend((!state.is_open()).then(|| (app, Ending::of(loaded, state, Some(reason)))));
        moves.push(transition);
    }
    messages::save(conn, &moves)?;
    endings.iter().for_each(|(app, ending)| app.metrics.endings.count(ending));
    Ok(())
}
