//! Whether the applications in the settings and those in the database agree.

use std::collections::BTreeSet;

use anyhow::ensure;
use onceword_settings::Apps;
use onceword_store::{Connection, api_keys};

use super::Status;

/// `None` for a deployment that has never had a second application.
pub fn check(apps: &Apps, conn: Option<&mut Connection>) -> anyhow::Result<Option<(Status, String)>> {
    apps.iter().try_for_each(|app| app.sender().map(drop))?;
    let keys = conn.map(api_keys::list).transpose()?.unwrap_or_default();
    let gone = keys.iter().filter(|key| apps.get(&key.app).is_none()).map(|key| key.app.as_str());
    let gone = Vec::from_iter(BTreeSet::from_iter(gone)).join(", ");
    ensure!(
        gone.is_empty(),
        "the settings lack {gone}, which has API keys, so no api starts; add the table apps.NAME, or revoke the keys"
    );
    let detail = format!(
        "{} in the settings; --app chooses whose sender and DNS records are checked",
        apps.iter().count()
    );
    Ok(apps.are_several().then_some((Status::Ok, detail)))
}
