//! What a 4xx or 5xx answer means.
//!
//! Evidence decides whom it is about: the stage, or how the server answers for other recipients. Its codes and
//! words only name the cause within that, because a stranger's address or server may have chosen them.

use onceword_contracts::{Address, ProviderCode, Reason};

use super::failure::SmtpStage;
use super::link::Answer;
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
    pub stage: SmtpStage,
    pub answer: Answer,
    pub extent: Extent,
}

/// Whom the server is known to refuse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// It accepts other recipients.
    Recipient,
    /// It refuses the recipient's whole domain, and other outside ones.
    Domain,
    Everybody,
    /// It knew the recipient, and no other could show whom it refuses.
    Unclear,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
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
    pub fn new(stage: SmtpStage, answer: Answer) -> Self {
        Self {
            stage,
            answer,
            extent: if stage < SmtpStage::RcptTo { Extent::Everybody } else { Extent::Unclear },
        }
    }

    pub fn code(&self) -> ProviderCode {
        code_of(&self.answer)
    }

    /// Whether it says that the recipient's address is malformed, or that its domain takes no mail.
    pub fn denies_domain(&self) -> bool {
        matches!(detail(&self.answer), "1.2" | "1.3" | "1.10")
            // Exim's words, which come with no enhanced status.
            || self.answer.text.expose().contains("Unrouteable address")
    }

    pub fn speaks_of_us(&self, envelope: &Envelope) -> bool {
        Reading::new(self, envelope).about_us().is_some()
    }

    pub fn cause(&self, envelope: &Envelope) -> Cause {
        let reading = Reading::new(self, envelope);
        let is_lasting = self.answer.status >= 500;
        match self.extent {
            Extent::Recipient if is_lasting => Cause::Mail(reading.lasting()),
            Extent::Domain if is_lasting => Cause::Relaying,
            Extent::Recipient | Extent::Domain => Cause::MailForNow,
            _ if reading.is_greylisting() => Cause::MailForNow,
            extent => reading.about_us().unwrap_or_else(|| match (extent, is_lasting) {
                (Extent::Everybody, true) => Cause::Blocked,
                (Extent::Everybody, false) => Cause::ServerForNow,
                (_, true) => Cause::Mail(reading.lasting()),
                (_, false) => Cause::MailForNow,
            }),
        }
    }

    pub fn is_proven(&self, envelope: &Envelope) -> bool {
        match self.extent {
            Extent::Recipient | Extent::Everybody => true,
            Extent::Domain => false,
            Extent::Unclear => Reading::new(self, envelope).is_greylisting(),
        }
    }
}

pub fn code_of(answer: &Answer) -> ProviderCode {
    ProviderCode::new(answer.status, enhanced_status(answer))
}

/// Such as `5.1.1`, or nothing. RFC 2034 puts it first, and qmail last in brackets.
pub fn enhanced_status(answer: &Answer) -> &str {
    let is_status =
        |word: &&str| word.split('.').count() == 3 && word.split('.').all(|part| part.parse::<u16>().is_ok());
    let mut words = answer.text.expose().split_whitespace();
    let ends = [words.next(), words.next_back()].into_iter().flatten();
    ends.map(|word| word.trim_matches(['(', '#', ')'])).find(is_status).unwrap_or_default()
}

/// The enhanced status without its class: `1.1` for `5.1.1`.
fn detail(answer: &Answer) -> &str {
    enhanced_status(answer).split_once('.').map_or("", |(_, detail)| detail)
}

struct Reading<'a> {
    stage: SmtpStage,
    status: u16,
    detail: &'a str,
    /// In lower case and without addresses.
    words: String,
    quotes_only_sender: bool,
    is_logged_in: bool,
}

