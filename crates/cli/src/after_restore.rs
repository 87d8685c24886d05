//! `onceword after-restore`: ends what the backup brought back, and shows what only an operator can judge.

use std::time::{Duration, Instant};

use anyhow::ensure;
use onceword_explain::show_time;
use onceword_store::console::sign_in;
use onceword_store::restore::{Ended, end_everything_live};
use onceword_store::{Connection, api_keys, last_seen, restore, rollouts, switches, transaction, upgrade};
use serde_json::{Value, json};

use crate::api_keys::{describe, to_json};
use crate::operator::{Operator, prefix};

/// Every running service writes to the database once a second.
const WATCH_FOR: Duration = Duration::from_secs(3);

pub fn run(operator: &Operator) -> anyhow::Result<Value> {
    let conn = &mut operator.connect()?;
    ensure!(
        !is_a_service_running(conn)?,
        "a service is running on this database, and this would end the signups and links that are in use; nothing was \
         changed. The services clean up by themselves after a dump, a point-in-time recovery or a failover. After a \
         disk snapshot, stop them first"
    );
    let Ended { signups, reset_links, waiting_mail, mail_in_flight } = transaction(conn, |conn| {
        last_seen::lock(conn)?;
        last_seen::accept(conn, None)?;
        end_everything_live(conn)
    })?;
    println!("Signups ended, with their sessions, codes and proofs: {signups}");
    println!("Reset links ended: {reset_links}");
    println!("Waiting mail that will not be sent: {waiting_mail}");
    println!("Mail that a provider may have, and that will not be sent again: {mail_in_flight}");
    let newest_request = restore::newest_request(conn)?;
    if let Some(time) = newest_request {
        println!("The newest mail in this database was requested at {}.", show_time(time));
    }
    let api_keys = show_api_keys(conn)?;
    let console_keys = show_console_keys(conn)?;
    let controls = show_controls(conn)?;
    println!(
        "\nRepeat each `onceword erase` and `onceword suppressions lift` that was run after the backup. Once you have \
         checked the keys, run `onceword api-keys confirm`."
    );
    Ok(json!({
        "signups": signups,
        "reset_links": reset_links,
        "waiting_mail": waiting_mail,
        "mail_in_flight": mail_in_flight,
        "newest_request_at": newest_request,
        "api_keys": api_keys,
        "console_keys": console_keys,
        "apps": controls,
    }))
}

/// A snapshot holds the last note of the services that ran when it was taken, so only a new note counts.
fn is_a_service_running(conn: &mut Connection) -> anyhow::Result<bool> {
    if !upgrade::roles_of_previous_release(conn)?.is_empty() {
        return Ok(true);
    }
    let before = last_seen::at(conn)?;
    let began = Instant::now();
    while began.elapsed() < WATCH_FOR {
        std::thread::sleep(WATCH_FOR / 30);
        if last_seen::at(conn)? != before {
            return Ok(true);
        }
    }
    Ok(false)
}

fn show_api_keys(conn: &mut Connection) -> anyhow::Result<Value> {
    let keys = api_keys::list(conn)?;
    if keys.is_empty() {
        println!("\nThere is no API key.");
    } else {
        println!(
            "\nThese API keys work. End any that was revoked after the backup: onceword api-keys revoke NAME"
        );
        keys.iter().for_each(|key| println!("  {}", describe(key)));
    }
    println!("A key that was made after the backup is gone. Create it again.");
    Ok(keys.iter().map(to_json).collect())
}

fn show_console_keys(conn: &mut Connection) -> anyhow::Result<Value> {
    let keys = sign_in::keys(conn)?;
    if !keys.is_empty() {
        println!(
            "\nThese console keys exist. End any that was revoked after the backup: onceword console keys revoke PERSON"
        );
        keys.iter().for_each(|key| println!("  {}", crate::console::describe(key)));
    }
    Ok(keys.iter().map(crate::console::to_json).collect())
}

fn show_controls(conn: &mut Connection) -> anyhow::Result<Value> {
    let state = |is_paused| if is_paused { "paused" } else { "running" };
    println!("\nSwitches and rollouts are as they were at the backup. Repeat any later change.");
    let mut apps = json!({});
    for (app, switches) in switches::all(conn)? {
        apps[app.as_str()]["switches"] = json!(switches);
        println!(
            "  {}signups {}, resends {}, {}% admitted",
            prefix(&app),
            state(switches.signups_paused),
            state(switches.resends_paused),
            switches.admitted_percent
        );
    }
    for (app, rollouts) in rollouts::all_in_force(conn)? {
        for rollout in rollouts {
            apps[app.as_str()]["rollouts"][rollout.kind.as_str()] =
                json!({ "version": rollout.version, "percent": rollout.percent });
            println!(
                "  {}{} template {} at {}%",
                prefix(&app),
                rollout.kind,
                rollout.version,
                rollout.percent
            );
        }
    }
    Ok(apps)
}
