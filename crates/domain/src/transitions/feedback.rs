//! What a provider's webhook does to a message. Reports give the same result in any order, and however
//! often they come.

use onceword_contracts::{Feedback, MessageState, Reason};

use crate::message::{AttemptResult, Message, Transition};

use super::finish;

/// What a provider says about an attempt that it took.
pub struct Report {
    pub feedback: Feedback,
    pub attempt: Option<AttemptResult>,
    /// Whether the message's audit trail holds this feedback's reason already.
    pub is_reason_on_record: bool,
}

/// `None` when the report is no news. A lesser bounce leaves the state as it is, but goes on record.
pub fn record_feedback(message: &Message, report: Report) -> Option<Transition> {
    let before = &message.progress;
    let (state, reason) = advance((before.state, before.reason), report.feedback);
    let (_, reported) = report.feedback.state();
    if state == before.state && (reported.is_none() || report.is_reason_on_record) {
        return None;
    }
    let mut transition = finish(message, (state, reported), report.attempt);
    transition.progress.reason = reason;
    Some(transition)
}

/// Of two kinds of bounce, the more lasting one stands.
fn advance(now: (MessageState, Option<Reason>), feedback: Feedback) -> (MessageState, Option<Reason>) {
    let weight = |reason| {
        [Reason::SoftBounce, Reason::Dropped, Reason::HardBounce].iter().position(|r| Some(*r) == reason)
    };
    let reported = feedback.state();
    let is_worse_bounce = now.0 == reported.0 && weight(now.1) < weight(reported.1);
    if now.0.yields_to(reported.0) || is_worse_bounce { reported } else { now }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_reports_give_one_result_in_either_order() {
        use Feedback::*;
        let all = [Accepted, Delivered, HardBounce, SoftBounce, Dropped, Complaint];
        let doubt = (MessageState::Unknown, Some(Reason::Timeout));
        for (a, b) in all.iter().flat_map(|&a| all.map(|b| (a, b))) {
            assert_eq!(advance(advance(doubt, a), b), advance(advance(doubt, b), a), "{a:?}, {b:?}");
        }
        assert_eq!(advance(SoftBounce.state(), HardBounce), HardBounce.state());
    }
}
