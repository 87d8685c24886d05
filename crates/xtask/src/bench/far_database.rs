//! The sustained rate with the database 5 ms away, against the same proxy with no delay.

use std::time::Duration;

use anyhow::Result;

use super::distance::Distance;
use super::load::Round;
use super::provider::Wire;
use super::report::Target;
use super::run::{Run, WARM_UP};
use super::turns::there_and_back;

const ROUND_TRIP: Duration = Duration::from_millis(5);
/// Each waits for its answer, so with too few the rate would be their count over the time of a request.
const CALLERS: usize = 512;

impl Run {
    pub(super) async fn far_database(&mut self) -> Result<()> {
        let run = self.beside(Wire::Http, |builder| {
            builder.with_database_proxy().set("api.max_in_flight", CALLERS * 2)
        });
        let run = run.await?;
        run.deliver(WARM_UP).await?;
        let round = Round { connections: CALLERS, ..run.sustained().into() };
        let mut distances = [Distance::new(Duration::ZERO).await?, Distance::new(ROUND_TRIP).await?];
        let rate = async |side: usize| {
            Ok(distances[side].over(run.stack.database_link(), run.deliver(round)).await?.rate())
        };
        let [near, far] = there_and_back([0, 1], rate).await?;
        let [near_ms, far_ms] = distances.map(|distance| distance.measured_ms());
        self.note("far_database_rate", "Database 5 ms away: mails a second", far, None);
        self.note(
            "near_database_rate",
            "Database behind the same proxy, no delay: mails a second",
            near,
            None,
        );
        self.note("far_database", "Database 5 ms away: share of that", far / near, Target::at_least(0.7));
        self.note("far_database_ms", "Database 5 ms away: measured round trip, ms", far_ms, None);
        self.note("near_database_ms", "Database with no delay: measured round trip, ms", near_ms, None);
        Ok(())
    }
}
