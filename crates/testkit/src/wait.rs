//! Waiting for a condition, in place of sleeping.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Only a failing test waits this long, so it allows for a badly overloaded machine.
pub(crate) const DEADLINE: Duration = Duration::from_mins(3);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Calls `probe` until it gives a value. An error from it ends the wait.
pub async fn wait_for<T>(what: &str, mut probe: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        if let Some(found) = probe().await.with_context(|| format!("while waiting for {what}"))? {
            return Ok(found);
        }
        ensure!(began.elapsed() < DEADLINE, "waited {DEADLINE:?} in vain for {what}");
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
}

/// Calls `holds` until it gives `true`. An error from it ends the wait.
pub async fn wait_until(what: &str, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    wait_for(what, async || Ok(holds().await?.then_some(()))).await
}
