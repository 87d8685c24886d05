//! Whom a 4xx or 5xx reply is about.
//!
//! The step alone does not tell: Postfix holds back every refusal until `RCPT TO`. Nor does the enhanced
//! status (RFC 3463), which is `5.7.1` for most of them. So the words count too.

use onceword_contracts::{Address, Reason, Secret};

use super::failure::SmtpStage;
use super::message::Envelope;

const ABOUT_BLOCK: &[&str] = &["outboundspam", "sender throttled", "sending paused", "sending suspended"];
const ABOUT_LOGIN: &[&str] = &["authentication required", "not authenticated", "not authorized to perform"];
/// Exchange Online's exception is about the sender's mailbox, though its status is that of a recipient's.
const ABOUT_QUOTA: &[&str] = &["daily", "sending limit", "sending quota", "quotaexceededexception"];
const ABOUT_RELAYING: &[&str] =
    &["relay access denied", "relay denied", "relay not permitted", "relaying denied", "unable to relay"];
const ABOUT_SENDER: &[&str] =
    &["from address", "send as", "sendasdenied", "sender address", "sender identity", "sender verify"];
const GREYLISTING: &[&str] = &["greylist", "graylist"];

pub struct Refusal {
    step: SmtpStage,
    pub status: u16,
    /// It may quote the recipient.
    pub text: Secret,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Too many connections, or too many mails in a short time.
    Throttled,
    ServerForNow,
    MailForNow,
    Login,
    /// The server does not pass this mail on for this client. It may still take mail for its own domains.
    Relaying,
    Encryption,
    /// This machine's address, or the name that it gave in `EHLO`.
    Client,
    Quota,
    Blocked,
    Sender,
    Mail(Reason),
}

impl Refusal {
    pub fn new(step: SmtpStage, status: u16, text: String) -> Self {
        Self { step, status, text: Secret::new(text) }
    }

    pub fn scope(&self, envelope: &Envelope) -> Scope {
        let reading = Reading::new(self, envelope);
        reading.beyond_the_mail().unwrap_or_else(|| match self.status {
            ..500 => reading.passing(),
            _ => Scope::Mail(reading.lasting()),
        })
    }
}

/// The enhanced status with which a reply's text begins, such as `5.1.1`, or nothing.
pub fn enhanced_status(text: &str) -> &str {
    let first = text.split_whitespace().next().unwrap_or_default().trim_start_matches('#');
    let is_status = first.split('.').count() == 3 && first.split('.').all(|part| part.parse::<u16>().is_ok());
    if is_status { first } else { "" }
}

struct Reading<'a> {
    step: SmtpStage,
    status: u16,
    /// The enhanced status without its class: `1.1` for `5.1.1`.
    detail: &'a str,
    /// In lower case and without addresses. A stranger chooses the recipient, and must not choose the scope.
    words: String,
    quotes_only_recipient: bool,
    is_logged_in: bool,
}