impl<'a> Reading<'a> {
    fn new(refusal: &'a Refusal, envelope: &Envelope) -> Self {
        let text = refusal.answer.text.expose().to_lowercase();
        // Postfix quotes the recipient's own server after these words.
        let own_text = text.split(" said:").next().unwrap_or_default();
        let quotes = |address: &Address| own_text.contains(&address.expose().to_lowercase());
        let is_part_of_address = |word: &str| word.contains('@') || word.contains(envelope.to.domain());
        Self {
            stage: refusal.stage,
            status: refusal.answer.status,
            detail: detail(&refusal.answer),
            words: Vec::from_iter(own_text.split_whitespace().filter(|word| !is_part_of_address(word)))
                .join(" "),
            quotes_only_sender: quotes(&envelope.from) && !quotes(&envelope.to),
            is_logged_in: envelope.is_logged_in,
        }
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// A server that greylists everybody works, and takes each mail when it comes again.
    fn is_greylisting(&self) -> bool {
        self.status < 500 && self.stage >= SmtpStage::MailFrom && self.says(GREYLISTING)
    }

    /// What it says of this client, its account or its From address.
    fn about_us(&self) -> Option<Cause> {
        let is_lasting = self.status >= 500;
        let is_throttling = self.says(&["too many", "too much", "rate limit", "throttl", "concurrent"]);
        // How Postfix's submission port turns a stranger away.
        let denies_access = !self.is_logged_in && self.detail == "7.1" && self.says(&["access denied"]);
        Some(match self.stage {
            _ if is_lasting && self.says(&["starttls", "encryption required"]) => Cause::Encryption,
            SmtpStage::Greeting | SmtpStage::StartTls if is_lasting => Cause::Client,
            SmtpStage::Login if is_lasting => Cause::Login,
            stage if stage <= SmtpStage::Login => return is_throttling.then_some(Cause::Throttled),
            _ if self.status == 530 || self.says(ABOUT_LOGIN) => Cause::Login,
            _ if self.says(&["helo command rejected", "client host rejected"]) => Cause::Client,
            _ if self.says(ABOUT_QUOTA) => Cause::Quota,
            _ if self.says(ABOUT_BLOCK) => Cause::Blocked,
            _ if self.says(ABOUT_SENDER) || matches!(self.detail, "1.7" | "1.8" | "7.60") => Cause::Sender,
            _ if self.says(ABOUT_RELAYING) || denies_access => Cause::Relaying,
            _ if is_throttling || self.status == 432 => Cause::Throttled,
            _ if is_lasting && (self.quotes_only_sender || self.stage == SmtpStage::MailFrom) => {
                Cause::Sender
            }
            _ => return None,
        })
    }

    /// A 5xx about this mail. Unless it blames the recipient, other providers get the mail.
    fn lasting(&self) -> Reason {
        let lacks_mailbox = self.says(&["user", "recipient", "mailbox", "account", "address"])
            && self.says(&[
                "unknown",
                "no such",
                "not found",
                "not exist",
                "n't exist",
                "n't have a ",
                "invalid",
            ]);
        // RFC 5321 gives these three codes to a mailbox that is not there.
        let refuses_mailbox = self.stage == SmtpStage::RcptTo && matches!(self.status, 550 | 551 | 553);
        match self.detail {
            "2.3" | "3.4" => Reason::MessageTooLarge,
            "2.2" => Reason::SoftBounce,
            _ if self.says(&[" full", "quota"]) => Reason::SoftBounce,
            "1.2" | "1.3" => Reason::InvalidRecipient,
            "1.1" | "1.6" | "1.10" => Reason::HardBounce,
            // The fault is in our own DNS, and every recipient would seem not to exist.
            _ if self.says(&["spf", "dkim", "dmarc"]) => Reason::InvalidMessage,
            _ if lacks_mailbox => Reason::HardBounce,
            "2.1" => Reason::SoftBounce,
            "" if self.status == 552 && self.stage == SmtpStage::RcptTo => Reason::SoftBounce,
            "" if self.status == 552 => Reason::MessageTooLarge,
            _ if self.says(&["spam", "block", "polic", "limit", "relay"]) => Reason::InvalidMessage,
            "" | "0.0" | "1.0" | "4.1" | "5.0" if refuses_mailbox => Reason::HardBounce,
            _ => Reason::InvalidMessage,
        }
    }
}

#[cfg(test)]
mod tests {
    use onceword_contracts::Secret;

    use super::Extent::*;
    use super::SmtpStage::*;
    use super::*;

    /// The cause, and whether it is proven.
    fn read(stage: SmtpStage, extent: Option<Extent>, reply: &str, to: &str) -> (Cause, bool) {
        let [from, to] = ["no-reply@example.com", to].map(|address| Address::parse(address).unwrap());
        let (status, text) = reply.split_once(' ').unwrap();
        let mut refusal =
            Refusal::new(stage, Answer { status: status.parse().unwrap(), text: Secret::new(text) });
        refusal.extent = extent.unwrap_or(refusal.extent);
        let envelope = Envelope { from, to, needs_utf8: false, is_logged_in: true };
        (refusal.cause(&envelope), refusal.is_proven(&envelope))
    }

