//! How often an address gets a kind of mail. A stranger can ask for a reset or a sign-in, and can cause a bounce or
//! a complaint, so none of these limits may leave a person without a way in.

use std::time::Duration;

use onceword_contracts::lookup::SuppressionReport;
use onceword_contracts::{ErrorCode, MailKind, MessageState, Problem, Reason, Timestamp};
use onceword_domain::Importance;
use onceword_store::messages::NewMessage;
use onceword_store::reset_links::ResetLink;
use onceword_store::{Connection, Result, reports};

use super::draft::Draft;
use super::order::{Order, Source};
use crate::quotas::{Quotas, Wait};

/// Between two mails of one kind to a suppressed address.
const SLOW_PACE: Duration = Duration::from_hours(1);
/// What a refusal names as its limit in that case.
const SUPPRESSION: &str = "suppression";
/// Past this, a day's worth of the same notice is waiting already.
const LONGEST_WAIT_FOR_A_TURN: Duration = Duration::from_hours(24);

/// What stands in a mail's way, read while its counters are locked.
pub struct Obstacles<'a> {
    pub address_quota: Option<Wait>,
    pub network_quota: Option<Wait>,
    pub suppression: Option<&'a SuppressionReport>,
    /// The link that the order would replace.
    pub users_link: Option<&'a ResetLink>,
}

pub enum Ruling {
    Send,
    SendAt(Timestamp),
    /// The request is accepted, so that its answer reveals nothing, and the mail ends at once.
    Withhold(Reason),
    Refuse(Box<Problem>),
}

pub fn rule(conn: &mut Connection, order: &Order, draft: &Draft, obstacles: Obstacles<'_>) -> Result<Ruling> {
    let mail = &draft.message;
    let now = mail.created_at;
    let refuse = |wait| Ruling::Refuse(limited(mail.kind, wait, now));
    let by_quota = obstacles.address_quota.clone().max(obstacles.network_quota.clone());
    Ok(match (draft.importance, by_quota) {
        (Importance::Access, by_quota) => {
            let slowed = slowed(conn, mail, obstacles.suppression)?;
            let only_the_address_objects = slowed.is_none() && obstacles.network_quota.is_none();
            let Some(wait) = by_quota.max(slowed) else { return Ok(Ruling::Send) };
            match last_secret_ends(conn, order, mail, &obstacles)?.filter(|end| *end > now) {
                Some(_) if only_the_address_objects && takes_networks_spare(conn, order, now)? => {
                    Ruling::Send
                }
                Some(end) => refuse(Wait { until: end.min(wait.until), ..wait }),
                None => Ruling::Send,
            }
        }
        (_, Some(wait)) => refuse(wait),
        (Importance::Notice, None) => match slowed(conn, mail, obstacles.suppression)? {
            Some(wait) if wait.until > now + LONGEST_WAIT_FOR_A_TURN => refuse(wait),
            Some(wait) => Ruling::SendAt(wait.until),
            None => Ruling::Send,
        },
        (Importance::Unasked, None) => {
            obstacles.suppression.map_or(Ruling::Send, |it| Ruling::Withhold(it.reason))
        }
    })
}

/// A framework may tie its secret to the browser that asked, and then one that a stranger asked for is of no use to
/// the person. So each network has one more mail an hour.
fn takes_networks_spare(conn: &mut Connection, order: &Order, now: Timestamp) -> Result<bool> {
    let Order { app, mail, .. } = order;
    let Some(ip) = mail.client_ip else { return Ok(false) };
    let spare = Quotas::of_address_and_network(app, mail.kind, &mail.to.address, ip);
    Ok(spare.take(conn, now)?.refusal().is_none())
}

/// Until when the person has a code or link of this kind that works.
fn last_secret_ends(
    conn: &mut Connection,
    order: &Order,
    mail: &NewMessage,
    obstacles: &Obstacles<'_>,
) -> Result<Option<Timestamp>> {
    let has_tag = order.mail.to.address.has_tag();
    if let Source::IssuedLink { .. } = order.source {
        // A link to an earlier address is of no use now. A new `+tag` is no new address, or each would get a mail.
        let link = obstacles.users_link.filter(|link| link.recipient_hash == mail.recipient_hash || has_tag);
        return Ok(link.filter(|link| !link.redeemed).map(|link| link.expires_at));
    }
    // A changed password shows that a reset has served, even if nobody reported its use.
    let ended_by = if mail.kind == MailKind::PASSWORD_RESET { MailKind::PASSWORD_CHANGED } else { mail.kind };
    let Some(last) = reports::last_mail(conn, &mail.recipient_hash, &[mail.kind, ended_by])? else {
        // Anyone can make up a `+tag` to get past the mailbox's quota.
        return Ok((has_tag && obstacles.address_quota.is_some()).then_some(mail.created_at + SLOW_PACE));
    };
    let works = last.kind == mail.kind && last.state != MessageState::Superseded && last.used_at.is_none();
    Ok(works.then_some(last.expires_at))
}

/// The mail that caused the suppression does not count: a stranger may have asked for that one.
fn slowed(
    conn: &mut Connection,
    mail: &NewMessage,
    suppression: Option<&SuppressionReport>,
) -> Result<Option<Wait>> {
    let Some(suppression) = suppression.filter(|it| it.blocks_recovery) else { return Ok(None) };
    let last = reports::last_mail(conn, &mail.recipient_hash, &[mail.kind])?;
    let last = last.filter(|last| last.created_at > suppression.created_at);
    let left_at = last.map(|last| last.attempt_started_at.or(last.due_at).unwrap_or(last.created_at));
    let until = left_at.map(|at| at + SLOW_PACE).filter(|until| *until > mail.created_at);
    Ok(until.map(|until| Wait { until, setting: SUPPRESSION.into(), value: None }))
}

fn limited(kind: MailKind, wait: Wait, now: Timestamp) -> Box<Problem> {
    let detail = match wait.setting.as_str() {
        SUPPRESSION => "After a bounce or a complaint, this address gets one such mail an hour.".to_owned(),
        _ => format!("{} is reached.", wait.limit()),
    };
    let code =
        if kind == MailKind::PASSWORD_RESET { ErrorCode::ResetLimited } else { ErrorCode::SendLimited };
    Problem::new(code, detail).retry_after(wait.seconds(now)).limit(wait.setting)
}
