//! Against a real resolver. Its names are made up, and it asks no other server.

use std::net::UdpSocket;

use onceword_testkit::{CliOutput, Dnsmasq, variable};

use super::*;

const PUBLIC: &str = "--mx-host=gmail.com,gmail-smtp-in.l.google.com";

impl Hosted {
    async fn wait_for_mailbox(&self, id: &str, host: &str) -> Result<()> {
        self.message_when(id, |message| message["mailbox"] == host).await.map(drop)
    }

    async fn is_said_to_take_no_mail(&self, signup: &Started) -> Result<bool> {
        Ok(self.stack.api().status(&signup.session).await?.assert_status(200)["domain_takes_no_mail"] == true)
    }
}

#[tokio::test]
async fn hosts_and_domains_without_mail_are_found_and_no_domain_is_stored() -> Result<()> {
    let dns = Dnsmasq::start(&[
        PUBLIC,
        "--mx-host=workspace-firm.net,backup.elsewhere.net,20",
        "--mx-host=workspace-firm.net,ASPMX.L.GOOGLE.COM,1",
        "--mx-host=office-firm.net,office-firm-net.mail.protection.outlook.com",
        "--mx-host=lookalike-firm.net,mx.notgoogle.com",
        "--dns-rr=null-firm.net,15,000000",
        "--host-record=bare-firm.net,192.0.2.1",
    ])
    .await?;
    let (hosted, spare) = start_two(|builder| {
        builder.set("dns.servers", dns.address()).set("providers.main.avoid_mailboxes", "microsoft")
    })
    .await?;
    let mut others = Vec::new();
    for domain in ["lookalike-firm.net", "bare-firm.net", "example.org", "shop.test", "icloud.com"] {
        others.push(hosted.signup(&format!("ana@{domain}")).await?);
    }
    for (domain, host) in [
        ("workspace-firm.net", "gmail"),
        ("office-firm.net", "microsoft"),
        ("null-firm.net", "none"),
        ("missing-firm.net", "none"),
    ] {
        let to = format!("ana@{domain}");
        let signup = hosted.signup(&to).await?;
        hosted.wait_for_mailbox(&signup.message, host).await?;
        assert_eq!(hosted.is_said_to_take_no_mail(&signup).await?, host == "none", "{domain}");
        hosted.sent(&signup.message).await?;
        if host == "none" {
            hosted.explains(&to, "domain_takes_no_mail", &["after the @"]).await?;
            hosted.verify(&signup).await?;
            hosted.explains(&to, "accepted", &["confirmed"]).await?;
        }
    }
    let second = hosted.signup("bo@office-firm.net").await?;
    hosted.wait_for_mailbox(&second.message, "microsoft").await?;
    hosted.stack.wait_until_settled().await?;
    assert_eq!(Vec::from_iter(spare.received().into_iter().map(|mail| mail.to)), ["bo@office-firm.net"]);
    for (signup, host) in others.iter().zip([None, None, None, None, Some("apple")]) {
        assert_eq!(hosted.message(&signup.message).await?["mailbox"].as_str(), host);
    }

    let asked = dns.log()?;
    assert_eq!(asked.matches("query[MX] office-firm.net").count(), 1, "{asked}");
    assert!(!["example.org", "shop.test", "icloud.com"].iter().any(|name| asked.contains(name)), "{asked}");
    let sender = hosted.stack.replica(Service::Sender);
    let seen = hosted.stack.database().dump().await? + &sender.log()? + &sender.metrics().await?;
    assert!(!seen.contains("-firm") && !seen.contains("icloud"));
    Ok(())
}

#[tokio::test]
async fn a_resolver_that_is_silent_or_knows_no_public_name_means_nothing() -> Result<()> {
    let (silent, private) = (UdpSocket::bind("127.0.0.1:0")?, Dnsmasq::start(&[]).await?);
    let hosted =
        start(ProviderKind::Postmark, |builder| builder.set("dns.servers", private.address())).await?;
    let first = hosted.signup("ana@missing-firm.net").await?;
    wait_until("both look-ups", async || Ok(private.log()?.contains("query[MX] gmail.com"))).await?;
    hosted.sent(&first.message).await?;
    hosted.stack.replica(Service::Sender).set("dns.servers", silent.local_addr()?).restart().await?;
    let second = hosted.signup("bo@missing-firm.net").await?;
    hosted.sent(&second.message).await?;
    for signup in [first, second] {
        assert!(!hosted.is_said_to_take_no_mail(&signup).await?);
    }
    Ok(())
}

#[tokio::test]
async fn doctor_says_what_gmail_and_outlook_will_make_of_spf_and_dmarc() -> Result<()> {
    let dns = Dnsmasq::start(&[
        PUBLIC,
        "--txt-record=mail.good-firm.net,v=spf1 include:spf.good-firm.net -all",
        "--txt-record=mail.good-firm.net,site-verification=1",
        "--txt-record=spf.good-firm.net,v=spf1 ip4:192.0.2.0/24 ~all",
        "--txt-record=_dmarc.good-firm.net,v=DMARC1; p=reject; sp=quarantine",
        "--txt-record=twice-firm.net,v=spf1 mx -all",
        "--txt-record=twice-firm.net,v=spf1 a -all",
        "--txt-record=_dmarc.twice-firm.net,v=DMARC1; rua=mailto:reports@twice-firm.net",
        "--txt-record=loop-firm.net,v=spf1 include:loop-firm.net -all",
        "--txt-record=open-firm.net,v=spf1 +all",
        "--txt-record=typo-firm.net,v=spf1 ip4:192.0.2 -all",
    ])
    .await?;
    let stack = Stack::builder().replicas(0).start().await?;
    let domains = "example.com,mail.good-firm.net,twice-firm.net,loop-firm.net,open-firm.net,typo-firm.net,missing-firm.net";
    let mut command = stack.cli_command().await?;
    command
        .env(variable("identity.sender_domains"), domains)
        .env(variable("dns.servers"), dns.address().to_string());
    let report: Value =
        serde_json::from_str(&CliOutput::of(command.args(["doctor", "--json"])).await?.success()?)?;
    for (check, status, phrase) in [
        ("SPF of mail.good-firm.net", "ok", "suits Gmail and Outlook"),
        ("DMARC of mail.good-firm.net", "ok", "goes to spam"),
        ("SPF of twice-firm.net", "warning", "more than one"),
        ("DMARC of twice-firm.net", "warning", "no valid policy"),
        ("SPF of loop-firm.net", "warning", "more than 10 look-ups"),
        ("SPF of open-firm.net", "warning", "every server"),
        ("SPF of typo-firm.net", "warning", "invalid term"),
        ("SPF of missing-firm.net", "warning", "only if it is signed with DKIM"),
        ("DMARC of missing-firm.net", "warning", "Publish `v=DMARC1; p=none`"),
    ] {
        let found = report["checks"].as_array().unwrap().iter().find(|found| found["check"] == check);
        assert_says(&json!(found).to_string(), &[&format!(r#""status":"{status}""#), phrase]);
    }
    assert!(!dns.log()?.contains("example.com"));
    Ok(())
}
