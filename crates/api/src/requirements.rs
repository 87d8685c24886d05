//! What the api's settings must have in common with the database before it answers a request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use onceword_contracts::HeldKeys;
use onceword_settings::Settings;
use onceword_store::known_keys::{self};
use onceword_store::{Connection, Database, Result, StoreError, api_keys};

pub fn register(database: &Database, settings: Arc<Settings>, keys: [HeldKeys; 3]) {
    // Only at the start: a key for a new application must not stop a replica that has yet to be restarted.
    let were_apps_checked = AtomicBool::new(false);
    database.require(move |conn| {
        if !were_apps_checked.load(Ordering::Relaxed) {
            check_apps(conn, &settings)?;
            were_apps_checked.store(true, Ordering::Relaxed);
        }
        known_keys::check_and_record(conn, &keys)
    });
}

/// An application's keys derive from its name, so under another name it is a new, empty one.
fn check_apps(conn: &mut Connection, settings: &Settings) -> Result<()> {
    let keys = api_keys::list(conn)?;
    let Some(key) = keys.iter().find(|key| settings.apps.get(&key.app).is_none()) else { return Ok(()) };
    let app = &key.app;
    let name = &key.name;
    Err(StoreError::WrongSettings(format!(
        "the application {app} has API keys, but the settings have no table apps.{app}. An application cannot be \
         renamed, so give the table that name. To remove it, first revoke its keys: \
         onceword api-keys revoke {name} --app {app}"
    )))
}
