//! `onceword check`. It opens no secret and asks no server, so it can run wherever the settings are reviewed.

use anyhow::anyhow;
use onceword_broker::Broker;
use onceword_contracts::Secret;
use onceword_providers::{Provider, SetupError};
use onceword_settings::{
    BackEnd, BrokerSettings, Mistakes, ProviderSettings, SecretSetting, Settings, SettingsFile,
};
use onceword_store::PoolOptions;
use serde_json::{Value, json};

use crate::operator::{block_on, printable};
use crate::output;

/// It has the form of a signing secret, which every other secret may have too.
const STAND_IN: &str = "whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

pub fn run(file: &SettingsFile) -> anyhow::Result<Value> {
    let mut mistakes = Mistakes::default();
    match file.load_noting(&mut mistakes) {
        Ok(settings) => check_needs_of_services(&settings, &mut mistakes),
        Err(error) => mistakes.add(error),
    }
    let mut mistakes = Vec::from_iter(mistakes.into_iter().map(|mistake| format!("{mistake:#}")));
    mistakes.sort();
    mistakes.iter().for_each(|mistake| println!("{}", printable(mistake)));
    if mistakes.is_empty() {
        println!("The settings have no mistake. `onceword doctor` also checks the secrets and servers.");
    }
    let error = format!("mistakes in the settings: {}", mistakes.len());
    output::failing_if(!mistakes.is_empty(), json!({ "mistakes": mistakes }), error)
}

/// What loading lets pass, because only the api or the sender needs it.
fn check_needs_of_services(settings: &Settings, mistakes: &mut Mistakes) {
    mistakes.note(settings.check_trusted_proxies());
    check_inline_urls(settings, mistakes);
    if settings.api.listen == settings.api.operator_listen && settings.api.listen.port() != 0 {
        mistakes.add(anyhow!("api.listen and api.operator_listen must differ"));
    }
    settings.apps.iter().for_each(|app| mistakes.note(app.sender()));
    if settings.providers.is_empty() && !mistakes.has_left_out("providers") {
        mistakes.add(anyhow!("a table providers.NAME is required"));
    }
    for (name, table) in &settings.providers {
        if let Err(error @ SetupError::Invalid { .. }) =
            block_on(Provider::new(name, &without_secrets(table)))
        {
            mistakes.add(error.into());
        }
    }
}

/// One in a file is not opened.
fn check_inline_urls(settings: &Settings, mistakes: &mut Mistakes) {
    if let Some(SecretSetting::Inline(_)) = settings.database.url {
        mistakes.note(PoolOptions::from_settings(&settings.database));
    }
    if let Some(SecretSetting::Inline(_)) = settings.broker.url {
        mistakes.note(Broker::from_settings(&BrokerSettings { ca_cert: None, ..settings.broker.clone() }));
    }
    if let Some(SecretSetting::Inline(_)) = settings.outbound.proxy {
        mistakes.note(settings.outbound.proxy_url().map_err(Into::into));
    }
}

fn without_secrets(table: &ProviderSettings) -> ProviderSettings {
    let stand_in = || Some(SecretSetting::Inline(Secret::new(STAND_IN)));
    let mut table = ProviderSettings { api_key: stand_in(), ca_cert: None, proxy: None, ..table.clone() };
    match &mut table.back_end {
        BackEnd::Http { signing_secret, .. } => *signing_secret = stand_in(),
        BackEnd::Ses(ses) => {
            ses.access_key_id = stand_in();
            ses.secret_access_key = stand_in();
            ses.session_token = None;
        }
        BackEnd::Smtp(smtp) => {
            smtp.username = None;
            smtp.password = None;
            smtp.oauth = None;
        }
        _ => {}
    }
    table
}
