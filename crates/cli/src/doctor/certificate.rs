//! Whether the api's own certificate is usable, and for how long.

use anyhow::ensure;
use chrono::{TimeDelta, Utc};
use onceword_api::Certificate;
use onceword_explain::show_time;
use onceword_settings::ApiSettings;

use super::Status;

/// As in the alert `OncewordCertificateExpires`.
const NOTICE: TimeDelta = TimeDelta::days(14);

/// `None` if a proxy ends TLS.
pub fn check(settings: &ApiSettings) -> anyhow::Result<Option<(Status, String)>> {
    onceword_providers::http_client::install_tls();
    let Some(Certificate { expires_at, .. }) = Certificate::read(settings)? else { return Ok(None) };
    let (left, time) = (expires_at - Utc::now(), show_time(expires_at));
    ensure!(left > TimeDelta::zero(), "api.tls_cert expired at {time}; renew it");
    Ok(Some(match left < NOTICE {
        true => (Status::Warning, format!("api.tls_cert expires at {time}; renew it")),
        false => (Status::Ok, format!("api.tls_cert is valid until {time}")),
    }))
}
