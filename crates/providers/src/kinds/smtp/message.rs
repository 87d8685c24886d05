//! A rendered mail as the bytes that follow `DATA`.

use chrono::Utc;
use lettre::message::header::{ContentTransferEncoding, ContentType};
use lettre::message::{MultiPart, SinglePart};
use onceword_contracts::{Address, AttemptId, RenderedMail, Secret};

use crate::header_text::{FOLDED, own_message_id};

/// What fits on a line of 78 characters after `Subject: `.
const LONGEST_PLAIN_SUBJECT: usize = 69;

/// What a server is told before it gets the mail.
pub struct Envelope {
    pub from: Address,
    pub to: Address,
    pub needs_utf8: bool,
    pub is_logged_in: bool,
}

pub struct Message {
    pub envelope: Envelope,
    /// Without its angle brackets.
    pub id: String,
    /// As it is sent, up to the closing dot. All ASCII, unless an address is not. So it passes any later hop unchanged.
    pub bytes: Vec<u8>,
}

impl Message {
    pub fn new(mail: &RenderedMail, attempt: AttemptId, mut envelope: Envelope) -> Self {
        let id = own_message_id(attempt, &mail.from.address);
        let mut headers = vec![
            ("Message-ID", format!("<{id}>")),
            ("Date", Utc::now().to_rfc2822()),
            ("From", FOLDED.mailbox(&mail.from)),
            ("To", FOLDED.mailbox(&mail.to)),
            ("Subject", subject(mail.subject.expose())),
            // Keeps out-of-office replies away (RFC 3834).
            ("Auto-Submitted", "auto-generated".into()),
            ("MIME-Version", "1.0".into()),
        ];
        headers.extend(mail.reply_to.as_ref().map(|mailbox| ("Reply-To", FOLDED.mailbox(mailbox))));
        let head = String::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let body = MultiPart::alternative()
            .singlepart(part(ContentType::TEXT_PLAIN, &mail.text))
            .singlepart(part(ContentType::TEXT_HTML, &mail.html));
        envelope.needs_utf8 |= !head.is_ascii();
        // A line that begins with a dot gets a second one, which the server removes.
        let text = head + &String::from_utf8_lossy(&body.formatted());
        Self { envelope, id, bytes: text.replace("\n.", "\n..").into_bytes() }
    }
}

/// lettre's own encoder passes on a subject that looks encoded already, and a mail program would decode it.
fn subject(text: &str) -> String {
    let is_plain = text.len() <= LONGEST_PLAIN_SUBJECT
        && text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic())
        && !text.contains("=?");
    if is_plain { text.to_owned() } else { FOLDED.encoded_words(text) }
}

/// Quoted-printable keeps lines short, and the reader joins a long link again.
fn part(kind: ContentType, text: &Secret) -> SinglePart {
    SinglePart::builder()
        .header(kind)
        .header(ContentTransferEncoding::QuotedPrintable)
        .body(text.expose().to_owned())
}
