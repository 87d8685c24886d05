//! `POST /v1/messages` against signups, on one deployment.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;

use super::report::Target;
use super::run::{Run, SUSTAINED, WARM_UP};

impl Run {
    pub(super) async fn messages(&mut self) -> Result<()> {
        let key = self.stack.create_api_key("messages", "signup,send").await?;
        let keys = mem::replace(&mut *self.load.api_keys.write().unwrap(), vec![key]);
        let mut signups = 0.0;
        let mut messages = 0.0;
        self.load.sends_messages.store(true, Relaxed);
        self.deliver(WARM_UP).await?;
        let [p50, p99] = self.latency_ms().await?;
        // There and back, so that growing tables and a machine whose speed drifts favour neither.
        for sends_messages in [false, true, true, false] {
            self.load.sends_messages.store(sends_messages, Relaxed);
            *(if sends_messages { &mut messages } else { &mut signups }) +=
                self.deliver(SUSTAINED).await?.rate();
        }
        *self.load.api_keys.write().unwrap() = keys;
        self.note("messages_rate", "Sign-in links: mails a second, end to end", messages / 2.0, None);
        self.note(
            "messages",
            "Sign-in links: share of the rate of signups",
            messages / signups,
            Target::at_least(0.9),
        );
        self.note("messages_p50_ms", "Sign-in links, 100 a second: p50, ms", p50, Target::at_most(10.0));
        self.note("messages_p99_ms", "Sign-in links, 100 a second: p99, ms", p99, Target::at_most(50.0));
        Ok(())
    }
}