    /// Postfix's own replies are tested against Postfix.
    #[test]
    fn before_the_server_knows_the_recipient_a_refusal_is_proven_to_be_about_us() {
        for (stage, reply, cause) in [
            (Greeting, "421 4.7.0 Try again later, closing connection.", Cause::ServerForNow),
            (Login, "454 4.7.0 Cannot authenticate due to a temporary system problem.", Cause::ServerForNow),
            (Login, "454 4.7.0 Too many login attempts", Cause::Throttled),
            (Login, "534 5.7.9 Application-specific password required.", Cause::Login),
            (MailFrom, "530 5.7.57 Client not authenticated to send mail.", Cause::Login),
            (MailFrom, "530 5.7.0 Must issue a STARTTLS command first.", Cause::Encryption),
        ] {
            assert_eq!(read(stage, None, reply, "ana@example.org"), (cause, true), "{reply}");
        }
    }

    #[test]
    fn after_the_mail_its_words_name_a_cause_and_prove_nothing() {
        let unverified = "554 Message rejected: Email address is not verified:";
        for (reply, cause, is_proven) in [
            ("432 4.3.2 Concurrent connections limit exceeded", Cause::Throttled, false),
            ("550 5.4.5 Daily user sending limit exceeded.", Cause::Quota, false),
            ("454 Throttling failure: Maximum sending rate exceeded", Cause::Throttled, false),
            ("554 5.2.252 SendAsDenied; not allowed to send as no-reply@example.com", Cause::Sender, false),
            (&format!("{unverified} no-reply@example.com"), Cause::Sender, false),
            (&format!("{unverified} ana@example.org"), Cause::Mail(Reason::InvalidMessage), false),
            (
                "554 5.2.2 mailbox full; STOREDRV.Submission.Exception:QuotaExceededException",
                Cause::Quota,
                false,
            ),
            ("452 4.3.1 Insufficient system resources", Cause::MailForNow, false),
            ("451 4.3.0 Greylisted, come back later", Cause::MailForNow, true),
        ] {
            assert_eq!(read(EndOfData, None, reply, "ana@example.org"), (cause, is_proven), "{reply}");
        }
    }

    #[test]
    fn while_others_are_accepted_no_words_blame_more_than_the_recipient() {
        for (reply, cause) in [
            ("452 4.2.2 <ana@daily.example>: over the daily receiving limit", Cause::MailForNow),
            ("421 4.7.0 too many connections, sending paused", Cause::MailForNow),
            ("530 5.7.0 Must issue a STARTTLS command first", Cause::Mail(Reason::InvalidMessage)),
            ("550 5.1.2 no mail server for daily.example", Cause::Mail(Reason::InvalidRecipient)),
            ("550 5.7.1 No such user!", Cause::Mail(Reason::HardBounce)),
            ("550 5.2.1 <ana@daily.example>... User Unknown", Cause::Mail(Reason::HardBounce)),
            ("550 Invalid recipient (#5.1.1)", Cause::Mail(Reason::HardBounce)),
            ("550 Diese Adresse gibt es nicht", Cause::Mail(Reason::HardBounce)),
            ("550 5.2.1 The account is disabled", Cause::Mail(Reason::SoftBounce)),
            ("550 Mailbox is over quota", Cause::Mail(Reason::SoftBounce)),
            ("550 5.7.1 Refused by policy", Cause::Mail(Reason::InvalidMessage)),
        ] {
            assert_eq!(read(RcptTo, Some(Recipient), reply, "ana@daily.example"), (cause, true), "{reply}");
        }
    }

    #[test]
    fn a_refusal_of_everybody_blames_no_recipient() {
        for (reply, cause) in [
            ("550 5.1.1 this client has had too many recipients in the last hour", Cause::Throttled),
            ("550 5.1.1 <no-reply@example.com>... User unknown", Cause::Sender),
            ("550 5.4.6 sending is blocked for unusual activity", Cause::Blocked),
            ("553 this sender may not relay", Cause::Blocked),
            ("430 4.2.0 mailbox logon failure", Cause::ServerForNow),
        ] {
            assert_eq!(read(RcptTo, Some(Everybody), reply, "ana@example.org"), (cause, true), "{reply}");
        }
    }
}
