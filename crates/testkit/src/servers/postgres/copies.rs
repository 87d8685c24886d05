//! Other servers with this one's data: a standby, a point-in-time recovery, and the result of `pg_upgrade`.

use anyhow::Result;
use diesel::RunQueryDsl;
use diesel::dsl::sql;
use diesel::sql_types::Text;

use super::{Postgres, Role, with_connection};
use crate::{Process, wait_until};

impl Postgres {
    /// A real standby, which follows this server and is read-only until it is promoted.
    pub async fn start_standby(&self) -> Result<Self> {
        let standby = self.copy_files(&["--write-recovery-conf"]).await?;
        standby.start().await.map(|()| standby)
    }

    /// Waits until this standby has all that `primary` has committed.
    pub async fn catch_up_with(&self, primary: &Self) -> Result<()> {
        let end = primary.ask("pg_current_wal_lsn()").await?;
        let has_all = format!("pg_last_wal_replay_lsn() >= '{end}'");
        wait_until("the standby to catch up", async || Ok(self.ask(&has_all).await? == "true")).await
    }

    /// This standby gets no further commit.
    pub async fn stop_following(&self) -> Result<()> {
        self.administer("ALTER SYSTEM SET primary_conninfo = ''".into()).await?;
        self.administer("SELECT pg_reload_conf()".into()).await?;
        let receivers = "SELECT count(*) FROM pg_stat_wal_receiver";
        wait_until("replication to end", async || Ok(self.ask(receivers).await? == "0")).await
    }

    pub async fn promote(&self) -> Result<()> {
        self.administer("SELECT pg_promote()".into()).await
    }

    /// A server that has not been started. As it is, it starts like a disk snapshot of this one.
    pub async fn base_backup(&self) -> Result<Self> {
        self.copy_files(&[]).await
    }

    pub async fn name_this_moment(&self, name: &str) -> Result<()> {
        self.administer(format!("SELECT pg_create_restore_point('{name}'), pg_switch_wal()")).await
    }

    /// Starts this base backup, replays the log of `source` up to a named moment, and takes writes.
    pub async fn recover(&self, source: &Self, moment: &str) -> Result<()> {
        let archive = source.folder.path().join("data/pg_wal");
        let settings = format!(
            "restore_command = 'cp {}/%f %p'\nrecovery_target_name = '{moment}'\nrecovery_target_action = promote\n",
            archive.display()
        );
        self.write("data/postgresql.auto.conf", &settings)?;
        self.write("data/recovery.signal", "")?;
        self.start().await?;
        wait_until("recovery to end", async || Ok(self.ask("pg_is_in_recovery()").await? == "false")).await
    }

    /// Stops this server, and starts the one that `pg_upgrade` makes of it.
    pub async fn upgrade(&self) -> Result<Self> {
        let upgraded = self.sibling()?;
        tokio::try_join!(self.stop(), upgraded.initialise())?;
        let mut command = upgraded.command("pg_upgrade");
        command.arg("--old-bindir").arg(&self.bin).arg("--new-bindir").arg(&self.bin);
        command.arg("--old-datadir").arg(self.folder.path().join("data"));
        command.args(["--new-datadir=data", "--username=postgres"]).env("PGPASSWORD", &self.password);
        command.args(["--old-options=-F", "--new-options=-F"]);
        Process::spawn(command, &upgraded.log)?.finish().await?;
        upgraded.start().await.map(|()| upgraded)
    }

    fn sibling(&self) -> Result<Self> {
        Self::new(self.durability, self.password.clone(), self.log.with_file_name("postgres-copy.log"))
    }

    async fn copy_files(&self, flags: &[&str]) -> Result<Self> {
        let copy = self.sibling()?;
        let mut command = copy.command("pg_basebackup");
        command.args(["--pgdata=data", "--checkpoint=fast", "--no-sync"]).args(flags);
        command.arg("--dbname").arg(self.url(Role::Superuser, self.address(), "postgres"));
        Process::spawn(command, &copy.log)?.finish().await.map(|()| copy)
    }

    async fn ask(&self, expression: &str) -> Result<String> {
        let url = self.url(Role::Superuser, self.address(), "postgres");
        let text = sql::<Text>(&format!("({expression})::text"));
        with_connection(url, move |connection| diesel::select(text).get_result(connection)).await
    }
}
