//! One process of one service, which can be stopped, killed and started again.

use std::collections::BTreeMap;
use std::fs;
use std::io::PipeWriter;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;

use super::Shape;
use crate::client::answers_ok;
use crate::process::isolated;
use crate::{Port, Process, Role, http, wait_for, wait_until};

pub(super) type Variables = BTreeMap<String, String>;

/// The variable for a setting: `signup.code_ttl` gives `ONCEWORD__SIGNUP__CODE_TTL`.
pub fn variable(setting: &str) -> String {
    format!("ONCEWORD__{}", setting.replace('.', "__").to_uppercase())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Api,
    Relay,
    Sender,
    /// No stack has one until [`super::Stack::add`] starts it.
    Console,
}

impl Service {
    /// Those on the path of mail.
    pub const ALL: [Self; 3] = [Self::Api, Self::Relay, Self::Sender];

    pub fn name(self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::Relay => "relay",
            Self::Sender => "sender",
            Self::Console => "console",
        }
    }

    pub fn role(self) -> Role {
        match self {
            Self::Api => Role::Api,
            Self::Relay => Role::Relay,
            Self::Sender => Role::Sender,
            Self::Console => Role::Console,
        }
    }

    /// The setting of its public address.
    fn listen(self) -> &'static str {
        if self == Self::Console { "console.listen" } else { "api.listen" }
    }

    pub(super) fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Api => &["code", "payload", "index"],
            Self::Relay => &[],
            Self::Sender => &["payload"],
            Self::Console => &["index"],
        }
    }
}

/// Keeps its ports and its log file across restarts.
#[derive(Debug)]
pub struct Replica {
    /// The api, for a copy of `onceword serve`.
    service: Service,
    shape: Shape,
    log: PathBuf,
    _ports: [Port; 2],
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    binary: PathBuf,
    process: Option<Process>,
    variables: Variables,
    pipe: Option<PipeWriter>,
    open_files: Option<usize>,
}

impl Replica {
    pub(super) fn new(
        service: Service,
        shape: Shape,
        binary: PathBuf,
        log: PathBuf,
        given: Variables,
    ) -> Result<Self> {
        let (public, operator) = (Port::reserve()?, Port::reserve()?);
        let mut variables = Variables::from([
            (variable(service.listen()), public.address().to_string()),
            (variable(&format!("{}.operator_listen", service.name())), operator.address().to_string()),
        ]);
        variables.extend(given);
        let state = Mutex::new(State { binary, process: None, variables, pipe: None, open_files: None });
        Ok(Self { service, shape, log, _ports: [public, operator], state })
    }

    pub fn service(&self) -> Service {
        self.service
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn runs(&self, service: Service) -> bool {
        self.service == service || self.shape == Shape::OneProcess && service != Service::Console
    }

    /// Changes a setting from the next start on.
    pub fn set(&self, setting: &str, value: impl ToString) -> &Self {
        self.env(&variable(setting), value)
    }

    /// Changes a variable from the next start on.
    pub fn env(&self, name: &str, value: impl ToString) -> &Self {
        self.state.lock().unwrap().variables.insert(name.to_owned(), value.to_string());
        self
    }

    /// Runs the service's binary in this folder from the next start on.
    pub fn run_from(&self, folder: &Path) -> &Self {
        let binary = &mut self.state.lock().unwrap().binary;
        *binary = folder.join(binary.file_name().unwrap_or_default());
        self
    }

    /// Sets the limit on open files from the next start on.
    pub fn limit_open_files(&self, limit: usize) -> &Self {
        self.state.lock().unwrap().open_files = Some(limit);
        self
    }

    /// Sends the next run's standard output and standard error into this pipe, in place of the log.
    pub fn write_to(&self, pipe: PipeWriter) -> &Self {
        self.state.lock().unwrap().pipe = Some(pipe);
        self
    }

    /// Starts it and waits until it is ready. If it ends instead, the error has its last output.
    pub async fn start(&self) -> Result<()> {
        self.launch().await?;
        self.wait_until_ready().await
    }

    /// Starts it and waits only until it listens, as when a server that it needs is down.
    pub async fn launch(&self) -> Result<()> {
        self.spawn()?;
        wait_until(&format!("the {} to listen", self.service.name()), async || {
            self.ensure_running()?;
            Ok(answers_ok(&format!("{}/livez", self.operator_url())).await)
        })
        .await
    }

    pub async fn wait_until_ready(&self) -> Result<()> {
        wait_until(&format!("the {} to be ready", self.service.name()), async || {
            self.ensure_running()?;
            Ok(self.is_ready().await)
        })
        .await
    }

    pub async fn is_ready(&self) -> bool {
        answers_ok(&format!("{}/readyz", self.operator_url())).await
    }

    /// Fails, with its last output, if the process has ended.
    pub fn ensure_running(&self) -> Result<()> {
        self.with_process(Process::ensure_running)
    }

    /// Sends SIGTERM and waits while it drains.
    pub async fn stop(&self) -> Result<ExitStatus> {
        self.take_process()?.stop(Signal::SIGTERM).await
    }

    /// `kill -9`.
    pub fn kill(&self) -> Result<()> {
        self.take_process().map(drop)
    }

    pub async fn restart(&self) -> Result<()> {
        self.stop().await?;
        self.start().await
    }

    /// For example SIGSTOP and SIGCONT.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        self.with_process(|process| process.signal(signal))
    }

