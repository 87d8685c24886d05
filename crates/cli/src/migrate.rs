//! `onceword migrate`: safe to repeat, to run beside another, and to run under traffic.

use std::sync::Once;
use std::time::Duration;

use anyhow::{bail, ensure};
use backon::{BlockingRetryable, ConstantBuilder};
use onceword_publishing::built_in_templates::{self, Deployment};
use onceword_store::schema::{self, MigrationStep};
use onceword_store::upgrade::{self, Upgrade};
use onceword_store::{Connection, StoreError, known_keys, privileges, templates, transaction};
use onceword_templates::{BUILT_IN_VERSION, TemplateSource, all_built_in};
use serde_json::{Value, json};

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
    /// Also shut the previous release out, which ends the way back. Run it once none of its replicas is left
    #[arg(long)]
    finish: bool,
    /// Go on although an earlier release seems to be connected
    #[arg(long)]
    force: bool,
}

impl Command {
    pub fn run(self, operator: &Operator, voice: Voice) -> anyhow::Result<Value> {
        let conn = &mut operator.connect()?;
        self.refuse_beside(&upgrade::roles_of_too_old_release(conn)?, "nothing was changed")?;
        let mut changes = apply_all(operator, conn, voice)?;
        let granted = transaction(conn, |conn| {
            schema::lock(conn)?;
            ensure!(upgrade::read(conn)? != Upgrade::Overtaken, upgrade::OVERTAKEN);
            changes.note_shut_out(privileges::shut_out_strangers(conn)?, voice);
            let granted = privileges::grant(conn)?;
            known_keys::learn_from_rows(conn)?;
            publish_templates(conn, voice)?;
            anyhow::Ok(granted)
        })?;
        granted.iter().for_each(|role| voice.result(&format!("Granted {role} its privileges.")));
        voice.result("The database is up to date.");
        match (upgrade::read(conn)? == Upgrade::Unfinished, self.finish) {
            (true, false) => voice.result(
                "You can still roll back to 0.1.0. To shut the previous release out, run `onceword migrate --finish`.",
            ),
            (true, true) => {
                self.refuse_beside(
                    &upgrade::roles_of_previous_release(conn)?,
                    "the upgrade was not finished",
                )?;
                upgrade::finish(conn)?;
                voice.result(
                    "The upgrade is finished. An earlier release no longer gets ready on this database.",
                );
            }
            (false, true) => voice.result("The upgrade was finished already."),
            (false, false) => {}
        }
        Ok(json!({
            "applied": changes.applied,
            "shut_out": changes.shut_out,
            "granted": granted,
            "can_roll_back": upgrade::read(conn)? == Upgrade::Unfinished,
        }))
    }

    fn refuse_beside(&self, earlier_roles: &[String], consequence: &str) -> anyhow::Result<()> {
        ensure!(
            earlier_roles.is_empty() || self.force,
            "{consequence}: an earlier release is still connected as {}. Stop it first. If those connections are \
             another program's, or a pooler has kept them, give `onceword migrate` the flag --force",
            earlier_roles.join(", ")
        );
        Ok(())
    }
}

fn apply_all(operator: &Operator, conn: &mut Connection, voice: Voice) -> anyhow::Result<Changes> {
    let mut changes = Changes::default();
    let options = operator.pool_options()?;
    let connect_to_build = || {
        voice.remark(
            "Building an index. It holds up no request, but waits for older transactions, such as a backup.",
        );
        onceword_store::connect(&options, operator.long_patience())
    };
    let told_of_table = Once::new();
    let told_of_migrator = Once::new();
    loop {
        let step = (|| schema::migrate_next(conn, connect_to_build))
            .retry(RETRIES)
            .when(|error| matches!(error, StoreError::Locked))
            .notify(|_, _| {
                told_of_table.call_once(|| voice.remark("Waiting for a table that another session is using."))
            })
            .call();
        match step {
            Ok(MigrationStep::UpToDate) => return Ok(changes),
            Ok(MigrationStep::Applied { version, shut_out }) => {
                voice.result(&format!("Applied migration {version}."));
                changes.applied.push(version);
                changes.note_shut_out(shut_out, voice);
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

#[derive(Default)]
struct Changes {
    applied: Vec<String>,
    shut_out: Vec<String>,
}

impl Changes {
    fn note_shut_out(&mut self, roles: Vec<String>, voice: Voice) {
        for role in roles {
            voice.result(&format!(
                "Took from {role} its privileges on Onceword's tables: only Onceword's own roles may write."
            ));
            self.shut_out.push(role);
        }
    }
}

fn publish_templates(conn: &mut Connection, voice: Voice) -> anyhow::Result<()> {
    // Every release publishes templates before it can run, so a database with none has never served one.
    let deployment = if templates::list(conn)?.is_empty() { Deployment::New } else { Deployment::Upgraded };
    if deployment == Deployment::New {
        upgrade::finish(conn)?;
    }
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
