//! `onceword serve`: the three services in one process, on one pool of connections.

mod first_look;

use anyhow::{Context, ensure};
use onceword_broker::Doorbell;
use onceword_runtime::{RunOptions, Service};
use onceword_settings::{Settings, SettingsFile};
use onceword_store::{StoreError, schema};

use crate::migrate::{self, Voice};
use crate::operator::{Operator, is_not_set_up};

#[derive(clap::Args)]
pub struct Command {
    /// First do what `onceword migrate` does. database.url must then name the database's owner
    #[arg(long)]
    migrate: bool,
    #[command(flatten)]
    options: RunOptions,
}

impl Command {
    pub fn run(self, file: &SettingsFile) -> anyhow::Result<()> {
        ensure!(
            !is_not_set_up(file),
            "there is no {}; run `onceword init`, or give --config",
            file.path().display()
        );
        let operator_listen = |settings: &Settings| settings.api.operator_listen;
        let prepare = async |service| prepare(service, self.migrate).await;
        onceword_runtime::run_with("onceword-serve", file, &self.options, operator_listen, prepare)
    }
}

async fn prepare(
    service: Service,
    migrates: bool,
) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    if migrates && service.is_reload {
        // A reload must not overtake the migration.
        let require_schema =
            |conn: &mut _| schema::pending(conn)?.is_empty().then_some(()).ok_or(StoreError::NotMigrated);
        service.database.run("check database", require_schema).await?;
    }
    let doorbell = Doorbell::within_process(&service.settings.broker)?;
    // A request is safe once it is in the outbox, so only the api decides whether the process is ready.
    let (relay, shortcut) = onceword_relay::prepare_on(service.in_background(), doorbell.clone());
    let relay = Box::pin(relay);
    let api = onceword_api::prepare_on(service.clone(), shortcut.clone()).await?;
    let sender = onceword_sender::prepare_on(service.in_background(), doorbell.clone(), shortcut).await?;
    Ok(async move {
        if migrates && !service.is_reload {
            // A migration is safe to interrupt.
            let Some(migrated) = service.exiting.run_until_cancelled(migrate(&service)).await else {
                return Ok(());
            };
            migrated?;
        }
        // The sender may drain for long, and what it has not taken can leave sooner.
        let relay = async {
            let relayed = relay.await;
            onceword_relay::take_back(&service, &doorbell).await;
            relayed
        };
        let first_look = async {
            if !service.is_reload {
                service.stopping.run_until_cancelled(Box::pin(first_look::report(&service))).await;
            }
        };
        let (api, relay, sender, ()) = tokio::join!(
            exit_if_failed(api, &service),
            exit_if_failed(relay, &service),
            exit_if_failed(sender, &service),
            first_look,
        );
        onceword_relay::take_back(&service, &doorbell).await;
        api.and(relay).and(sender)
    })
}

/// When one part fails, the others drain too, so that a supervisor can start the whole again.
async fn exit_if_failed(
    part: impl Future<Output = anyhow::Result<()>>,
    service: &Service,
) -> anyhow::Result<()> {
    part.await.inspect_err(|_| service.exiting.cancel())
}

async fn migrate(service: &Service) -> anyhow::Result<()> {
    let operator = Operator { app: None, settings: Settings::clone(&service.settings) };
    let migrating =
        tokio::task::spawn_blocking(move || migrate::Command::default().run(&operator, Voice::Log));
    migrating.await.context("the migration panicked")?.map(drop)
}
