//! Whether the api learns who an anonymous caller is.

use onceword_explain::proxy_faults;
use onceword_settings::Settings;
use onceword_store::Connection;

use super::Status;
use crate::operator::prefix;

/// `None` if nothing is known to be wrong.
pub fn check(settings: &Settings, conn: Option<&mut Connection>) -> anyhow::Result<Option<(Status, String)>> {
    settings.check_trusted_proxies()?;
    let (Some(conn), mut faults) = (conn, Vec::new()) else { return Ok(None) };
    for app in settings.apps.iter() {
        faults.extend(proxy_faults(conn, &app.name)?.iter().map(|fault| prefix(&app.name) + fault));
    }
    let detail = format!("{} `onceword limits clear deployment` begins the count anew.", faults.join(" "));
    Ok((!faults.is_empty()).then_some((Status::Warning, detail)))
}