    pub fn pid(&self) -> Result<u32> {
        self.with_process(|process| Ok(process.id()))
    }

    /// The public address of an api or a console.
    pub fn url(&self) -> String {
        self.url_of(self.service.listen())
    }

    pub fn operator_url(&self) -> String {
        self.url_of(&format!("{}.operator_listen", self.service.name()))
    }

    pub fn metrics_url(&self) -> String {
        format!("{}/metrics", self.operator_url())
    }

    pub async fn metrics(&self) -> Result<String> {
        Ok(http().get(self.metrics_url()).send().await?.error_for_status()?.text().await?)
    }

    /// The sum of the series of this name whose labels contain each of `labels`, such as `queue="signup"`.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> Result<f64> {
        let metrics = self.metrics().await?;
        let series = metrics.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
        series
            .filter(|(given, _)| given.is_empty() || given.starts_with('{'))
            .filter(|(given, _)| labels.iter().all(|label| given.contains(label)))
            .map(|(_, value)| Ok(value.parse::<f64>()?))
            .sum()
    }

    pub fn log_file(&self) -> &Path {
        &self.log
    }

    /// Waits until a line of the log has these words, and gives that line.
    pub async fn logged(&self, words: &str) -> Result<String> {
        let find = async || Ok(self.log()?.lines().find(|line| line.contains(words)).map(str::to_owned));
        wait_for(&format!("the {} to log {words}", self.service.name()), find).await
    }

    /// The output of all its runs. A line may come a moment after the answer that it is about, so wait with
    /// [`Self::logged`], or stop the replica before counting lines.
    pub fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.log)?)
    }

    fn spawn(&self) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        let has_ended = state.process.as_mut().is_none_or(|process| process.ensure_running().is_err());
        ensure!(has_ended, "the {} is running already", self.service.name());
        let mut command = isolated(state.open_files.map_or(&state.binary, |_| Path::new("/bin/sh")));
        if let Some(limit) = state.open_files {
            command.arg("-c").arg(format!(r#"ulimit -n {limit} && exec "$0" "$@""#)).arg(&state.binary);
        }
        command.args((self.service == Service::Console).then_some("console"));
        command.args((self.shape == Shape::OneProcess).then_some("serve")).envs(&state.variables);
        state.process = Some(Process::start(Signal::SIGKILL, command, &self.log, state.pipe.take())?);
        Ok(())
    }

    fn url_of(&self, setting: &str) -> String {
        format!("http://{}", self.state.lock().unwrap().variables[&variable(setting)])
    }

    fn with_process<T>(&self, work: impl FnOnce(&mut Process) -> Result<T>) -> Result<T> {
        work(self.state.lock().unwrap().process.as_mut().with_context(|| self.not_running())?)
    }

    fn take_process(&self) -> Result<Process> {
        self.state.lock().unwrap().process.take().with_context(|| self.not_running())
    }

    fn not_running(&self) -> String {
        format!("the {} is not running", self.service.name())
    }
}
