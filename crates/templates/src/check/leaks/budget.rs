//! Bounds the work on one version, since a few macros can double it at every line.

use std::cell::Cell;

use super::finding::{Cause, Finding, Followed, Place};

const STEPS: usize = 500_000;
/// Over ten times what the built-in design takes.
const STEPS_FOR_EACH_LOCALE: usize = 40_000;

pub(super) struct Budget(Cell<usize>);

impl Budget {
    pub fn for_locales(count: usize) -> Self {
        Self(Cell::new(STEPS + count * STEPS_FOR_EACH_LOCALE))
    }

    pub fn spend<'a>(&self, steps: usize, place: Place<'a>) -> Followed<'a, ()> {
        let left = self.0.get().checked_sub(steps).ok_or(Finding { place, cause: Cause::TooMuch })?;
        self.0.set(left);
        Ok(())
    }
}
