//! Runs what a manifest describes as a plain process, with its mounted files in a folder of its own.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::Result;
use onceword_testkit::{Port, Profile, Scratch, isolated};

const MOUNT_POINTS: [&str; 2] = ["/run/", "/etc/onceword/"];

pub struct Container {
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    root: Scratch,
    /// Stands for the collector. Nothing listens on it.
    nowhere: Port,
}

impl Container {
    pub fn new(arguments: Vec<String>, variables: BTreeMap<String, String>) -> Result<Self> {
        Ok(Self { arguments, variables, root: Scratch::new()?, nowhere: Port::reserve()? })
    }

    pub fn mount(&self, path: &str, text: &str) -> Result<()> {
        let file = self.root.path().join(path.trim_start_matches('/'));
        fs::create_dir_all(file.with_file_name(""))?;
        Ok(fs::write(file, if path.ends_with(".toml") { self.relocate(text) } else { text.to_owned() })?)
    }

    pub async fn command(&self, more_arguments: &[&str]) -> Result<Command> {
        let mut command = isolated(&Profile::default().binary(&self.arguments[0]).await?);
        command.args(&self.arguments[1..]).args(more_arguments).current_dir(self.root.path());
        command.envs(self.variables.iter().map(|(name, value)| (name, self.relocate(value))));
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", self.nowhere.address()));
        Ok(command)
    }

    fn relocate(&self, text: &str) -> String {
        let root = self.root.path().display();
        MOUNT_POINTS
            .iter()
            .fold(text.to_owned(), |text, point| text.replace(point, &format!("{root}{point}")))
    }
}
