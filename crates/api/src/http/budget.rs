//! The memory that large requests share. When it is full, the oldest unfinished one gives way, so requests that
//! never end cannot keep a real one out.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

pub const BUDGET_BYTES: usize = 16 << 20;
/// A request that was told to give way holds its memory until its task next runs.
const LEAVING_BYTES: usize = 8 << 20;
/// The HTTP library keeps up to three buffers of 128 KiB for a connection, besides our copy of the body.
const LIBRARY_BUFFERS: usize = 3;
const LIBRARY_BUFFER_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Budget {
    /// Oldest first.
    entries: Mutex<BTreeMap<u64, Entry>>,
    next_number: AtomicU64,
}

#[derive(Default)]
struct Entry {
    bytes: usize,
    stage: Stage,
    waker: Option<Waker>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Arriving,
    Leaving,
    Arrived,
}

impl Entry {
    fn tell_to_leave(&mut self) {
        self.stage = Stage::Leaving;
        self.waker.take().into_iter().for_each(Waker::wake);
    }
}

/// One connection's part of the budget, which is given back on drop.
pub struct Share {
    budget: Arc<Budget>,
    number: u64,
}

impl Budget {
    pub fn share(self: &Arc<Self>) -> Share {
        Share { budget: self.clone(), number: self.next_number.fetch_add(1, Ordering::Relaxed) }
    }
}

impl Share {
    /// Counts a connection that has sent `received` bytes. It may have to give way itself.
    pub fn grow_to(&self, received: usize) {
        let mut entries = self.budget.entries.lock().unwrap();
        let own = entries.entry(self.number).or_default();
        own.bytes = own.bytes.max(received + LIBRARY_BUFFERS * received.min(LIBRARY_BUFFER_BYTES));
        let staying = entries.values().filter(|entry| entry.stage != Stage::Leaving);
        let mut staying_bytes: usize = staying.map(|entry| entry.bytes).sum();
        if entries.values().map(|entry| entry.bytes).sum::<usize>() > BUDGET_BYTES + LEAVING_BYTES {
            entries.entry(self.number).and_modify(Entry::tell_to_leave);
            return;
        }
        for entry in entries.values_mut().filter(|entry| entry.stage == Stage::Arriving) {
            if staying_bytes <= BUDGET_BYTES {
                break;
            }
            staying_bytes -= entry.bytes;
            entry.tell_to_leave();
        }
    }

    /// The request is whole. It still counts, and no longer gives way to others.
    pub fn keep(&self) {
        self.budget.entries.lock().unwrap().entry(self.number).and_modify(|it| it.stage = Stage::Arrived);
    }

    pub fn poll_give_way(&self, context: &Context<'_>) -> Poll<()> {
        match self.budget.entries.lock().unwrap().get_mut(&self.number) {
            Some(entry) if entry.stage == Stage::Leaving => return Poll::Ready(()),
            Some(entry) => entry.waker = Some(context.waker().clone()),
            None => {}
        }
        Poll::Pending
    }

    pub fn give_back(&self) {
        self.budget.entries.lock().unwrap().remove(&self.number);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.give_back();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;
    /// How many bodies of 1 MiB fit.
    const FITTING: usize = BUDGET_BYTES / (MIB + LIBRARY_BUFFERS * LIBRARY_BUFFER_BYTES);

    fn may_have_a_mib(share: &Share) -> bool {
        share.grow_to(MIB);
        share.poll_give_way(&Context::from_waker(Waker::noop())).is_pending()
    }

    fn fill(budget: &Arc<Budget>) -> Vec<Share> {
        (0..FITTING).map(|_| budget.share()).inspect(|share| assert!(may_have_a_mib(share))).collect()
    }

    #[test]
    fn the_oldest_unfinished_upload_gives_way() {
        let budget = Arc::default();
        let (shares, newest) = (fill(&budget), budget.share());
        shares[0].keep();
        assert!(may_have_a_mib(&newest));
        assert!(!may_have_a_mib(&shares[1]) && may_have_a_mib(&shares[2]));
    }

    #[test]
    fn whole_bodies_count_until_they_are_answered() {
        let budget = Arc::default();
        let mut shares = fill(&budget);
        shares.iter().for_each(Share::keep);
        assert!(!may_have_a_mib(&budget.share()));
        shares.pop();
        assert!(may_have_a_mib(&budget.share()));
    }
}
