//! `scripts/dev`: a whole stack and the example application, left running.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use onceword_testkit::{Durability, Port, Process, Profile, Role, Scratch, Service, Stack, variable};
use tokio::net::TcpStream;

use crate::local::Local;

type Addresses = [(&'static str, String); 11];

pub async fn run() -> Result<()> {
    let local = Local::claim(&Local::dev_folder()).await?;
    let example_port = Port::reserve()?;
    let demo_url = format!("http://{}", example_port.address());
    let stack = start_stack(&local, &demo_url).await?;
    let addresses = addresses(&stack, demo_url).await?;

    let mut example = Command::new(Profile::default().binary("onceword-example").await?);
    example.envs(addresses.clone()).env("EXAMPLE_LISTEN", example_port.address().to_string());
    let mut example = Process::spawn(example, &local.logs().join("example.log"))?;
    example.wait_until(async || TcpStream::connect(example_port.address()).await.is_ok()).await?;

    let (command_file, env_file) = (local.folder.join("onceword"), local.folder.join("env"));
    let _command_file = publish(&command_file, &command_script(&stack).await?, 0o700)?;
    let lines = addresses.iter().map(|(name, value)| format!("{name}={value}\n"));
    let _env_file = publish(&env_file, &lines.collect::<String>(), 0o600)?;

    let [(_, api), _, (_, demo), (_, inbox), (_, console), ..] = &addresses;
    println!("\nReady. Ctrl-C stops everything and deletes the data.\n");
    println!("  Example application  {demo}\n  Inbox                {inbox}\n  API                  {api}");
    println!("  Console              {console}  (sign in with CONSOLE_KEY)");
    println!("  API key and more     {}", env_file.display());
    println!("  Operator command     {} --help", command_file.display());

    loop {
        example.ensure_running()?;
        stack.all_replicas().iter().try_for_each(|replica| replica.ensure_running())?;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn start_stack(local: &Local, demo_url: &str) -> Result<Stack> {
    let mut builder = local
        .stack(Durability::Fsync)
        .await?
        .set("api.cors_origins", format!("https://app.example.com,{demo_url}"))
        .set("identity.link_origins", format!("https://app.example.com,{demo_url}"))
        .set("events.enabled", true)
        .set("reset.link_url", format!("{demo_url}/reset"));
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("ONCEWORD__") || name.starts_with("OTEL_") {
            builder = builder.env(&name, value.display());
        }
    }
    let stack = builder.start().await?;
    stack.add(Service::Console).await?;
    Ok(stack)
}

async fn addresses(stack: &Stack, demo_url: String) -> Result<Addresses> {
    let console_url = match std::env::var(variable("console.url")) {
        Ok(url) => url.trim_end_matches('/').to_owned(),
        Err(_) => stack.replica(Service::Console).url(),
    };
    Ok([
        ("ONCEWORD_URL", stack.replica(Service::Api).url()),
        ("ONCEWORD_API_KEY", stack.create_api_key("dev", "signup,reset,send,messages,events").await?),
        ("DEMO_URL", demo_url),
        ("MAILPIT_URL", stack.inbox().url().to_owned()),
        ("CONSOLE_URL", console_url),
        ("CONSOLE_KEY", stack.create_console_key("dev@example.com", "support,editor", &[]).await?),
        ("DATABASE_URL", stack.database().url(Role::Owner)),
        ("AMQP_URL", stack.broker().url().to_owned()),
        ("API_METRICS_URL", stack.replica(Service::Api).metrics_url()),
        ("RELAY_METRICS_URL", stack.replica(Service::Relay).metrics_url()),
        ("SENDER_METRICS_URL", stack.replica(Service::Sender).metrics_url()),
    ])
}

/// A script that runs `onceword` with this stack's settings.
async fn command_script(stack: &Stack) -> Result<String> {
    let quoted = |text: &OsStr| format!("'{}'", text.to_string_lossy().replace('\'', r"'\''"));
    let command = stack.cli_command().await?.into_std();
    let settings = command.get_envs().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"ONCEWORD_"));
    let exports =
        settings.filter_map(|(name, value)| Some(format!("export {}={}\n", name.display(), quoted(value?))));
    Ok(format!("#!/bin/sh\n{}exec {} \"$@\"\n", exports.collect::<String>(), quoted(command.get_program())))
}

/// The file appears whole, and goes when the stack does.
fn publish(path: &Path, text: &str, mode: u32) -> Result<Scratch> {
    let (guard, draft) = (Scratch::adopt(path)?, path.with_extension("new"));
    File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(mode)
        .open(&draft)?
        .write_all(text.as_bytes())?;
    fs::rename(draft, path)?;
    Ok(guard)
}
