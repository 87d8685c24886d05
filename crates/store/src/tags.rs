//! Which `+tags` of an address were used. Their hashes have nothing in common, so erasure needs this list.

use std::collections::BTreeSet;

use diesel::prelude::*;

use crate::tables::tagged_addresses;
use crate::{Connection, Result, hot};

#[derive(PartialEq, Eq, PartialOrd, Ord, Queryable)]
pub struct TaggedAddress {
    pub recipient_hash: Vec<u8>,
    pub mailbox_hash: Vec<u8>,
}

/// Costs nothing if there is none.
pub fn note(conn: &mut Connection, used: impl IntoIterator<Item = TaggedAddress>) -> Result<()> {
    let used = Vec::from_iter(BTreeSet::from_iter(used));
    if !used.is_empty() {
        let note = hot::NOTE_TAGGED_ADDRESSES.query().column(&used, |it| &it.recipient_hash[..]);
        note.column(&used, |it| &it.mailbox_hash[..]).execute(conn)?;
    }
    Ok(())
}

/// It reads the whole table.
pub fn of_mailboxes(conn: &mut Connection, mailbox_hashes: &[Vec<u8>]) -> Result<Vec<TaggedAddress>> {
    let tagged = tagged_addresses::table.filter(tagged_addresses::mailbox_hash.eq_any(mailbox_hashes));
    Ok(tagged.select((tagged_addresses::recipient_hash, tagged_addresses::mailbox_hash)).load(conn)?)
}
