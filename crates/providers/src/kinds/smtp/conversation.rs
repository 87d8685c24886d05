//! Handing one mail over. Before its closing dot the server cannot have taken it, so all else is done first.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, timeout};

use super::failure::Failure;
use super::failure::SmtpStage::{self, Data, EndOfData, MailFrom, RcptTo};
use super::link::{Answer, Link, Offers};
use super::message::{Envelope, Message};
use super::pool::{Kept, Loan, Pool, Seat};
use super::refusal::{Extent, Refusal};
use super::server::Server;

/// The answer to `DATA` that asks for the mail.
const GO_AHEAD: u16 = 354;
/// No server has this domain as its own, and no mail can reach it (RFC 2606).
const OUTSIDER: &str = "check@onceword.invalid";

pub struct Conversations {
    pub server: Server,
    pub pool: Arc<Pool>,
    /// For each of connecting, naming the recipient, writing the mail and the last answer.
    pub timeout: Duration,
}

/// A connection, and what the server made of the envelope.
type Begun = (Link, Result<(), Failure>);

impl Conversations {
    pub async fn send(&self, message: &Message, may_finish: BoxFuture<'_, bool>) -> Result<Answer, Failure> {
        let loan = self.borrow().await?;
        let borrowed_at = Instant::now();
        match self.send_on(loan, message, may_finish).await {
            Err(failure) if failure.turns_connection_away() && self.pool.shrink(borrowed_at) => match failure
            {
                Failure::Refused(Refusal { stage: EndOfData, .. }) => Err(failure),
                _ => Err(Failure::NotStarted),
            },
            sent => sent,
        }
    }

    /// Goes as far as `RCPT TO`, on a new connection so that the certificate and the login are tried too.
    pub async fn rehearse(&self, envelope: &Envelope) -> Result<(), Failure> {
        let Loan { seat, kept, .. } = self.borrow().await?;
        if let Some(kept) = kept {
            kept.close().await;
        }
        let mut link = self.open(&seat, envelope).await?;
        let mut named = link.ask(&rcpt_to(envelope), RcptTo, self.deadline()).await.map(drop);
        match &mut named {
            Ok(()) => {}
            Err(Failure::Refused(refusal)) => self.cross_check(&mut link, refusal, envelope).await,
            Err(_) => return named,
        }
        link.close().await;
        named
    }

    async fn borrow(&self) -> Result<Loan, Failure> {
        timeout(self.timeout / 8, self.pool.borrow()).await.or(Err(Failure::NotStarted))
    }

    async fn send_on(
        &self,
        Loan { seat, kept, was_scarce }: Loan,
        message: &Message,
        may_finish: BoxFuture<'_, bool>,
    ) -> Result<Answer, Failure> {
        let mut link = self.begin(&seat, kept, &message.envelope).await?;
        link.writer.send(&message.bytes, Data, self.deadline()).await?;
        // Hanging up is the only way to take back a mail that lacks nothing but its dot.
        if !may_finish.await {
            return Err(Failure::NotStarted);
        }
        let by = self.deadline();
        if link.reader.has_news() {
            link.reader.answer(Data, by).await?;
            return Err(Failure::BrokeOff(Data));
        }
        let Link { mut reader, mut writer, offers } = link;
        writer.send(b".\r\n", EndOfData, by).await?;
        let pass_on = self.pool.keep(&seat, writer, offers);
        let answer = reader.answer(EndOfData, by).await;
        match &answer {
            Ok(Answer { status: 300.., .. }) => return Err(Failure::BrokeOff(EndOfData)),
            Ok(_) => self.pool.note_success(&message.envelope, was_scarce),
            Err(failure @ Failure::Refused(_)) if !failure.turns_connection_away() => {}
            Err(_) => return answer,
        }
        _ = pass_on.send(reader);
        answer
    }

    /// Gives a connection on which the server waits for the mail's text.
    async fn begin(
        &self,
        seat: &Arc<Seat>,
        kept: Option<Kept>,
        envelope: &Envelope,
    ) -> Result<Link, Failure> {
        let resumed = match kept {
            Some(kept) => self.resume(kept, envelope).await,
            None => None,
        };
        let (mut link, named) = match resumed {
            Some(begun) => begun,
            None => {
                let mut link = self.open(seat, envelope).await?;
                let named = self.name_recipient(&mut link, envelope).await;
                (link, named)
            }
        };
        let Err(Failure::Refused(mut refusal)) = named else { return named.map(|()| link) };
        if refusal.stage == RcptTo {
            self.cross_check(&mut link, &mut refusal, envelope).await;
        }
        // A stranger can cause such a refusal, and must not cause a login each time.
        if refusal.extent == Extent::Recipient
            && self.or_give_way(RcptTo, link.ask("RSET", RcptTo, self.deadline())).await.is_ok()
        {
            _ = self.pool.keep(seat, link.writer, link.offers).send(link.reader);
        } else {
            link.close().await;
        }
        Err(Failure::Refused(refusal))
    }

    /// Gives a new connection on which `MAIL FROM` was accepted.
    async fn open(&self, seat: &Seat, envelope: &Envelope) -> Result<Link, Failure> {
        let mut link = self.server.connect(&envelope.from, self.deadline()).await?;
        seat.note_login();
        link.ask(&mail_from(envelope, &link.offers)?, MailFrom, self.deadline()).await?;
        Ok(link)
    }

    async fn name_recipient(&self, link: &mut Link, envelope: &Envelope) -> Result<(), Failure> {
        let asked_at = Instant::now();
        self.or_give_way(RcptTo, link.ask(&rcpt_to(envelope), RcptTo, self.deadline())).await?;
        self.go_ahead(link.ask("DATA", Data, self.deadline()), asked_at).await
    }

