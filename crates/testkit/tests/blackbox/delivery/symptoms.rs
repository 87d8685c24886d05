//! What an operator sees of a fault: probes, `doctor`, `explain`, alerts, and what a process holds open.

use std::collections::BTreeSet;
use std::fs;
use std::net::SocketAddr;

use anyhow::Context;
use onceword_testkit::{Prometheus, Replica, Stack, http};

use super::*;

/// The status and the text, such as `503 not ready: draining`.
pub async fn probe(replica: &Replica, path: &str) -> Result<String> {
    let response = http().get(format!("{}{path}", replica.operator_url())).send().await?;
    Ok(format!("{} {}", response.status().as_u16(), response.text().await?.trim()))
}

pub async fn wait_until_unready_for(replica: &Replica, cause: &str) -> Result<()> {
    wait_until(&format!("the {} to say {cause:?}", replica.service().name()), async || {
        let answer = probe(replica, "/readyz").await?;
        Ok(answer.starts_with("503") && answer.contains(cause))
    })
    .await?;
    assert_eq!(probe(replica, "/livez").await?, "200 ok");
    Ok(())
}

pub async fn wait_until_all_ready(stack: &Stack) -> Result<()> {
    try_join_all(stack.all_replicas().iter().map(|replica| replica.wait_until_ready())).await.map(drop)
}

/// `doctor` must fail, with this check first, and say why.
pub async fn assert_doctor_blames(stack: &Stack, check: &str, cause: &str) -> Result<()> {
    let output = stack.cli(&["doctor", "--json"]).await?;
    let report: Value = serde_json::from_str(&output.stdout)?;
    let first = report["checks"].as_array().unwrap().iter().find(|finding| finding["status"] == "failed");
    let is_blamed = first.is_some_and(|it| it["check"] == check && it["detail"].to_string().contains(cause));
    assert!(is_blamed && !output.status.success(), "{report:#}");
    Ok(())
}

impl Hosted {
    /// Waits until the verdict has this cause and says these things.
    pub async fn explains(&self, subject: &str, cause: &str, phrases: &[&str]) -> Result<()> {
        let read = |report: &Value| report["verdict"].clone();
        self.wait_for_report(&["explain", "--json", subject], read, ("cause", cause), phrases).await
    }

    /// Waits until the check has this status and says these things.
    pub async fn doctor_finds(&self, check: &str, status: &str, phrases: &[&str]) -> Result<()> {
        let read = |report: &Value| {
            report["checks"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|it| it["check"] == check)
                .cloned()
                .unwrap_or_default()
        };
        self.wait_for_report(&["doctor", "--json"], read, ("status", status), phrases).await
    }

    async fn wait_for_report(
        &self,
        command: &[&str],
        read: impl Fn(&Value) -> Value,
        (field, value): (&str, &str),
        phrases: &[&str],
    ) -> Result<()> {
        let mut last = Value::Null;
        let fits = wait_until(&format!("{value} and {phrases:?}"), async || {
            last = read(&serde_json::from_str(&self.stack.cli(command).await?.stdout)?);
            Ok(last[field] == value && phrases.iter().all(|phrase| last.to_string().contains(phrase)))
        })
        .await;
        fits.with_context(|| format!("the last report was {last}"))
    }
}

/// Waits until these are the only alerts about the database and the broker, pending or firing.
pub async fn wait_for_alerts(prometheus: &Prometheus, names: &[&str]) -> Result<()> {
    wait_until(&format!("the alerts {names:?} and no other"), async || {
        let alerts = prometheus.query(r#"ALERTS{alertname=~"Onceword(Database|Broker).*"}"#).await?;
        let found = BTreeSet::from_iter(alerts.iter().map(|alert| alert.labels["alertname"].as_str()));
        Ok(found == names.iter().copied().collect())
    })
    .await
}

/// The inodes of the replica's sockets to that server.
pub fn connections(replica: &Replica, server: SocketAddr) -> Result<BTreeSet<String>> {
    let (pid, port) = (replica.pid()?, format!(":{:04X}", server.port()));
    let files = fs::read_dir(format!("/proc/{pid}/fd"))?.flatten().flat_map(|fd| fs::read_link(fd.path()));
    let files = BTreeSet::from_iter(files.map(|target| target.display().to_string()));
    let table = fs::read_to_string(format!("/proc/{pid}/net/tcp"))?;
    let rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let inodes = rows.filter(|row| row[2].ends_with(&port)).map(|row| row[9].to_owned());
    Ok(inodes.filter(|inode| files.contains(&format!("socket:[{inode}]"))).collect())
}

/// Lapin runs one for each connection.
pub fn broker_threads(replica: &Replica) -> Result<usize> {
    let threads = fs::read_dir(format!("/proc/{}/task", replica.pid()?))?.flatten();
    let names = threads.flat_map(|thread| fs::read_to_string(thread.path().join("comm")));
    Ok(names.filter(|name| name.trim() == "lapin-io-loop").count())
}
