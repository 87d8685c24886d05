//! What `onceword serve` says once it has started: which setting is wrong, and what to do next.
//! Nothing here stops it, because a server that is down now may be back in a moment.

use futures_util::future::join_all;
use onceword_contracts::Reason;
use onceword_providers::{Probed, Provider};
use onceword_runtime::Service;
use onceword_settings::{ProviderSettings, Settings};
use onceword_store::{Connection, StoreError, api_keys, schema};

use crate::database_advice;
use crate::operator::api_url;

enum Found {
    NoApiKey,
    InUse,
}

pub async fn report(service: &Service) {
    let settings = &service.settings;
    let providers = settings.providers.iter().map(|(name, table)| try_provider(settings, name, table));
    tokio::join!(look_at_database(service), join_all(providers));
}

async fn look_at_database(service: &Service) {
    let look = |conn: &mut Connection| match schema::pending(conn)?.is_empty() {
        false => Err(StoreError::NotMigrated),
        true if api_keys::list(conn)?.is_empty() => Ok(Found::NoApiKey),
        true => Ok(Found::InUse),
    };
    let url = api_url(&service.settings.api);
    match service.database.run("look at database", look).await {
        Ok(Found::InUse) => tracing::info!("Serving at {url}."),
        Ok(Found::NoApiKey) => tracing::info!(
            "Serving at {url}. Next, in another terminal: onceword api-keys create backend --scopes signup,reset,send"
        ),
        // The process ends with this one.
        Err(StoreError::WrongSettings(_)) => {}
        Err(error) => tracing::warn!("{}", database_advice::advise(error)),
    }
}

/// Mails nobody.
async fn try_provider(settings: &Settings, name: &str, table: &ProviderSettings) {
    // The sender and the api have refused to start if either fails.
    let (Ok(provider), Ok(from)) =
        (Provider::new(name, table).await, settings.apps.user_of(name, settings.apps.default_app()).sender())
    else {
        return;
    };
    let Probed { result, advice, .. } = provider.probe(from).await;
    match result {
        Ok(()) => {
            tracing::info!(provider = name, "the provider answers, and does not refuse the credentials")
        }
        Err(reason) => {
            tracing::warn!(provider = name, %reason, "{}", advice.unwrap_or_else(|| advice_for(reason, name, table)));
        }
    }
}

/// For a provider that has no advice of its own.
fn advice_for(reason: Reason, name: &str, table: &ProviderSettings) -> String {
    match reason {
        Reason::CredentialsRefused if table.api_key.is_some() => {
            format!("the provider refuses the key: check providers.{name}.api_key")
        }
        Reason::ConnectionFailed => {
            format!(
                "the provider cannot be reached: check providers.{name}.url and .ca_cert, and the network"
            )
        }
        _ => format!(
            "the provider does not take mail: check providers.{name}; `onceword doctor --send-to ADDRESS` prints its answer"
        ),
    }
}
