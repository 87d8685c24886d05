//! What may refuse a well-formed start, besides its quotas. None of it refuses a replay.

use onceword_contracts::{ErrorCode, Problem, Secret};
use onceword_settings::with_parents;
use onceword_store::idempotency;
use uuid::Builder;

use super::batch::Start;
use crate::challenge::{self, Visitor};
use crate::controls::PAUSED_RETRY_SECONDS;
use crate::failure::Result;

/// Comes before the start's transaction, which must not wait for a vendor.
pub async fn pass_challenge(start: &mut Start, token: Option<&Secret>) -> Result<()> {
    let app = start.app.clone();
    let digest = start.key.0.key_digest.clone();
    let Some(challenge) = &app.challenge else { return Ok(()) };
    start.lacks_challenge = true;
    let Some(token) = token.map(|token| token.expose().trim()).filter(|token| !token.is_empty()) else {
        return Ok(());
    };
    let is_replay = async || {
        let digest = digest.clone();
        app.query("find earlier start", move |_, conn| Ok(idempotency::is_live(conn, &digest)?)).await
    };
    if is_replay().await? {
        return Ok(());
    }
    let ip = start.details.client_ip;
    let visitor = Visitor { ip, network: ip.map(|ip| app.index.network(ip)) };
    let check_id = app.index.fingerprint(&digest, token.as_bytes()).last_chunk().copied().unwrap_or_default();
    let verdict = challenge.verify(token, visitor, Builder::from_random_bytes(check_id).into_uuid()).await;
    app.metrics.challenge_checked(verdict.as_ref().err().map(|problem| problem.code));
    match verdict {
        Ok(()) => start.lacks_challenge = false,
        // A copy of this request may have used the token up meanwhile.
        Err(_) if is_replay().await? => {}
        Err(problem) => return Err(problem.into()),
    }
    Ok(())
}

pub fn check_caller_and_address(start: &Start) -> Result<(), Box<Problem>> {
    if start.lacks_challenge {
        return Err(challenge::failed("An anonymous start needs a `challenge_token`."));
    }
    let app = &start.app;
    let address = &start.details.address;
    let is_listed =
        |domain| app.settings.signup.blocked_domains.iter().any(|listed| listed.as_str() == domain);
    // Public lists hold the domains that are reserved for tests.
    if !start.details.is_test
        && (app.blocked_domains.covers(address) || with_parents(address.domain()).any(is_listed))
    {
        let detail = "Addresses at this domain cannot be used here. Ask for another address.";
        return Err(Problem::new(ErrorCode::AddressNotAllowed, detail).field("email"));
    }
    Ok(())
}

pub fn check_switches(start: &Start) -> Result<(), Box<Problem>> {
    if !start.app.index.admits(&start.details.address, start.controls.switches.admitted_percent) {
        let detail = "This address is outside the share of signups that Onceword takes. Use the old path.";
        return Err(Problem::new(ErrorCode::SignupNotAdmitted, detail));
    }
    if start.controls.switches.signups_paused {
        let detail = "An operator has paused new signups. Codes that were issued still work.";
        return Err(Problem::new(ErrorCode::SignupPaused, detail).retry_after(PAUSED_RETRY_SECONDS));
    }
    Ok(())
}
