//! Settings cannot know which kinds have been published, so a misspelt table `kinds.NAME` would do nothing.

use anyhow::ensure;
use onceword_settings::AppSettings;
use onceword_store::Connection;

use super::{Outcome, ok};

pub fn check(app: &AppSettings, conn: &mut Connection) -> Outcome {
    let known = onceword_publishing::kinds(conn, &app.name)?;
    for name in app.kinds.keys() {
        ensure!(
            known.iter().any(|kind| kind.as_str() == name),
            "the table {}.{name} does nothing: `onceword templates list` shows no such kind",
            app.path("kinds")
        );
    }
    ok("each table names a kind of mail")
}
