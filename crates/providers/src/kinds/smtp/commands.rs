//! The three commands that hand over one mail.

use std::iter;
use std::sync::atomic::{AtomicBool, Ordering};

use lettre::transport::smtp::client::AsyncSmtpConnection;
use lettre::transport::smtp::extension::Extension;
use lettre::transport::smtp::response::{Response, Severity};
use tokio::time::{Instant, sleep_until};

use super::failure::{Failure, SmtpStage, within};
use super::message::Envelope;

pub async fn mail_from(
    connection: &mut AsyncSmtpConnection,
    envelope: &Envelope,
    deadline: Instant,
) -> Result<(), Failure> {
    if envelope.needs_utf8 && !connection.server_info().supports_feature(Extension::SmtpUtfEight) {
        return Err(Failure::NoUtf8);
    }
    let options = if envelope.needs_utf8 { " SMTPUTF8 BODY=8BITMIME" } else { "" };
    let command = format!("MAIL FROM:<{}>{options}\r\n", envelope.from.expose());
    within(deadline, SmtpStage::MailFrom, connection.command(command)).await.map(drop)
}

pub async fn rcpt_to(
    connection: &mut AsyncSmtpConnection,
    envelope: &Envelope,
    deadline: Instant,
) -> Result<(), Failure> {
    let command = format!("RCPT TO:<{}>\r\n", envelope.to.expose());
    within(deadline, SmtpStage::RcptTo, connection.command(command)).await.map(drop)
}

/// Writes the closing dot only if the rest of the mail is written by `write_by`.
pub async fn data(
    connection: &mut AsyncSmtpConnection,
    mail: &[u8],
    write_by: Instant,
    deadline: Instant,
) -> Result<Response, Failure> {
    let go_ahead = within(write_by, SmtpStage::Data, connection.command("DATA\r\n")).await?;
    // Without it, the server would read the mail as commands.
    if go_ahead.code().severity != Severity::PositiveIntermediate {
        return Err(Failure::BrokeOff(SmtpStage::Data));
    }
    // lettre asks for more once it has written the mail, and then writes the dot.
    let has_reached_end = AtomicBool::new(false);
    let parts = iter::once(mail).chain(iter::from_fn(|| {
        has_reached_end.store(true, Ordering::Relaxed);
        None
    }));
    let step =
        || if has_reached_end.load(Ordering::Relaxed) { SmtpStage::EndOfData } else { SmtpStage::Data };
    let stalled = async {
        sleep_until(write_by).await;
        if step() == SmtpStage::EndOfData {
            std::future::pending().await
        }
    };
    let answer = tokio::select! {
        answer = within(deadline, SmtpStage::Data, connection.message_iter(parts)) => answer,
        () = stalled => Err(Failure::Silence(SmtpStage::Data)),
    };
    match answer.map_err(|failure| failure.at(step()))? {
        answer if answer.code().severity == Severity::PositiveCompletion => Ok(answer),
        _ => Err(Failure::BrokeOff(SmtpStage::EndOfData)),
    }
}
