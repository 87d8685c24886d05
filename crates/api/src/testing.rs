//! `testing.recipients`: addresses that go through every step but the last, and get no mail.

use onceword_contracts::{Address, Code, MessageState, Reason};
use onceword_domain::transitions;
use onceword_runtime::Ending;
use onceword_store::messages::{self, NewMessage};
use onceword_store::{Connection, Result, tags};

use crate::app::App;

impl App {
    pub fn test_code_for(&self, address: &Address) -> Option<Code> {
        self.test_code.clone().filter(|_| self.settings.is_test_recipient(address))
    }

    /// Puts a message on its way, unless it is for a test recipient.
    pub fn enqueue(&self, conn: &mut Connection, message: &NewMessage, to: &Address) -> Result<()> {
        tags::note(conn, self.tagged(to))?;
        messages::enqueue(conn, &[message])?;
        self.end_if_test(conn, message, to)
    }

    /// Call it in the transaction that wrote the message. The record stays, so that `explain` can say why no mail came.
    pub fn end_if_test(&self, conn: &mut Connection, message: &NewMessage, to: &Address) -> Result<()> {
        if !self.settings.is_test_recipient(to) {
            return Ok(());
        }
        for loaded in messages::lock_open(conn, &[message.id])? {
            messages::save(conn, &[transitions::withhold(&loaded.message, Reason::TestRecipient)])?;
            self.metrics.endings.count(&Ending::of(
                &loaded,
                MessageState::Suppressed,
                Some(Reason::TestRecipient),
            ));
        }
        Ok(())
    }
}
