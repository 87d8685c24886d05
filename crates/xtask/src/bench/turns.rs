//! Comparing sides on a machine whose speed drifts.

use anyhow::Result;

/// Measures each side in order and then in reverse, so that neither drift nor growing tables favour one.
/// Gives the mean of each side's two figures.
pub async fn there_and_back<Side: Copy, const SIDES: usize>(
    sides: [Side; SIDES],
    mut measure: impl AsyncFnMut(Side) -> Result<f64>,
) -> Result<[f64; SIDES]> {
    let mut means = [0.0; SIDES];
    for at in (0..SIDES).chain((0..SIDES).rev()) {
        means[at] += measure(sides[at]).await? / 2.0;
    }
    Ok(means)
}
