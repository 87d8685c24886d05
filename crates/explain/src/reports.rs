//! What the api, the console and the operator command tell about an address or a provider.

use std::net::IpAddr;

use onceword_contracts::lookup::{AddressReport, QuotaReport};
use onceword_contracts::{Address, AppName, MailKind};
use onceword_keys::IndexKey;
use onceword_store::{Connection, Result, quotas, refusals, reports, suppressions};

use onceword_domain::quotas::{Counter, Limit, limits};
use onceword_publishing::TemplateCache;
use onceword_settings::AppSettings;

pub fn of_address(
    conn: &mut Connection,
    settings: &AppSettings,
    index: &IndexKey,
    address: &Address,
) -> Result<AddressReport> {
    let recipient = index.recipient(address);
    Ok(AddressReport {
        messages: reports::of_recipient(conn, &recipient)?,
        refusals: refusals::of_recipient(conn, &recipient)?,
        quotas: running_quotas(conn, settings, &QuotaSubject::address(index, address))?,
        suppression: suppressions::of_recipient(conn, &recipient)?,
    })
}

/// Whose quotas they are.
pub struct QuotaSubject {
    pub hash: Vec<u8>,
    ip: Option<IpAddr>,
    is_tagged: bool,
}

impl QuotaSubject {
    pub fn address(index: &IndexKey, address: &Address) -> Self {
        Self { hash: index.mailbox(address), ip: None, is_tagged: address.has_tag() }
    }

    pub fn network(index: &IndexKey, ip: IpAddr) -> Self {
        Self { hash: index.network(ip), ip: Some(ip), is_tagged: false }
    }

    pub fn application(app: &AppName) -> Self {
        Self { hash: quotas::whole_application(app), ip: None, is_tagged: false }
    }
}

pub fn running_quotas(
    conn: &mut Connection,
    settings: &AppSettings,
    subject: &QuotaSubject,
) -> Result<Vec<QuotaReport>> {
    let now = onceword_store::now(conn)?;
    let mut running = Vec::new();
    for (id, usage) in quotas::read(conn, &[&subject.hash])? {
        let mut limits = limits(settings, id.counter, subject.ip);
        if let (Counter::Kind(kind), true) = (id.counter, limits.is_empty() && now < usage.hour_ends_at) {
            limits.extend(limit_of_template(conn, &settings.name, kind)?);
        }
        running.extend(limits.into_iter().filter_map(|limit| {
            let (used, resets_at) = limit.window(&usage, subject.is_tagged, now)?;
            let counter = id.counter.to_string();
            let allowed = limit.allowed;
            Some(QuotaReport { counter, limit: limit.setting.into(), used, allowed, resets_at })
        }));
    }
    Ok(running)
}

/// Of the version that was rolled out last.
fn limit_of_template(conn: &mut Connection, app: &AppName, kind: MailKind) -> Result<Option<Limit>> {
    let Some((version, _)) = onceword_publishing::shares(conn, app, kind)?.into_iter().next() else {
        return Ok(None);
    };
    let template = TemplateCache::default().load(conn, app, kind, &version)?.and_then(Result::ok);
    Ok(template.map(|template| Limit::of_kind(kind, template.sends_per_hour())))
}
