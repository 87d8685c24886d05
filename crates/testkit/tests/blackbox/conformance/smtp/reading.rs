//! What arrives, as read by parsers that are not ours: Python's `email` package, and Mailpit's.

use std::path::Path;

use onceword_testkit::{CliOutput, Inbox, Mailpit, Scratch, find_program};

use super::*;

/// Python's display names keep a space between encoded words, against RFC 2047, so `decode_header` reads those.
const READ_MAIL: &str = "
import email, email.policy, json, sys
from email.header import decode_header, make_header
raw = open(sys.argv[1], 'rb').read()
mail = email.message_from_bytes(raw, policy=email.policy.default)
json.dump({
    'defects': [repr(d) for part in mail.walk() for it in [part, *part.values()] for d in it.defects],
    'headers': mail.keys(), 'date': str(mail['Date'].datetime), 'subject': mail['Subject'],
    'recipients': [it.addr_spec for it in mail['To'].addresses],
    'to': str(make_header(decode_header(email.message_from_bytes(raw)['To']))),
    'text': mail.get_body('plain').get_content(), 'html': mail.get_body('html').get_content(),
}, sys.stdout)";

async fn read(file: &Path) -> Result<Value> {
    let mut python = tokio::process::Command::new(find_program("python3")?);
    Ok(serde_json::from_str(&CliOutput::of(python.args(["-c", READ_MAIL]).arg(file)).await?.success()?)?)
}

/// Subjects that a careless header would turn into something else.
fn awkward_subjects() -> [String; 7] {
    [
        "Seu código de verificação ✉".into(),
        "Hi\r\nBcc: eve@example.org".into(),
        "=?UTF-8?B?RXZl?=".into(),
        "word ".repeat(300) + "end",
        "x".repeat(1200),
        "確認コード 🙂".repeat(30),
        "Plain (K7)".into(),
    ]
}

#[tokio::test]
async fn names_and_subjects_stay_text_in_a_mail_without_defects() -> Result<()> {
    let postfix = postfix(&[]).await?;
    let provider = client_of(&postfix, json!({})).await?;
    for (name, subject) in awkward_names().into_iter().zip(awkward_subjects()) {
        let sent = RenderedMail { to: named(&name, ANA), subject: Secret::new(&subject), ..mail() };
        let file = deliver(&postfix, &provider, &sent).await?;
        let (got, raw) = (read(&file).await?, std::fs::read_to_string(&file)?);
        assert_eq!(got["defects"], json!([]), "{raw}");
        assert_eq!((&got["subject"], &got["recipients"]), (&json!(subject), &json!([ANA])));
        assert!(got["to"].as_str().is_some_and(|to| to.contains(&name)), "{got}");
        let by_postfix = ["Return-Path", "X-Original-To", "Delivered-To", "Received"];
        let ours = [
            "Message-ID",
            "Date",
            "From",
            "To",
            "Subject",
            "Auto-Submitted",
            "MIME-Version",
            "Reply-To",
            "Content-Type",
        ];
        assert_eq!(got["headers"], json!([&by_postfix[..], &ours].concat()));
        assert!(raw.is_ascii() && !raw.contains("UTF8SMTP"), "{raw}");
    }
    Ok(())
}

#[tokio::test]
async fn a_long_link_arrives_whole_and_no_text_becomes_a_command() -> Result<()> {
    let postfix = postfix(&[]).await?;
    let link = format!("https://app.example.com/reset?token={}", "a.".repeat(4000) + &".".repeat(200));
    let commands = ["\r\n", "\n", "\r"]
        .map(|end| format!("{end}.{end}MAIL FROM:<eve@example.com>{end}RCPT TO:<eve@example.org>"));
    let (text, html) = (format!("{link}{}", commands.concat()), format!("<a href=\"{link}\">é</a>"));
    let sent = RenderedMail { text: Secret::new(&text), html: Secret::new(&html), ..mail_to(ANA) };
    let file = deliver(&postfix, &client_of(&postfix, json!({})).await?, &sent).await?;
    let got = read(&file).await?;
    assert_eq!(
        [&got["text"], &got["html"], &got["defects"]],
        [&json!(text.replace("\r\n", "\n")), &json!(html), &json!([])]
    );
    assert!(std::fs::read_to_string(file)?.lines().all(|line| line.len() <= 100));
    assert!(!postfix.log()?.contains("eve@"));
    Ok(())
}

#[tokio::test]
async fn only_a_non_ascii_local_part_asks_for_smtputf8() -> Result<()> {
    let postfix = postfix(&["virtual_mailbox_domains = example.org, xn--bcher-kva.example"]).await?;
    let provider = client_of(&postfix, json!({})).await?;
    for (address, protocol) in
        [("joão@example.org", "with UTF8SMTPSA"), ("ana@bücher.example", "with ESMTPSA")]
    {
        let raw = std::fs::read_to_string(deliver(&postfix, &provider, &mail_to(address)).await?)?;
        assert!(
            raw.contains(protocol) && raw.contains(&format!("To: {}", mailbox(address).address.expose())),
            "{raw}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn mailpit_takes_mail_with_nothing_but_a_url() -> Result<()> {
    let logs = Scratch::new()?;
    let mailpit = Mailpit::start(logs.path()).await?;
    let settings = read_table(json!({ "kind": "smtp", "url": mailpit.smtp_url(), "timeout": "2m" }))?;
    let (provider, inbox) = (Provider::new("main", &settings).await?, Inbox::new(&mailpit.url()));
    assert_eq!((provider.probe(&mail().from).await.result, inbox.count().await?), (Ok(()), 0));
    // Mailpit decodes a name twice.
    for (number, name) in awkward_names().iter().filter(|name| !name.contains("=?")).enumerate() {
        let address = format!("ana{number}@example.com");
        let sent = RenderedMail { to: named(name, &address), ..mail() };
        assert_eq!(submit(&provider, &sent).await.outcome.disposition(), Disposition::Accepted);
        let got = inbox.wait_for_mail(&address, 1).await?;
        assert_eq!(got.raw["To"], json!([{ "Name": name, "Address": address }]));
        assert_eq!(
            [&*got.subject, got.text.trim_end(), got.html.trim_end()],
            [sent.subject.expose(), sent.text.expose(), sent.html.expose()]
        );
    }
    Ok(())
}
