//! Tells a recipient's mailbox host from its domain, or from that domain's mail servers.

use onceword_contracts::MailboxHost::{self, *};
use onceword_settings::with_parents;

/// RFC 2606, 6761 and 6762, and ICANN's name for private use.
const RESERVED: [&str; 9] = [
    "example",
    "example.com",
    "example.net",
    "example.org",
    "test",
    "invalid",
    "localhost",
    "local",
    "internal",
];

/// Without asking DNS. `domain` is in lower case.
pub fn of_domain(domain: &str) -> Option<MailboxHost> {
    Some(match domain {
        "gmail.com" | "googlemail.com" => Gmail,
        "outlook.com" | "hotmail.com" | "live.com" | "msn.com" | "hotmail.co.uk" | "hotmail.fr"
        | "hotmail.de" | "hotmail.it" | "hotmail.es" | "live.co.uk" | "live.fr" | "outlook.de"
        | "outlook.fr" => Microsoft,
        "yahoo.com" | "ymail.com" | "rocketmail.com" | "aol.com" | "yahoo.co.uk" | "yahoo.fr"
        | "yahoo.de" => Yahoo,
        "icloud.com" | "me.com" | "mac.com" | "privaterelay.appleid.com" => Apple,
        "proton.me" | "protonmail.com" | "pm.me" => Proton,
        "gmx.de" | "gmx.net" | "gmx.com" | "web.de" | "mail.com" => Gmx,
        "zoho.com" | "zohomail.com" => Zoho,
        "fastmail.com" => Fastmail,
        "yandex.ru" | "yandex.com" | "ya.ru" => Yandex,
        "qq.com" | "foxmail.com" => Qq,
        _ => return None,
    })
}

/// `server` is the name in the domain's preferred MX record, in lower case and without its final dot.
pub fn of_mail_server(server: &str) -> MailboxHost {
    let owner = |name| match name {
        "google.com" | "googlemail.com" => Some(Gmail),
        "outlook.com" | "hotmail.com" | "mx.microsoft" => Some(Microsoft),
        "yahoodns.net" => Some(Yahoo),
        "icloud.com" => Some(Apple),
        "protonmail.ch" => Some(Proton),
        "gmx.net" | "web.de" | "mail.com" => Some(Gmx),
        "zoho.com" | "zoho.eu" | "zoho.in" => Some(Zoho),
        "messagingengine.com" => Some(Fastmail),
        "yandex.net" | "yandex.ru" => Some(Yandex),
        "qq.com" => Some(Qq),
        "pphosted.com" | "ppe-hosted.com" => Some(Proofpoint),
        "mimecast.com" => Some(Mimecast),
        _ => None,
    };
    with_parents(server).find_map(owner).unwrap_or(Other)
}

/// Such a name is never looked up.
pub fn is_reserved(domain: &str) -> bool {
    with_parents(domain).any(|name| RESERVED.contains(&name))
}
