//! `testing.recipients`: addresses that go through every step but the last, and get no mail.

use onceword_contracts::{Address, Code, Reason};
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

    /// Call it in the transaction that wrote the message.
    pub fn end_if_test(&self, conn: &mut Connection, message: &NewMessage, to: &Address) -> Result<()> {
        self.withheld_as_test(to).map_or(Ok(()), |reason| self.withhold(conn, message.id, reason))
    }

    pub fn withheld_as_test(&self, to: &Address) -> Option<Reason> {
        self.settings.is_test_recipient(to).then_some(Reason::TestRecipient)
    }
}
