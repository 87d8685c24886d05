//! `onceword doctor`. Each check stands alone, so that one run shows every fault.

mod apps;
mod brand;
mod broker;
mod certificate;
mod events;
mod guards;
mod kinds;
mod providers;
mod proxies;
mod restore;
mod sender_records;
mod signing_records;
mod storage;
mod test_mail;

use anyhow::Context;
use onceword_contracts::{Mailbox, text_enum};
use onceword_providers::Dns;
use onceword_settings::{AppSettings, NameServer, Settings};
use serde_json::{Value, json};

use crate::operator::{Operator, block_on, parse_recipient, printable};
use crate::output;

#[derive(clap::Args)]
pub struct Command {
    /// Also send a test mail to this address through each provider, and print each one's whole answer
    #[arg(long, value_name = "ADDRESS")]
    send_to: Option<String>,
    /// Look for this DKIM key: a selector at the domain of mail.from, or a whole record name
    #[arg(long, value_name = "SELECTOR", value_delimiter = ',')]
    dkim_selector: Vec<String>,
    /// The resolver to ask, over TCP [default: dns.servers, or those in /etc/resolv.conf]
    #[arg(long, value_name = "IP[:PORT]")]
    name_server: Option<NameServer>,
}

text_enum! {
    enum Status {
        Ok = "ok",
        Skipped = "skipped",
        Warning = "warning",
        Failed = "failed",
    }
}

/// An error is a failed check.
type Outcome = anyhow::Result<(Status, String)>;

#[derive(serde::Serialize)]
struct Finding {
    check: String,
    status: Status,
    detail: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, check: impl Into<String>, outcome: Outcome) {
        let (status, detail) = outcome.unwrap_or_else(|error| (Status::Failed, format!("{error:#}")));
        let detail = Vec::from_iter(detail.split_whitespace()).join(" ");
        self.0.push(Finding { check: check.into(), status, detail });
    }
}

fn ok(detail: impl Into<String>) -> Outcome {
    Ok((Status::Ok, detail.into()))
}

impl Command {
    pub fn run(self, operator: anyhow::Result<Operator>) -> anyhow::Result<Value> {
        let send_to = self
            .send_to
            .as_deref()
            .map(parse_recipient)
            .transpose()
            .context("--send-to is invalid")?
            .map(|typed| Mailbox::from(typed.address));
        let mut findings = Findings::default();
        match operator.and_then(|operator| Ok((operator.app()?.clone(), operator))) {
            Ok((app, operator)) => {
                findings.add("settings", ok("every setting is known and valid"));
                let mut conn = storage::check(&operator, &mut findings);
                if let Some(outcome) = apps::check(&operator.settings.apps, conn.as_mut()).transpose() {
                    findings.add("applications", outcome);
                }
                guards::check(&operator.settings, &app, &mut findings);
                if let Some(conn) = conn.as_mut().filter(|_| app.brand.color.is_some()) {
                    findings.add("brand colour", brand::check_color(&app, conn));
                }
                if let Some(conn) = conn.as_mut().filter(|_| !app.kinds.is_empty()) {
                    findings.add("kinds", kinds::check(&app, conn));
                }
                if let Some(outcome) = proxies::check(&operator.settings, conn.as_mut()).transpose() {
                    findings.add("proxies", outcome);
                }
                if let Some(outcome) = certificate::check(&operator.settings.api).transpose() {
                    findings.add("certificate", outcome);
                }
                events::check(&operator.settings.apps, conn.as_mut(), &mut findings);
                if operator.settings.console.oidc.is_some() {
                    findings.add("console sign-in", block_on(sign_in(&operator.settings)));
                }
                findings.add("broker", block_on(broker::check(&operator.settings)));
                providers::check(&operator.settings, &app, conn, send_to.as_ref(), &mut findings);
                findings.add("sender authorization", sender_authorization(&app));
                block_on(self.check_dns(&operator, &app, &mut findings));
            }
            Err(error) => findings.add("settings", Err(error)),
        }
        for Finding { check, status, detail } in &findings.0 {
            println!("{status:8} {check:21} {}", printable(detail));
        }
        let failed =
            Vec::from_iter(findings.0.iter().filter(|f| f.status == Status::Failed).map(|f| &f.check[..]));
        let error = format!("these checks failed: {}", failed.join(", "));
        output::failing_if(!failed.is_empty(), json!({ "checks": findings.0 }), error)
    }

    async fn check_dns(&self, operator: &Operator, app: &AppSettings, findings: &mut Findings) {
        let Operator { settings, .. } = operator;
        let dns = match self.name_server {
            Some(server) => Dns::over_tcp(server.0).ok(),
            None => Dns::new(&settings.dns).ok().flatten(),
        };
        let apps = if operator.app.is_some() { vec![app] } else { settings.apps.default_first() };
        sender_records::check(settings, &apps, dns.as_ref(), findings).await;
        findings
            .add("DNS signing records", signing_records::check(app, &self.dkim_selector, dns.as_ref()).await);
    }
}

async fn sign_in(settings: &Settings) -> Outcome {
    match &onceword_console::unlisted_scopes(&settings.console, &settings.outbound).await?[..] {
        [] => ok(
            "the issuer answers, has the name of console.oidc.issuer, and has keys that the console can use",
        ),
        scopes => Ok((
            Status::Warning,
            format!(
                "the issuer does not list {} of console.oidc.scopes, and may refuse a sign-in",
                scopes.join(", ")
            ),
        )),
    }
}

/// Loading the settings has already refused a `mail.from` outside the allowlist.
fn sender_authorization(settings: &AppSettings) -> Outcome {
    let from = settings.sender()?.address.domain();
    let identity = &settings.identity;
    let allowed = Vec::from_iter(identity.sender_domains.iter().map(|domain| domain.as_str())).join(", ");
    ok(format!(
        "Onceword's own allowlist ({allowed}; policy {}) admits mail.from at {from}",
        identity.policy_version()
    ))
}
