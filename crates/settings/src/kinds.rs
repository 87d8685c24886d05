//! The tables `kinds.NAME`, which override what a kind's template says.

use std::time::Duration;

use anyhow::Context;
use onceword_contracts::MailKind;
use serde::Deserialize;

use crate::AppSettings;
use crate::Mistakes;
use crate::checks::{MAX_COUNT, SECOND, check_count, check_duration};
use crate::mistakes::require;

/// The longest that a code or link may live, and that a mail may wait.
pub const LONGEST_LIFE: Duration = Duration::from_hours(30 * 24);

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KindSettings {
    pub sends_per_hour: Option<u32>,
    #[serde(with = "humantime_serde")]
    pub send_within: Option<Duration>,
}

impl AppSettings {
    pub fn kind(&self, kind: MailKind) -> KindSettings {
        self.kinds.get(kind.as_str()).copied().unwrap_or_default()
    }

    pub(crate) fn check_kinds(&self, mistakes: &mut Mistakes) {
        let kinds = self.path("kinds");
        for (name, settings) in &self.kinds {
            let table = format!("{kinds}.{name}");
            let kind = name.parse::<MailKind>().with_context(|| format!("the table {table} is invalid"));
            let Ok(kind) = kind.map_err(|mistake| mistakes.add(mistake)) else { continue };
            require!(mistakes, kind.as_str() == name, "write the table {table} as {kinds}.{kind}");
            require!(
                mistakes,
                !kind.has_own_code(),
                "the table {table} does nothing: the limits of Onceword's own codes are under {}",
                self.path("signup")
            );
            if let Some(sends) = settings.sends_per_hour {
                mistakes.note(check_count(&format!("{table}.sends_per_hour"), sends, 1..=MAX_COUNT));
            }
            if let Some(wait) = settings.send_within {
                mistakes.note(check_duration(&format!("{table}.send_within"), wait, SECOND..=LONGEST_LIFE));
            }
        }
    }
}
