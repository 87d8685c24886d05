//! Reads the SPF and DMARC records of each From domain, and says what Gmail and Outlook will make of them.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use onceword_domain::mailboxes::is_reserved;
use onceword_providers::{Dns, DnsError};
use onceword_settings::{AppSettings, BackEnd, Settings, with_parents};

use super::{Findings, Status};

/// RFC 7208, section 4.6.4.
const MOST_SPF_LOOKUPS: usize = 10;
const WITHOUT_SPF: &str = "Gmail then takes mail only if it is signed with DKIM, and Gmail and Outlook refuse or junk \
                           it from 5,000 mails a day";
const WITHOUT_DMARC: &str = "Gmail and Outlook refuse or junk your mail from 5,000 mails a day";

/// What a record says, or what is wrong with it.
type Reading = Result<String, String>;

pub async fn check(settings: &Settings, apps: &[&AppSettings], dns: Option<&Dns>, findings: &mut Findings) {
    let senders =
        apps.iter().flat_map(|app| app.identity.sender_domains.iter().map(|domain| domain.as_str()));
    let senders = BTreeSet::from_iter(senders);
    // SPF is about the envelope sender.
    let return_paths = settings.providers.values().filter_map(|provider| match &provider.back_end {
        BackEnd::Smtp(smtp) => Some(smtp.return_path.as_ref()?.address.domain()),
        _ => None,
    });
    let mut domains = BTreeSet::from_iter(return_paths.chain(senders.iter().copied()));
    domains.retain(|domain| !is_reserved(domain));
    for domain in domains {
        let Some(dns) = dns else {
            findings.add(
                format!("SPF and DMARC of {domain}"),
                Ok((Status::Skipped, "DNS look-ups are off".into())),
            );
            continue;
        };
        findings.add(format!("SPF of {domain}"), Ok(outcome(dns, spf(dns, domain).await).await));
        if senders.contains(domain) {
            findings.add(format!("DMARC of {domain}"), Ok(outcome(dns, dmarc(dns, domain).await).await));
        }
    }
}

async fn outcome(dns: &Dns, reading: Result<Reading, DnsError>) -> (Status, String) {
    match reading {
        Ok(Ok(meaning)) => (Status::Ok, meaning),
        Ok(Err(fault)) if dns.prove_public().await.is_ok() => (Status::Warning, fault),
        Ok(Err(_)) => (Status::Skipped, "the resolver does not see the public DNS; set dns.servers".into()),
        Err(error) => (Status::Skipped, format!("DNS gave no answer: {error}")),
    }
}

/// In lower case.
async fn records(dns: &Dns, name: &str, version: &str) -> Result<Vec<String>, DnsError> {
    let texts = dns.texts(name).await?.into_iter().map(|text| text.to_ascii_lowercase());
    Ok(texts.filter(|text| text.split([' ', ';']).next() == Some(version)).collect())
}

async fn spf(dns: &Dns, domain: &str) -> Result<Reading, DnsError> {
    let fault = |what: String| Ok(Err(format!("{what}, so SPF cannot pass for this domain. {WITHOUT_SPF}")));
    let mut unread = vec![domain.to_owned()];
    let (mut own, mut lookups) = (None, 0);
    while let Some(name) = unread.pop() {
        let record = match &records(dns, &name, "v=spf1").await?[..] {
            [record] => record.clone(),
            [] => return fault(format!("{name} has no SPF record")),
            _ => return fault(format!("{name} has more than one SPF record")),
        };
        for term in record.split_whitespace().map(|term| term.trim_start_matches(['+', '-', '~', '?'])) {
            let (mechanism, target) = term.split_once([':', '=', '/']).unwrap_or((term, ""));
            if !term.contains('=') && !is_mechanism(mechanism, target) {
                return fault(format!("the record of {name} has the invalid term {term:?}"));
            }
            lookups += usize::from(["include", "redirect", "a", "mx", "ptr", "exists"].contains(&mechanism));
            // A name with a macro differs for each mail.
            if ["include", "redirect"].contains(&mechanism) && !target.contains('%') && !is_reserved(target) {
                unread.push(target.trim_end_matches('.').to_owned());
            }
        }
        if lookups > MOST_SPF_LOOKUPS {
            return fault(format!("its record needs more than {MOST_SPF_LOOKUPS} look-ups"));
        }
        own.get_or_insert(record);
    }
    let own = own.unwrap_or_default();
    match Vec::from_iter(own.split_whitespace())[1..] {
        [] | ["-all" | "~all" | "?all"] => fault("its record lists no server".into()),
        ref terms if terms.contains(&"all") || terms.contains(&"+all") => {
            Ok(Err(format!("`{own}` lets every server send in your name; end it with ~all or -all")))
        }
        _ => Ok(Ok(format!("`{own}` suits Gmail and Outlook, if it lists the servers of your provider"))),
    }
}

/// One that is unknown or malformed makes the whole record an error (RFC 7208, section 4.6).
fn is_mechanism(name: &str, target: &str) -> bool {
    let (address, prefix) = target.split_once('/').unwrap_or((target, "0"));
    let has_prefix_up_to = |most| prefix.parse().is_ok_and(|prefix: u8| prefix <= most);
    match name {
        "ip4" => address.parse::<Ipv4Addr>().is_ok() && has_prefix_up_to(32),
        "ip6" => address.parse::<Ipv6Addr>().is_ok() && has_prefix_up_to(128),
        "include" | "exists" => !target.is_empty(),
        _ => ["all", "a", "mx", "ptr"].contains(&name),
    }
}

/// A domain without a record follows the nearest parent that has one.
async fn dmarc(dns: &Dns, domain: &str) -> Result<Reading, DnsError> {
    for name in with_parents(domain).filter(|name| name.contains('.')) {
        let record = match &records(dns, &format!("_dmarc.{name}"), "v=dmarc1").await?[..] {
            [] => continue,
            [record] => record.clone(),
            _ => {
                return Ok(Err(format!(
                    "_dmarc.{name} has more than one record, so none counts. {WITHOUT_DMARC}"
                )));
            }
        };
        let tag = |wanted: &str| {
            let mut tags = record.split(';').filter_map(|tag| tag.split_once('='));
            tags.find(|(name, _)| name.trim() == wanted).map(|(_, value)| value.trim())
        };
        let policy = tag("sp").filter(|_| name != domain).or(tag("p")).unwrap_or_default();
        let otherwise = match policy {
            "none" => "is left to their spam filters",
            "quarantine" => "goes to spam",
            "reject" => "is refused",
            _ => {
                return Ok(Err(format!(
                    "_dmarc.{name} has no valid policy, such as p=none. {WITHOUT_DMARC}"
                )));
            }
        };
        return Ok(Ok(format!(
            "the policy `{policy}` at _dmarc.{name} suits Gmail and Outlook. Mail that passes neither SPF nor DKIM for \
             this domain {otherwise}"
        )));
    }
    Ok(Err(format!(
        "there is no record. {WITHOUT_DMARC}. Publish `v=DMARC1; p=none` as TXT at _dmarc.{domain}"
    )))
}