    /// After any other answer to `DATA`, the server would read the mail as commands.
    async fn go_ahead(
        &self,
        answer: impl Future<Output = Result<Answer, Failure>>,
        asked_at: Instant,
    ) -> Result<(), Failure> {
        if self.or_give_way(Data, answer).await?.status != GO_AHEAD {
            return Err(Failure::BrokeOff(Data));
        }
        self.pool.note_recipient_accepted(asked_at);
        Ok(())
    }

    /// `None` if a new connection must try. The server may have closed this one, or allow only so many mails on it.
    async fn resume(&self, kept: Kept, envelope: &Envelope) -> Option<Begun> {
        let Kept { mut writer, offers, reader, .. } = kept;
        let asked_at = Instant::now();
        let pipelines = offers.has("PIPELINING");
        let mut commands = mail_from(envelope, &offers).ok()? + "\r\n";
        if pipelines {
            commands += &format!("{}\r\nDATA\r\n", rcpt_to(envelope));
        }
        // A server may hold back its answer to the mail before until it has looked up this recipient. If that
        // hung, the other mail's outcome would be unknown. So only a proven domain is named early.
        if pipelines && self.pool.is_proven(envelope.to.domain()) {
            writer.send(std::mem::take(&mut commands).as_bytes(), MailFrom, self.deadline()).await.ok()?;
        }
        let mut link = Link { reader: reader.await.ok()?, writer, offers };
        // A kept connection that is slower than this was probably forgotten by a firewall.
        let soon = self.deadline().min(Instant::now() + self.pool.patience() * 2);
        link.writer.send(commands.as_bytes(), MailFrom, soon).await.ok()?;
        let named = match self.or_give_way(RcptTo, link.reader.answer(MailFrom, soon)).await {
            Err(gave_way @ Failure::Silence(RcptTo)) => Err(gave_way),
            Err(_) => return None,
            Ok(_) if !pipelines => self.name_recipient(&mut link, envelope).await,
            Ok(_) => match self.or_give_way(RcptTo, link.reader.answer(RcptTo, self.deadline())).await {
                Ok(_) => self.go_ahead(link.reader.answer(Data, self.deadline()), asked_at).await,
                Err(refused @ Failure::Refused(_)) => match link.reader.answer(Data, self.deadline()).await {
                    Err(Failure::Refused(_)) => Err(refused),
                    // RFC 2920 warns that a server may ask for a mail that has no recipient.
                    _ => return None,
                },
                Err(failure) => Err(failure),
            },
        };
        Some((link, named))
    }

    /// Names other recipients, to learn whom the refusal is about. No mail follows.
    async fn cross_check(&self, link: &mut Link, refusal: &mut Refusal, envelope: &Envelope) {
        let postmaster = |domain: &str| format!("postmaster@{domain}");
        let Envelope { from, to, .. } = envelope;
        // Only words say that the recipient's domain does not exist. A server whose DNS fails says that of every domain.
        let if_unknown_domain = |extent| if refusal.denies_domain() { extent } else { Extent::Domain };
        let speaks_of_us = refusal.speaks_of_us(envelope);
        let known_good = self.pool.last_outside_domain().filter(|_| !speaks_of_us);
        // Each with what its acceptance shows. A server that relays for nobody still takes mail for its own domains.
        let others = [
            Some((OUTSIDER.into(), Extent::Recipient)),
            Some((postmaster(to.domain()), Extent::Recipient)),
            known_good.map(|it| (postmaster(&it), if_unknown_domain(Extent::Recipient))),
            Some((from.expose().into(), if_unknown_domain(Extent::Unclear))),
            Some((postmaster(from.domain()), if_unknown_domain(Extent::Unclear))),
        ];
        let mut are_all_alike = true;
        for (place, (other, extent)) in others.into_iter().flatten().enumerate() {
            match self
                .or_give_way(RcptTo, link.ask(&format!("RCPT TO:<{other}>"), RcptTo, self.deadline()))
                .await
            {
                // Exim takes its own postmasters before it checks the sender.
                Ok(_) if place == 1 && are_all_alike && speaks_of_us => return,
                Ok(_) => return refusal.extent = extent,
                Err(Failure::Refused(other)) => are_all_alike &= other.code() == refusal.code(),
                Err(_) => return,
            }
        }
        refusal.extent = if are_all_alike { Extent::Everybody } else { Extent::Domain };
    }

    /// Servers look a recipient up before they answer. One whose domain hangs gives its connection to other mail.
    async fn or_give_way(
        &self,
        stage: SmtpStage,
        answer: impl Future<Output = Result<Answer, Failure>>,
    ) -> Result<Answer, Failure> {
        let is_in_the_way = async {
            sleep(self.pool.patience()).await;
            self.pool.until_wanted().await;
            self.pool.note_gave_way();
        };
        tokio::select! {
            biased;
            answer = answer => answer,
            () = is_in_the_way => Err(Failure::Silence(stage)),
        }
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }
}

fn mail_from(envelope: &Envelope, offers: &Offers) -> Result<String, Failure> {
    if envelope.needs_utf8 && !offers.has("SMTPUTF8") {
        return Err(Failure::NoUtf8);
    }
    let options = if envelope.needs_utf8 { " SMTPUTF8 BODY=8BITMIME" } else { "" };
    // A bounce then quotes only the headers, and so not the code or link.
    let quoted = if offers.has("DSN") { " RET=HDRS" } else { "" };
    Ok(format!("MAIL FROM:<{}>{options}{quoted}", envelope.from.expose()))
}

fn rcpt_to(envelope: &Envelope) -> String {
    format!("RCPT TO:<{}>", envelope.to.expose())
}
