//! How often an address gets a reset or a notice. A stranger can ask for resets, and can cause a bounce or a
//! complaint, so none of these limits may leave a person without a link.

use std::time::Duration;

use onceword_contracts::{Address, ErrorCode, MailKind, MessageState, Problem, Timestamp};
use onceword_domain::quotas::Counter;
use onceword_store::messages::NewMessage;
use onceword_store::{Connection, reports, suppressions};

use crate::app::App;
use crate::failure::Result;
use crate::quotas::{QuotaOutcome, Quotas, Wait};

/// Between two mails of one kind to a suppressed address.
const SLOW_PACE: Duration = Duration::from_hours(1);
/// What a refusal names as its limit in that case.
const SUPPRESSION: &str = "suppression";
/// Past this, a day's worth of the same notice is waiting already.
const LONGEST_WAIT_FOR_A_TURN: Duration = Duration::from_hours(24);

/// Refuses a reset that is past a limit, but only while the person has a link. `live_until` says for how long.
pub fn admit_reset(
    app: &App,
    conn: &mut Connection,
    (to, mail): (&Address, &NewMessage),
    live_until: impl FnOnce(&mut Connection) -> Result<Option<Timestamp>>,
) -> Result<()> {
    let now = mail.created_at;
    let by_quota = take_quota(app, conn, Counter::Reset, to, now)?;
    let Some(wait) = by_quota.max(slowed(conn, mail)?) else { return Ok(()) };
    match live_until(conn)?.filter(|until| *until > now) {
        Some(until) => Err(limited(Wait { until: until.min(wait.until), ..wait }, now).into()),
        None => Ok(()),
    }
}

/// Onceword never learns that an application's own link was used, except by the password that was changed. Anyone can
/// make up a `+tag`, so one that never had a reset counts as having a link.
pub fn last_link_expiry(conn: &mut Connection, to: &Address, mail: &NewMessage) -> Result<Option<Timestamp>> {
    let kinds = [MailKind::PASSWORD_RESET, MailKind::PASSWORD_CHANGED];
    let Some(last) = reports::last_mail(conn, &mail.recipient_hash, &kinds)? else {
        return Ok(to.has_tag().then_some(mail.created_at + SLOW_PACE));
    };
    Ok((last.kind == MailKind::PASSWORD_RESET && last.state != MessageState::Superseded)
        .then_some(last.expires_at))
}

/// Puts a notice to a suppressed address off until its turn. Refuses one that is past the quota.
pub fn admit_notice(
    app: &App,
    conn: &mut Connection,
    counter: Counter,
    to: &Address,
    notice: &mut NewMessage,
) -> Result<()> {
    let now = notice.created_at;
    if let Some(wait) = take_quota(app, conn, counter, to, now)? {
        return Err(limited(wait, now).into());
    }
    match slowed(conn, notice)? {
        Some(wait) if wait.until > now + LONGEST_WAIT_FOR_A_TURN => return Err(limited(wait, now).into()),
        Some(wait) => {
            notice.turn = Some(wait.until);
            notice.expires_at += wait.until - now;
        }
        None => {}
    }
    Ok(())
}

/// It also locks the mailbox's counter, so that requests for one address take turns.
fn take_quota(
    app: &App,
    conn: &mut Connection,
    counter: Counter,
    to: &Address,
    now: Timestamp,
) -> Result<Option<Wait>> {
    Ok(match Quotas::of_address(app, counter, to).take(conn, now)? {
        QuotaOutcome::Refused(wait) => Some(wait),
        QuotaOutcome::Counted { .. } => None,
    })
}

/// The mail that caused the suppression does not count: a stranger may have asked for that one.
fn slowed(conn: &mut Connection, mail: &NewMessage) -> Result<Option<Wait>> {
    let suppression = suppressions::of_recipient(conn, &mail.recipient_hash)?;
    let Some(suppression) = suppression.filter(|it| it.blocks_recovery) else { return Ok(None) };
    let last = reports::last_mail(conn, &mail.recipient_hash, &[mail.kind])?;
    let last = last.filter(|last| last.created_at > suppression.created_at);
    let left_at = last.map(|last| last.attempt_started_at.or(last.due_at).unwrap_or(last.created_at));
    let until = left_at.map(|at| at + SLOW_PACE).filter(|until| *until > mail.created_at);
    Ok(until.map(|until| Wait { until, setting: SUPPRESSION.into(), value: None }))
}

fn limited(wait: Wait, now: Timestamp) -> Box<Problem> {
    let detail = match wait.setting.as_str() {
        SUPPRESSION => "After a bounce or a complaint, this address gets one such mail an hour.".to_owned(),
        _ => format!("{} is reached.", wait.limit()),
    };
    let problem = Problem::new(ErrorCode::ResetLimited, detail);
    problem.retry_after(wait.seconds(now)).limit(wait.setting)
}
