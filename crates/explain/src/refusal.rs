//! Verdicts on requests that never became a mail.

use onceword_contracts::lookup::RefusalReport;
use onceword_contracts::{ErrorCode, Layer};

use crate::case::StartBlock;
use crate::show_time;
use crate::verdict::{Cause, Verdict};

const CLEAR_ADDRESS: &str = "Wait, or run `onceword limits clear ADDRESS`.";
const CLEAR_DEPLOYMENT: &str =
    "Rule out abuse, then raise the setting or run `onceword limits clear deployment`.";
const RESUME_SIGNUPS: &str = "Run `onceword switches resume signups` when the pause has served its purpose.";
const USE_OLD_PATH: &str = "Look for the mail in the old system, or raise `onceword switches admit`.";

pub fn recorded(refusal: &RefusalReport) -> Verdict {
    let RefusalReport { route, layer, code, .. } = refusal;
    let (culprit, remedy) = match code {
        ErrorCode::SignupPaused => (None, RESUME_SIGNUPS),
        ErrorCode::ResendPaused => {
            (None, "Run `onceword switches resume resends` when the pause has served its purpose.")
        }
        ErrorCode::SignupNotAdmitted => (None, USE_OLD_PATH),
        ErrorCode::AddressNotAllowed => (
            None,
            "Have the person use another address, or take the domain off signup.blocked_domains and its file.",
        ),
        ErrorCode::ScopeMissing => (None, "Give the backend an API key with that scope."),
        ErrorCode::SenderDomainNotAllowed => {
            (refusal.sender_domain.as_ref(), "Correct `from`, or add its domain to identity.sender_domains.")
        }
        ErrorCode::LinkOriginNotAllowed => {
            (refusal.link_domain.as_ref(), "Correct the link, or add its origin to identity.link_origins.")
        }
        ErrorCode::UnknownKind => {
            (None, "Correct `kind`, or publish a template for it. `onceword templates list` shows the kinds.")
        }
        _ if *layer == Layer::Template => (
            refusal.field.as_ref().or(refusal.template_version.as_ref()),
            "Make the request fit a version that `onceword templates list` shows, or publish one that fits.",
        ),
        _ => match &refusal.limit {
            Some(setting) => (Some(setting), remedy_for_limit(setting)),
            None => (refusal.field.as_ref(), "Correct the backend's request."),
        },
    };
    let at = show_time(refusal.at);
    let culprit = culprit.map(|name| format!(" ({name})")).unwrap_or_default();
    Cause::Refused.verdict(format!("The {layer} layer refused {route} at {at} with {code}{culprit}."), remedy)
}

fn remedy_for_limit(setting: &str) -> &'static str {
    match setting {
        "signup.resend_cooldown" => "Have the person wait for the cooldown, and ask again.",
        "signup.max_sends" => "Have the person start a new signup.",
        "signup.ip_sends_per_hour" => {
            "Run `onceword limits clear IP`, or add the network to signup.ip_overrides."
        }
        "signup.anonymous_sends_per_hour" => CLEAR_DEPLOYMENT,
        "suppression" => {
            "Have the person use their last code or link, or run `onceword suppressions lift ADDRESS`."
        }
        _ => CLEAR_ADDRESS,
    }
}

impl StartBlock {
    /// Whether it follows from requests for this very mailbox, and so is a sign that there were more.
    pub fn is_own(&self) -> bool {
        matches!(self, Self::AddressQuota { .. })
    }
}

pub fn inferred(start_block: &StartBlock) -> Verdict {
    let reached = |setting: &str, until| format!("{setting} is reached until {}", show_time(until));
    let (why, remedy) = match start_block {
        StartBlock::AddressQuota { setting, until } => (reached(setting, *until), CLEAR_ADDRESS),
        StartBlock::DeploymentQuota { until } => {
            (reached("signup.anonymous_sends_per_hour", *until), CLEAR_DEPLOYMENT)
        }
        StartBlock::Paused => ("signups are paused".into(), RESUME_SIGNUPS),
        StartBlock::NotAdmitted => ("the address is outside the admitted cohort".into(), USE_OLD_PATH),
    };
    Cause::Refused.verdict(
        format!("The policy layer now refuses an anonymous start, leaving no record: {why}."),
        remedy,
    )
}