impl<'a> Reading<'a> {
    fn new(refusal: &'a Refusal, envelope: &Envelope) -> Self {
        let text = refusal.text.expose().to_lowercase();
        let quotes = |address: &Address| text.contains(&address.expose().to_lowercase());
        // Postfix quotes the recipient's own server after these words.
        let own_text = text.split(" said:").next().unwrap_or_default();
        let is_part_of_address = |word: &str| word.contains('@') || word.contains(envelope.to.domain());
        Self {
            step: refusal.step,
            status: refusal.status,
            detail: enhanced_status(refusal.text.expose()).split_once('.').map_or("", |(_, detail)| detail),
            words: Vec::from_iter(own_text.split_whitespace().filter(|word| !is_part_of_address(word)))
                .join(" "),
            quotes_only_recipient: quotes(&envelope.to) && !quotes(&envelope.from),
            is_logged_in: envelope.is_logged_in,
        }
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// A fault of the account or the From address, which an operator has to mend.
    fn beyond_the_mail(&self) -> Option<Scope> {
        let is_lasting = self.status >= 500;
        let blames_sender = self.says(ABOUT_SENDER)
            || self.says(&["not verified"]) && !self.quotes_only_recipient
            || matches!(self.detail, "1.7" | "1.8" | "7.60");
        // How Postfix's submission port turns a stranger away.
        let denies_access = !self.is_logged_in && self.detail == "7.1" && self.says(&["access denied"]);
        Some(match self.step {
            _ if self.says(GREYLISTING) => return None,
            _ if is_lasting && self.says(&["starttls", "encryption required"]) => Scope::Encryption,
            SmtpStage::Greeting | SmtpStage::StartTls if is_lasting => Scope::Client,
            SmtpStage::Login if is_lasting => Scope::Login,
            SmtpStage::Greeting | SmtpStage::StartTls | SmtpStage::Login => return None,
            _ if self.status == 530 || self.says(ABOUT_LOGIN) => Scope::Login,
            _ if self.says(&["helo command rejected", "client host rejected"]) => Scope::Client,
            _ if self.says(ABOUT_QUOTA) => Scope::Quota,
            _ if self.says(ABOUT_BLOCK) => Scope::Blocked,
            _ if blames_sender => Scope::Sender,
            _ if self.says(ABOUT_RELAYING) || denies_access => Scope::Relaying,
            _ if is_lasting && self.says(&["rate limit"]) && !self.is_about_mailbox() => Scope::Throttled,
            SmtpStage::MailFrom if is_lasting => Scope::Sender,
            _ => return None,
        })
    }

    /// A server may also throttle the mail for one recipient, which says nothing about the others.
    fn is_about_mailbox(&self) -> bool {
        self.step >= SmtpStage::RcptTo && (self.detail.starts_with("2.") || self.quotes_only_recipient)
    }

    /// A 4xx.
    fn passing(&self) -> Scope {
        if self.is_about_mailbox() || self.step >= SmtpStage::MailFrom && self.says(GREYLISTING) {
            Scope::MailForNow
        } else if self.status == 432 && self.step != SmtpStage::Login
            || self.says(&["too many", "too much", "rate limit", "throttl", "concurrent"])
        {
            Scope::Throttled
        } else if self.status == 421 || self.step < SmtpStage::RcptTo || self.detail.starts_with("3.") {
            Scope::ServerForNow
        } else {
            Scope::MailForNow
        }
    }

    /// A 5xx about this mail. Unless it plainly blames the recipient, other providers get the mail.
    fn lasting(&self) -> Reason {
        let no_such_mailbox =
            ["user unknown", "unknown user", "no such user", "no such mailbox", "no such recipient"];
        match self.detail {
            "1.1" | "1.6" | "1.10" => Reason::HardBounce,
            "" | "0.0" | "1.0" if self.says(&no_such_mailbox) => Reason::HardBounce,
            "1.2" | "1.3" => Reason::InvalidRecipient,
            "2.1" | "2.2" => Reason::SoftBounce,
            "" if self.status == 552 && self.step == SmtpStage::RcptTo => Reason::SoftBounce,
            "2.3" | "3.4" => Reason::MessageTooLarge,
            "" if self.status == 552 => Reason::MessageTooLarge,
            _ => Reason::InvalidMessage,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::SmtpStage::*;
    use super::*;

    fn scope(step: SmtpStage, reply: &str, to: &str) -> Scope {
        let [from, to] = ["no-reply@example.com", to].map(|address| Address::parse(address).unwrap());
        let (status, text) = reply.split_once(' ').unwrap();
        Refusal::new(step, status.parse().unwrap(), text.into()).scope(&Envelope {
            from,
            to,
            needs_utf8: false,
            is_logged_in: true,
        })
    }

    /// Postfix's own replies are tested against Postfix.
    #[test]
    fn the_replies_of_hosted_servers_get_their_scope() {
        for (step, reply, expected) in [
            (Data, "432 4.3.2 Concurrent connections limit exceeded", Scope::Throttled),
            (Greeting, "421 4.7.0 Try again later, closing connection.", Scope::ServerForNow),
            (Login, "454 4.7.0 Cannot authenticate due to a temporary system problem.", Scope::ServerForNow),
            (Login, "534 5.7.9 Application-specific password required.", Scope::Login),
            (MailFrom, "530 5.7.57 Client not authenticated to send mail.", Scope::Login),
            (MailFrom, "530 5.7.0 Must issue a STARTTLS command first.", Scope::Encryption),
            (Data, "550 5.4.5 Daily user sending limit exceeded.", Scope::Quota),
            (Data, "454 Throttling failure: Maximum sending rate exceeded", Scope::Throttled),
            (
                Data,
                "554 5.2.252 SendAsDenied; a@example.com not allowed to send as no-reply@example.com",
                Scope::Sender,
            ),
            (
                Data,
                "554 Message rejected: Email address is not verified: no-reply@example.com",
                Scope::Sender,
            ),
            (
                Data,
                "554 Message rejected: Email address is not verified: ana@example.org",
                Scope::Mail(Reason::InvalidMessage),
            ),
            (
                Data,
                "554 5.2.2 mailbox full; STOREDRV.Submission.Exception:QuotaExceededException",
                Scope::Quota,
            ),
            (Data, "550 5.2.251 Sender throttled due to continuous mailbox full errors", Scope::Blocked),
            (Data, "554 Access denied: User is not authorized to perform ses:SendRawEmail", Scope::Login),
            (Data, "550 5.7.1 Rate limit exceeded", Scope::Throttled),
            (
                RcptTo,
                "450 4.1.1 <ana@example.org>: unverified address: host x said: 550 daily limit",
                Scope::MailForNow,
            ),
            (RcptTo, "550 relay not permitted", Scope::Relaying),
            (RcptTo, "550 No Such User Here", Scope::Mail(Reason::HardBounce)),
            (
                RcptTo,
                "550 Requested action not taken: mailbox unavailable",
                Scope::Mail(Reason::InvalidMessage),
            ),
            (
                RcptTo,
                "552 5.2.2 The recipient's inbox is out of storage space",
                Scope::Mail(Reason::SoftBounce),
            ),
            (RcptTo, "450 4.2.1 The user is receiving too much mail", Scope::MailForNow),
            (RcptTo, "451 4.3.0 Greylisted, come back later", Scope::MailForNow),
            (Data, "452 4.3.1 Insufficient system resources", Scope::ServerForNow),
        ] {
            assert_eq!(scope(step, reply, "ana@example.org"), expected, "{reply}");
        }
    }

    #[test]
    fn a_recipient_cannot_widen_the_scope_of_its_refusal() {
        for to in ["starttls@example.org", "ana@daily.example"] {
            let reply = format!("550 5.1.2 <{to}>: no mail server for {}", to.split_once('@').unwrap().1);
            assert_eq!(scope(RcptTo, &reply, to), Scope::Mail(Reason::InvalidRecipient), "{to}");
        }
    }
}
