//! What the api's settings must have in common with the database before it answers a request.

use std::sync::atomic::{AtomicBool, Ordering};

use onceword_contracts::HeldKeys;
use onceword_runtime::Service;
use onceword_settings::Settings;
use onceword_store::known_keys::{self};
use onceword_store::{Connection, Result, StoreError, api_keys};

pub fn register(service: &Service, keys: [HeldKeys; 3]) {
    let (settings, former) = (service.settings.clone(), service.former_settings.clone());
    // Only once: a key for a new application must not stop a replica that has yet to be reloaded.
    let were_apps_checked = AtomicBool::new(false);
    service.database.require(move |conn| {
        if !were_apps_checked.load(Ordering::Relaxed) {
            check_apps(conn, &settings, former.as_deref())?;
            were_apps_checked.store(true, Ordering::Relaxed);
        }
        known_keys::check_and_record(conn, &keys)
    });
}

/// An application's keys derive from its name, so under another name it is a new, empty one.
fn check_apps(conn: &mut Connection, settings: &Settings, former: Option<&Settings>) -> Result<()> {
    let keys = api_keys::list(conn)?;
    let is_dropped =
        |app| settings.apps.get(app).is_none() && former.is_none_or(|it| it.apps.get(app).is_some());
    let Some(key) = keys.iter().find(|key| is_dropped(&key.app)) else { return Ok(()) };
    let app = &key.app;
    let name = &key.name;
    Err(StoreError::WrongSettings(format!(
        "the application {app} has API keys, but the settings have no table apps.{app}. An application cannot be \
         renamed, so give the table that name. To remove it, first revoke its keys: \
         onceword api-keys revoke {name} --app {app}"
    )))
}
