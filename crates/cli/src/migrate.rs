//! `onceword migrate`: safe to repeat, to run beside another, and to run under traffic.

use std::sync::Once;
use std::time::Duration;

use anyhow::{bail, ensure};
use backon::{BlockingRetryable, ConstantBuilder};
use onceword_domain::built_in_templates::{self, Deployment};
use onceword_store::schema::{self, MigrationStep};
use onceword_store::upgrade::{self, Upgrade};
use onceword_store::{Connection, StoreError, known_keys, privileges, templates, transaction};
use onceword_templates::{BUILT_IN_VERSION, TemplateSource, all_built_in};

use crate::database_advice;
use crate::operator::Operator;

/// Requests queue behind each try to lock a table, and have this pause to catch up.
const PAUSE: Duration = Duration::from_secs(1);
const RETRIES: ConstantBuilder = ConstantBuilder::new().with_delay(PAUSE).with_max_times(200);

/// Where a migration tells what it does.
#[derive(Clone, Copy)]
pub enum Voice {
    Terminal,
    Log,
}

impl Voice {
    fn result(self, text: &str) {
        match self {
            Self::Terminal => println!("{text}"),
            Self::Log => tracing::info!("{text}"),
        }
    }

    fn remark(self, text: &str) {
        match self {
            Self::Terminal => eprintln!("{text}"),
            Self::Log => tracing::info!("{text}"),
        }
    }
}

#[derive(Default, clap::Args)]
pub struct Command {
    /// Also turn on what an earlier release would misread. Run it once no replica of one is left: it ends
    /// the way back
    #[arg(long)]
    finish: bool,
    /// Finish although an earlier release seems to be connected
    #[arg(long, requires = "finish")]
    force: bool,
}

impl Command {
    pub fn run(self, operator: &Operator, voice: Voice) -> anyhow::Result<()> {
        let conn = &mut operator.connect()?;
        apply_all(operator, conn, voice)?;
        let (granted, deployment) = transaction(conn, |conn| {
            schema::lock(conn)?;
            tell_of_shut_out(&privileges::shut_out_strangers(conn)?, voice);
            let granted = privileges::grant(conn)?;
            known_keys::learn_from_rows(conn)?;
            let deployment = deployment(conn)?;
            publish_templates(conn, deployment, voice)?;
            anyhow::Ok((granted, deployment))
        })?;
        granted.iter().for_each(|role| voice.result(&format!("Granted {role} its privileges.")));
        voice.result("The database is up to date.");
        match (deployment, self.finish) {
            (Deployment::Upgrading, false) => voice.result(
                "The upgrade is not finished, so you can still roll back. Once no replica of an earlier \
                 release is left, run `onceword migrate --finish`.",
            ),
            (Deployment::Upgrading, true) => {
                self.finish(conn, &granted, voice)?;
                voice
                    .result("The upgrade is finished. Do not run an earlier release on this database again.");
            }
            (_, true) => voice.result("The upgrade was finished already."),
            (_, false) => {}
        }
        Ok(())
    }

    fn finish(&self, conn: &mut Connection, roles: &[String], voice: Voice) -> anyhow::Result<()> {
        let earlier = upgrade::roles_of_first_release(conn, roles)?;
        ensure!(
            earlier.is_empty() || self.force,
            "the upgrade was not finished: an earlier release is still connected as {}. Stop it first. If those \
             are only connections that a pooler has kept, add --force",
            earlier.join(", ")
        );
        transaction(conn, |conn| {
            schema::lock(conn)?;
            upgrade::finish(conn)?;
            publish_templates(conn, Deployment::Upgraded, voice)
        })
    }
}

fn apply_all(operator: &Operator, conn: &mut Connection, voice: Voice) -> anyhow::Result<()> {
    let options = operator.pool_options()?;
    let connect_to_build = || {
        voice.remark(
            "Building an index. It holds up no request, but waits for older transactions, such as a backup.",
        );
        onceword_store::connect(&options, operator.long_patience())
    };
    let (told_of_table, told_of_migrator) = (Once::new(), Once::new());
    loop {
        let step = (|| schema::migrate_next(conn, connect_to_build))
            .retry(RETRIES)
            .when(|error| matches!(error, StoreError::Locked))
            .notify(|_, _| {
                told_of_table.call_once(|| voice.remark("Waiting for a table that another session is using."))
            })
            .call();
        match step {
            Ok(MigrationStep::UpToDate) => return Ok(()),
            Ok(MigrationStep::Applied { version, shut_out }) => {
                voice.result(&format!("Applied migration {version}."));
                tell_of_shut_out(&shut_out, voice);
            }
            Ok(MigrationStep::OtherMigrator) => {
                told_of_migrator.call_once(|| voice.remark("Waiting for another `onceword migrate`."));
                std::thread::sleep(PAUSE);
            }
            Err(StoreError::Locked) => bail!(
                "another session, such as a backup, has kept a table in use for minutes; run this again when it has ended"
            ),
            Err(error) => return Err(database_advice::advise(error)),
        }
    }
}

fn tell_of_shut_out(roles: &[String], voice: Voice) {
    for role in roles {
        voice.result(&format!(
            "Took from {role} its privileges on Onceword's tables: only Onceword's own roles may write."
        ));
    }
}

/// Finishes a new database at once. Every release publishes templates before it can run, so a database
/// with none has never served one.
fn deployment(conn: &mut Connection) -> anyhow::Result<Deployment> {
    if templates::list(conn)?.is_empty() {
        upgrade::finish(conn)?;
        return Ok(Deployment::New);
    }
    match upgrade::read(conn)? {
        Upgrade::Unfinished => Ok(Deployment::Upgrading),
        Upgrade::Finished => Ok(Deployment::Upgraded),
        Upgrade::Overtaken => bail!(upgrade::OVERTAKEN),
    }
}

fn publish_templates(conn: &mut Connection, deployment: Deployment, voice: Voice) -> anyhow::Result<()> {
    for TemplateSource { kind, version, .. } in
        built_in_templates::publish(conn, &all_built_in(), deployment)?
    {
        ensure!(
            version != BUILT_IN_VERSION,
            "the database has another {kind} template named {version} than this release; no template or grant was changed"
        );
        voice.remark(&format!(
            "warning: {kind} {version} is a version of your own, so the built-in one of that name is left out"
        ));
    }
    Ok(())
}
