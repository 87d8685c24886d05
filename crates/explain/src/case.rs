//! Gathers the facts about an address or id.

use onceword_contracts::events::Event;
use onceword_contracts::lookup::{AddressReport, Explanation, MessageReport, VerdictReport};
use onceword_contracts::{Address, AppName, AttemptId, MailboxHost, Timestamp};
use onceword_domain::arrival::Trouble;
use onceword_domain::quotas::{Counter, is_reached};
use onceword_keys::IndexKey;
use onceword_settings::AppSettings;
use onceword_store::refusals::LimitInForce;
use onceword_store::signups::{self, SignupSummary};
use onceword_store::{Connection, Result, outbox, refusals, reports, suppressions, switches, troubles};
use uuid::Uuid;

use crate::reports::{QuotaSubject, of_address, running_quotas};
use crate::verdict::{self, Verdict};
use crate::{Stall, arrival, customer, proxy_faults, timeline};

pub struct Case {
    pub app: AppName,
    /// What was asked about, fit to be shown.
    pub subject: String,
    pub report: AddressReport,
    /// Newest first. Rows last about a day, and messages much longer.
    pub signups: Vec<SignupSummary>,
    /// Of the newest message.
    pub stall: Option<Stall>,
    pub start_block: Option<StartBlock>,
    /// Of the newest refusal.
    pub limit: Option<LimitInForce>,
    /// Those that have ended too.
    pub troubles: Vec<Trouble>,
    /// Set if a mailbox host was asked about, and no mail.
    pub host: Option<MailboxHost>,
    /// They may be why an anonymous start was refused.
    pub proxy_faults: Vec<String>,
    pub now: Timestamp,
    pub is_database_read_only: bool,
}

/// What refuses an anonymous start now. Such refusals leave no record, so they are inferred.
pub enum StartBlock {
    AddressQuota { setting: String, until: Timestamp },
    DeploymentQuota { until: Timestamp },
    Paused,
    NotAdmitted,
}

impl Case {
    pub fn newest(&self) -> Option<&MessageReport> {
        self.report.messages.first()
    }

    /// When a mail or code was last asked for.
    pub fn last_asked_at(&self) -> Option<Timestamp> {
        let refusal = self.report.refusals.first();
        let signup = self.signups.first();
        let mailed_at = self.newest().map(|message| message.created_at);
        mailed_at.max(refusal.map(|refusal| refusal.at)).max(signup.map(|signup| signup.code_issued_at))
    }

    /// `index` is the application's own.
    pub fn of_address(
        conn: &mut Connection,
        settings: &AppSettings,
        index: &IndexKey,
        address: &Address,
    ) -> Result<Self> {
        let report = of_address(conn, settings, index, address)?;
        let switches = switches::read(conn, &settings.name)?;
        let own_quota =
            report.quotas.iter().filter(|quota| quota.counter == Counter::AnonymousSignup.to_string());
        let own_quota = own_quota.filter(|quota| is_reached(quota)).max_by_key(|quota| quota.resets_at);
        let shared_quota = running_quotas(conn, settings, &QuotaSubject::application(&settings.name))?
            .into_iter()
            .find(is_reached);
        let start_blocks = [
            own_quota.map(|quota| StartBlock::AddressQuota {
                setting: quota.limit.clone(),
                until: quota.resets_at,
            }),
            (!index.admits(address, switches.admitted_percent)).then_some(StartBlock::NotAdmitted),
            switches.signups_paused.then_some(StartBlock::Paused),
            shared_quota.map(|quota| StartBlock::DeploymentQuota { until: quota.resets_at }),
        ];
        Ok(Self {
            app: settings.name.clone(),
            subject: address.masked(),
            signups: signups::of_recipient(conn, &index.recipient(address))?,
            start_block: start_blocks
                .into_iter()
                .flatten()
                .next()
                .filter(|_| settings.signup.allow_anonymous),
            limit: refusals::limit_in_force(conn, &index.recipient(address))?,
            troubles: troubles::all(conn)?,
            host: None,
            proxy_faults: proxy_faults(conn, &settings.name)?,
            now: onceword_store::now(conn)?,
            stall: None,
            is_database_read_only: false,
            report,
        })
    }

