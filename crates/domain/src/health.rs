//! Whether calls work within one scope: a provider, or one From domain or recipient domain at a provider.
//!
//! Times are those of the monotonic clock, so a step of the database's clock changes nothing here.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use onceword_contracts::{Reason, text_enum};
use uuid::Uuid;

/// Fewer recipient domains than this cannot speak for everybody.
const SEVERAL: usize = 3;
/// Bounds the memory of one scope, unless the threshold is higher.
const MOST_WITNESSES: usize = 256;
const LONGEST_REST: Duration = Duration::from_hours(1);

text_enum! {
    pub enum State {
        Working = "working",
        // It is being checked. If it left an outcome unknown, mail prefers other providers.
        Suspect = "suspect",
        // It is paused, and is then tried with one mail at a time.
        Down = "down",
    }
}

/// `sender.circuit_threshold` and `sender.circuit_cooldown`. Every pause is a multiple of the cooldown.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub threshold: u32,
    pub cooldown: Duration,
}

/// What one call shows about a scope.
#[derive(Debug, Clone, Copy)]
pub enum Finding {
    Worked,
    /// It certainly took nothing, as when no connection was made.
    Failed(Reason),
    /// It refuses us, and may have said for how long.
    Refused(Reason, Option<Duration>),
    /// It gave no clear answer.
    Unclear(Reason),
    /// It failed for one mail, which may be that mail's own fault.
    FailedFor(Reason, Witness),
    Checked(Check),
}

/// What requests that mail nobody have shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Check {
    Passed,
    SearchFailed,
    SubmitFailed,
}

/// A mail counts once however often it fails. Mails of the same `group` may share a cause of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Witness {
    pub mail: Uuid,
    pub group: u64,
}

/// What metrics, other senders, `doctor` and the console are told of a scope that has failed since it last worked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub state: State,
    pub reason: Reason,
    pub provider_code: Option<String>,
    /// A further mail may be left unknown too.
    pub is_risky: bool,
}

#[derive(Debug, Default)]
pub struct Health {
    fault: Option<Fault>,
    /// When each call in flight began, oldest first.
    calls: VecDeque<Instant>,
    called_at: Option<Instant>,
    /// When the newest call that worked began.
    worked_at: Option<Instant>,
    /// The account has not been shared since it changed.
    has_news: bool,
    /// Nor has the end of a fault, so what others have heard may still be that fault.
    is_just_mended: bool,
}

#[derive(Debug)]
struct Fault {
    account: Account,
    /// In a row.
    failures: u32,
    witnesses: VecDeque<Witness>,
    /// Calls that began before this say nothing about a recovery.
    noticed_at: Instant,
    /// How often it was tried again and failed. Pauses grow with this.
    relapses: u32,
    paused_until: Instant,
    risky_since: Option<Instant>,
    /// Until then a risky provider is avoided.
    rests_until: Instant,
    /// When the latest call with no clear answer began, unless a later call has worked.
    unclear_since: Option<Instant>,
    has_failed_check: bool,
}

impl Health {
    pub fn account(&self) -> Option<&Account> {
        self.fault.as_ref().map(|fault| &fault.account)
    }

    pub fn state(&self) -> State {
        self.account().map_or(State::Working, |account| account.state)
    }

    /// Why no further call may begin now, and for how long at least.
    pub fn obstacle(&self, now: Instant) -> Option<(Reason, Duration)> {
        let fault = self.fault.as_ref()?;
        let is_shut = match fault.account.state {
            State::Down => now < fault.paused_until || self.calls.back() >= Some(&fault.noticed_at),
            _ => {
                let has_rested = fault.account.is_risky && now >= fault.rests_until;
                !self.calls.is_empty() && (has_rested || fault.unclear_since.is_some())
            }
        };
        is_shut.then(|| (fault.account.reason, fault.paused_until.saturating_duration_since(now)))
    }

    /// Whether it should get only mail that has nowhere else to go.
    pub fn is_avoided(&self, now: Instant) -> bool {
        self.fault.iter().any(|it| it.account.is_risky && (it.has_failed_check || now < it.rests_until))
    }

