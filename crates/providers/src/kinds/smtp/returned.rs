//! Reads mail that comes back: a delivery report (RFC 3464 and 6533) or a complaint (RFC 5965).

use mail_parser::{Message, MessageParser, MimeHeaders};
use onceword_contracts::{Address, AttemptId, Feedback, Mailbox, ProviderCode, Reason, Secret};

use super::failure::SmtpStage;
use super::link::Answer;
use super::message::Envelope;
use super::refusal::{Cause, Refusal, enhanced_status};
use crate::webhook::ProviderEvent;

/// Each of Onceword's mails has one recipient, which an alias may have turned into a few.
const MOST_BLOCKS: usize = 20;
/// A stranger's mail can nest another every 30 bytes, and the parser recurses for each. Only stack that is used takes memory.
const STACK_PER_BYTE: usize = 256;
const LEAST_STACK: usize = 1 << 20;

/// Nothing for any other mail, and for a report that names no mail of Onceword's.
pub fn read_returned_mail(bytes: &[u8]) -> Vec<ProviderEvent> {
    let read = || MessageParser::new().parse(bytes).and_then(|mail| events(&mail));
    let thread = std::thread::Builder::new().stack_size(LEAST_STACK + bytes.len() * STACK_PER_BYTE);
    std::thread::scope(|scope| {
        thread.spawn_scoped(scope, read).expect("the process can start threads").join()
    })
    .ok()
    .flatten()
    .unwrap_or_default()
}

fn events(mail: &Message) -> Option<Vec<ProviderEvent>> {
    let part = |types: &[(&str, &str)]| {
        let found =
            mail.parts.iter().find(|part| types.iter().any(|(main, sub)| part.is_content_type(main, sub)));
        found.map(|part| part.contents())
    };
    let headers = [("text", "rfc822-headers"), ("message", "global-headers")];
    let original = part(&[("message", "rfc822"), ("message", "global")]).or(part(&headers));
    let original = original.and_then(|bytes| MessageParser::new().parse_headers(bytes));
    let status = part(&[("message", "delivery-status"), ("message", "global-delivery-status")]);
    let blocks = Block::all(status.or(part(&[("message", "feedback-report")]))?);
    let ids = [
        original.as_ref().and_then(|original| original.message_id()),
        blocks.first()?.get("X-Original-Message-ID"),
        mail.in_reply_to().as_text(),
        mail.references().as_text(),
    ];
    let attempt = ids.into_iter().flatten().find_map(AttemptId::in_message_id)?;
    let event = |block: &Block| match status {
        Some(_) => block.delivery(attempt),
        None => block.complaint(attempt, original.as_ref()),
    };
    Some(blocks.iter().filter_map(event).collect())
}

/// A report's fields are written like headers, in blocks with a blank line between them.
struct Block(Vec<(String, String)>);

impl Block {
    fn all(report: &[u8]) -> Vec<Self> {
        let report = String::from_utf8_lossy(report).replace('\r', "");
        let read = |text: &str| {
            let text = format!("{}\n\n", text.trim());
            let unfolded = |(name, value): (&str, &str)| {
                (name.to_owned(), Vec::from_iter(value.split_whitespace()).join(" "))
            };
            Some(Self(MessageParser::new().parse_headers(&text)?.headers_raw().map(unfolded).collect()))
        };
        report.split("\n\n").take(MOST_BLOCKS).filter_map(read).collect()
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Without the type before it, as in `rfc822; ana@example.com`.
    fn untyped(&self, name: &str) -> Option<&str> {
        self.get(name).map(|value| value.split_once(';').map_or(value, |(_, rest)| rest).trim())
    }

    /// Without a comment after it.
    fn word(&self, name: &str) -> Option<String> {
        self.get(name)?.split([' ', '(']).next().map(str::to_ascii_lowercase)
    }

    fn delivery(&self, attempt: AttemptId) -> Option<ProviderEvent> {
        let recipients = addresses(["Final-Recipient", "Original-Recipient"].map(|name| self.untyped(name)));
        let (feedback, provider_code) = match self.word("Action")?.as_str() {
            "failed" => self.bounce(recipients.first()?),
            "delivered" => (Feedback::Delivered, None),
            "delayed" | "relayed" | "expanded" => (Feedback::Accepted, None),
            _ => return None,
        };
        let event = ProviderEvent::about(attempt, feedback);
        Some(ProviderEvent { provider_code, claimed_recipients: Some(recipients), ..event })
    }

    /// It is read like a refusal after the mail's text, so a bare 550 does not suppress an address.
    fn bounce(&self, to: &Address) -> (Feedback, Option<ProviderCode>) {
        let stated = self.word("Status").unwrap_or_default();
        let diagnosis = self.untyped("Diagnostic-Code").unwrap_or_default();
        let reply_code =
            diagnosis.get(..3).and_then(|code| code.parse().ok()).filter(|it| (400..600).contains(it));
        let words =
            if reply_code.is_some() { diagnosis[3..].trim_start_matches(['-', ' ']) } else { diagnosis };
        // A status of 4 is that of a server which has tried for days, and has given up.
        let status = reply_code.unwrap_or(if stated.starts_with('5') { 550 } else { 450 });
        let mut answer = Answer { status, text: Secret::new(words) };
        // Exim states only 5.0.0, so the remote server's own status comes first.
        if enhanced_status(&answer).is_empty() {
            answer.text = Secret::new(format!("{stated} {words}"));
        }
        let refusal = Refusal::new(SmtpStage::EndOfData, answer);
        let envelope = Envelope { from: to.clone(), to: to.clone(), needs_utf8: false, is_logged_in: true };
        let is_hard = refusal.cause(&envelope) == Cause::Mail(Reason::HardBounce);
        (if is_hard { Feedback::HardBounce } else { Feedback::SoftBounce }, Some(refusal.code()))
    }

    fn complaint(&self, attempt: AttemptId, original: Option<&Message>) -> Option<ProviderEvent> {
        // Other types tell of a failed signature, or that a mail was no spam.
        self.word("Feedback-Type").filter(|kind| ["abuse", "fraud"].contains(&kind.as_str()))?;
        let addressed = original.and_then(|original| original.to()?.first()?.address());
        let recipients = addresses([self.get("Original-Rcpt-To"), addressed]);
        let event = ProviderEvent::about(attempt, Feedback::Complaint);
        Some(ProviderEvent { claimed_recipients: Some(recipients), ..event })
    }
}

fn addresses(written: [Option<&str>; 2]) -> Vec<Address> {
    written
        .into_iter()
        .flatten()
        .filter_map(|text| Some(Mailbox::parse_pasted(text, true).ok()?.address))
        .collect()
}