    /// A command id or correlation id can look like any of the others, so those are tried last.
    pub fn of_id(conn: &mut Connection, app: &AppName, typed: &str) -> Result<Self> {
        let id = uuid_in(typed);
        let callers_id = as_callers_id(typed);
        let mut messages =
            Vec::from_iter(id.map(|id| reports::message(conn, app, id)).transpose()?.flatten());
        let refusals = refusals::of_command(conn, app, callers_id)?;
        if messages.is_empty() {
            messages = reports::of_command(conn, app, callers_id)?;
        }
        if let (Some(id), true) = (id, messages.is_empty() && refusals.is_empty()) {
            messages = reports::of_signup(conn, app, id)?;
        }
        if messages.is_empty() {
            messages = reports::of_correlation(conn, app, callers_id)?;
        }
        let signup_id = messages.first().and_then(|message| message.signup_id).or(id);
        let signup = signup_id.map(|id| signups::summary(conn, app, id)).transpose()?.flatten();
        let recipient = messages.first().and_then(|message| hex::decode(&message.recipient_hash).ok());
        let suppression =
            recipient.map(|hash| suppressions::of_recipient(conn, &hash)).transpose()?.flatten();
        // What was pasted by mistake may be a code or a token.
        let is_known = !messages.is_empty() || !refusals.is_empty() || signup.is_some();
        let host = arrival::host_named(typed).filter(|_| !is_known);
        let refused = refusals.first().and_then(|refusal| hex::decode(refusal.recipient_hash.as_ref()?).ok());
        Ok(Self {
            app: app.clone(),
            limit: refused.map(|hash| refusals::limit_in_force(conn, &hash)).transpose()?.flatten(),
            troubles: troubles::all(conn)?,
            host,
            subject: if is_known || host.is_some() { typed.to_owned() } else { "an unknown id".into() },
            report: AddressReport { messages, refusals, quotas: Vec::new(), suppression },
            signups: Vec::from_iter(signup),
            now: onceword_store::now(conn)?,
            stall: None,
            start_block: None,
            proxy_faults: Vec::new(),
            is_database_read_only: false,
        })
    }

    /// Adds what the database alone can tell of a mail that stands still. `onceword explain` watches the mail and
    /// asks the broker instead.
    pub fn with_stall_on_record(mut self, conn: &mut Connection) -> Result<Self> {
        let open = self.newest().filter(|message| message.state.is_open());
        let overdue = open.map(|message| outbox::overdue(conn, message.message_id)).transpose()?.flatten();
        self.stall = overdue.and_then(|overdue| Stall::on_record(overdue, self.now));
        Ok(self)
    }

    pub fn explanation(&self) -> Explanation {
        let verdict = verdict::of(self);
        let for_customer = customer::reply(self, verdict.cause);
        let Verdict { cause, summary, remedy } = verdict;
        Explanation {
            app: self.app.to_string(),
            subject: self.subject.clone(),
            verdict: VerdictReport { cause: cause.to_string(), summary, remedy, for_customer },
            timeline: timeline::of(self),
            report: self.report.clone(),
        }
    }
}

/// No id has an @, but for a mail's `Message-ID`.
pub fn looks_like_address(typed: &str) -> bool {
    typed.contains(['@', '＠']) && AttemptId::in_message_id(typed).is_none()
}

/// That of a message or a signup, alone or in the id of an attempt or an event.
pub(super) fn uuid_in(typed: &str) -> Option<Uuid> {
    let in_attempt = || AttemptId::in_message_id(typed).map(|attempt| attempt.message_id);
    typed.parse().ok().or_else(in_attempt).or_else(|| Event::subject_of(typed))
}

/// PostgreSQL refuses some control characters even in a look-up. No id has one, and none is empty.
pub(super) fn as_callers_id(typed: &str) -> &str {
    if typed.contains(char::is_control) { "" } else { typed }
}