    /// Whether a call that was allowed at `began_at` should still hand its mail over.
    pub fn honours(&self, began_at: Instant) -> bool {
        let is_grave = |fault: &Fault| fault.account.state == State::Down || fault.unclear_since.is_some();
        !self.fault.iter().any(|fault| began_at < fault.noticed_at && is_grave(fault))
    }

    /// A refusal is not checked, because repeated logins can lock an account.
    pub fn needs_check(&self) -> bool {
        self.account().is_some_and(|it| {
            it.state != State::Working
                && (it.is_risky || matches!(it.reason, Reason::ConnectionFailed | Reason::Timeout))
        })
    }

    /// Whether it has no call in flight, and none has begun after `time`.
    pub fn is_idle_since(&self, time: Instant) -> bool {
        self.calls.is_empty() && self.called_at <= Some(time)
    }

    pub fn has_worked_since(&self, time: Instant) -> bool {
        self.worked_at >= Some(time)
    }

    /// Whether nothing but this mail has failed since the scope last worked.
    pub fn has_only_witness(&self, mail: Uuid) -> bool {
        self.fault.iter().flat_map(|fault| &fault.witnesses).all(|witness| witness.mail == mail)
    }

    /// Whether it has no call in flight, and no fault that was noticed after `time`.
    pub fn is_quiet_since(&self, time: Instant) -> bool {
        self.calls.is_empty() && self.fault.as_ref().is_none_or(|fault| fault.noticed_at < time)
    }

    pub fn begin(&mut self, now: Instant) {
        self.calls.push_back(now);
        self.called_at = Some(now);
    }

    pub fn end(&mut self, began_at: Instant) {
        let place = self.calls.partition_point(|other| *other < began_at);
        self.calls.remove(place);
    }

    /// Whether the account must be shared. The caller does that.
    pub fn take_news(&mut self) -> bool {
        self.is_just_mended = false;
        std::mem::take(&mut self.has_news)
    }

    /// Another sender was left with an unknown outcome. Its other faults may be its own, and are not taken over.
    pub fn hear_of(&mut self, account: &Account, limits: Limits, now: Instant) {
        if account.is_risky && account.state != State::Working && self.fault.is_none() && !self.is_just_mended
        {
            self.fault.insert(Fault::new(account.reason, now)).suspect(account.reason, limits, now);
            self.has_news = false;
        }
    }

    /// `code` is the provider's, from the call that has just ended.
    pub fn note(&mut self, finding: Finding, code: Option<&str>, call: Range<Instant>, limits: Limits) {
        let Range { start: began_at, end: now } = call;
        let is_outdone = self.worked_at > Some(began_at);
        let reason = match finding {
            Finding::Worked => return self.note_success(began_at),
            Finding::Checked(check) => return self.note_check(check, began_at, limits, now),
            Finding::Failed(_) | Finding::FailedFor(..) if is_outdone => return,
            Finding::Failed(reason)
            | Finding::Refused(reason, _)
            | Finding::Unclear(reason)
            | Finding::FailedFor(reason, _) => reason,
        };
        let is_retry = self.fault.as_ref().is_some_and(|fault| began_at >= fault.noticed_at);
        let fault = self.fault.get_or_insert_with(|| Fault::new(reason, now));
        let was_down = fault.account.state == State::Down;
        if was_down && !is_retry {
            return;
        }
        self.has_news = true;
        match finding {
            Finding::Refused(_, asked) => {
                fault.relapses += u32::from(was_down);
                // A provider that is only busy is soon tried again.
                let first = if reason == Reason::RateLimited { limits.cooldown / 5 } else { limits.cooldown };
                fault.pause(reason, asked.unwrap_or(fault.grown(first, limits)), now);
            }
            Finding::Unclear(_) if is_outdone => fault.suspect(reason, limits, now),
            Finding::Unclear(_) => {
                let has_hung = reason == Reason::Timeout;
                let is_second = fault.unclear_since.replace(began_at).is_some() && (is_retry || has_hung);
                fault.relapses += u32::from(is_retry && fault.account.is_risky);
                fault.suspect(reason, limits, now);
                if is_second || was_down {
                    // Each try at a provider that hangs or fails its checks is likely to cost a mail.
                    let pause = match (fault.has_failed_check, has_hung) {
                        (true, _) => limits.cooldown * 12,
                        (_, true) => limits.cooldown * 4,
                        _ => fault.grown(limits.cooldown / 2, limits),
                    };
                    fault.pause(reason, pause, now);
                }
            }
            Finding::FailedFor(_, witness) if !fault.is_borne_out_by(witness, limits) => {}
            // The recipients may all be at domains that hang, so it is left to a check.
            Finding::FailedFor(Reason::Timeout, _) if !was_down => {
                fault.account.state = State::Suspect;
                fault.account.reason = reason;
            }
            // A stranger can cause such refusals, so the next mail is tried at once.
            Finding::FailedFor(Reason::InvalidMessage | Reason::MessageTooLarge, _) => {
                fault.pause(reason, Duration::ZERO, now)
            }
            Finding::FailedFor(..) => fault.pause(reason, limits.cooldown, now),
            _ => {
                fault.failures = fault.failures.saturating_add(1);
                if was_down || fault.failures >= limits.threshold {
                    fault.pause(reason, limits.cooldown, now);
                }
            }
        }
        if fault.account.state == State::Working || fault.account.reason == reason {
            fault.account.reason = reason;
            fault.account.provider_code = code.map(str::to_owned);
        }
    }

    fn note_success(&mut self, began_at: Instant) {
        self.worked_at = self.worked_at.max(Some(began_at));
        self.has_news = true;
        let mended = self.fault.take_if(|fault| {
            fault.unclear_since.take_if(|since| *since < began_at);
            began_at >= fault.noticed_at || fault.account.state == State::Working
        });
        self.is_just_mended |= mended.is_some();
    }

    fn note_check(&mut self, check: Check, began_at: Instant, limits: Limits, now: Instant) {
        let Some(fault) = self.fault.as_mut().filter(|fault| began_at >= fault.noticed_at) else { return };
        self.has_news = true;
        if check == Check::SubmitFailed && fault.account.state != State::Down {
            fault.pause(fault.account.reason, limits.cooldown * 12, now);
        }
        if check != Check::Passed {
            fault.has_failed_check = true;
        } else if fault.has_failed_check || fault.account.state == State::Down && !fault.account.is_risky {
            self.is_just_mended = self.fault.take().is_some();
        } else if now >= fault.rests_until {
            // A check that never failed may be unable to see the fault, so one mail goes first.
            fault.account.state = State::Working;
        }
    }
}

impl Fault {
    fn new(reason: Reason, now: Instant) -> Self {
        Self {
            account: Account { state: State::Working, reason, provider_code: None, is_risky: false },
            failures: 0,
            witnesses: VecDeque::new(),
            noticed_at: now,
            relapses: 0,
            paused_until: now,
            risky_since: None,
            rests_until: now,
            unclear_since: None,
            has_failed_check: false,
        }
    }

    fn suspect(&mut self, reason: Reason, limits: Limits, now: Instant) {
        self.account = Account { state: State::Suspect, reason, provider_code: None, is_risky: true };
        self.noticed_at = now;
        let has_lasted = now - *self.risky_since.get_or_insert(now);
        self.rests_until = now + (has_lasted * 4).min(LONGEST_REST).max(limits.cooldown * 6);
    }

    fn pause(&mut self, reason: Reason, pause: Duration, now: Instant) {
        self.account.state = State::Down;
        self.account.reason = reason;
        self.noticed_at = now;
        self.paused_until = now + pause;
    }

    fn grown(&self, first: Duration, limits: Limits) -> Duration {
        (first * (1 << self.relapses.min(5))).min(limits.cooldown * 4)
    }

    /// Whether this is a new witness, and there are now enough of them.
    fn is_borne_out_by(&mut self, witness: Witness, limits: Limits) -> bool {
        if self.witnesses.iter().any(|known| known.mail == witness.mail) {
            return false;
        }
        let threshold = limits.threshold as usize;
        self.witnesses.push_front(witness);
        self.witnesses.truncate(threshold.max(MOST_WITNESSES));
        let groups = HashSet::<_>::from_iter(self.witnesses.iter().map(|witness| witness.group));
        self.witnesses.len() >= threshold && groups.len() >= SEVERAL
    }
}
