//! What the api does, by itself, in a database that is not the one that the services left.
//!
//! After a failover, waiting mail must still go out. Yet the lost primary may have sent it, and its code or link may
//! have been used there. So the mail gets a new one.

use onceword_contracts::{MailContent, MailModel, Secret};
use onceword_keys::{SealedIn, random};
use onceword_store::last_seen::Change;
use onceword_store::reset_links::{self, ResetLink};
use onceword_store::restore::{Ended, end_everything_live, end_secrets};
use onceword_store::signups::{self, Signup};
use onceword_store::{Connection, Result, messages, restore};
use uuid::Uuid;

use crate::app::App;
use crate::apps::Apps;

/// Says what it did, for the log.
pub fn clean_up(apps: &Apps, conn: &mut Connection, change: Change) -> Result<String> {
    if change == Change::Restore {
        let Ended { signups, reset_links, waiting_mail, mail_in_flight } = end_everything_live(conn)?;
        return Ok(format!(
            "It is a backup or a copy, or has lost commits. Ended: {signups} signups, {reset_links} reset links, \
             {} waiting mails, and all console sessions and event cursors.",
            waiting_mail + mail_in_flight
        ));
    }
    let mut renewed = Vec::new();
    for signup in restore::signups_with_waiting_mail(conn)? {
        let Some(id) = signup.code.message_id else { continue };
        renewed.extend(renew(apps, conn, id, |app, conn, content| renew_code(app, conn, signup, content))?);
    }
    for link in restore::links_with_waiting_mail(conn)? {
        let id = link.message_id;
        renewed.extend(renew(apps, conn, id, |app, conn, content| renew_link(app, conn, link, content))?);
    }
    let Ended { signups, reset_links, .. } = end_secrets(conn, &renewed)?;
    Ok(format!(
        "It is a promoted standby, and may lack the last commits. Ended: {signups} signups, {reset_links} reset links, \
         and all console sessions and event cursors. Waiting mail goes out, {} with a new code or link.",
        renewed.len()
    ))
}

/// Gives the message's id if it has a new secret. One that this api cannot open keeps the old, which then ends.
fn renew(
    apps: &Apps,
    conn: &mut Connection,
    id: Uuid,
    replace_secret: impl FnOnce(&App, &mut Connection, &mut MailContent) -> Result<bool>,
) -> Result<Option<Uuid>> {
    let Some(loaded) = messages::lock(conn, &[id])?.pop() else { return Ok(None) };
    let Some((app, sealed)) = apps.get(&loaded.app).zip(loaded.payload) else { return Ok(None) };
    let Ok(mut model) = app.payload_ring.open::<MailModel>(SealedIn::Message(id), &sealed) else {
        return Ok(None);
    };
    if !replace_secret(app, conn, &mut model.content)? {
        return Ok(None);
    }
    messages::reseal(conn, id, &app.payload_ring.seal(SealedIn::Message(id), &model)).map(|()| Some(id))
}

fn renew_code(
    app: &App,
    conn: &mut Connection,
    mut signup: Signup,
    content: &mut MailContent,
) -> Result<bool> {
    let (MailContent::Signup { code, .. }
    | MailContent::ChangeEmail { code, .. }
    | MailContent::ConfirmEmail { code, .. }) = content
    else {
        return Ok(false);
    };
    *code = random::code(code.length() as u32);
    signup.code.code_digest = Some(app.code_ring.code_digest(signup.id, signup.code.generation, code));
    signups::save(conn, &[signup]).map(|()| true)
}

fn renew_link(app: &App, conn: &mut Connection, link: ResetLink, content: &mut MailContent) -> Result<bool> {
    let MailContent::PasswordReset { reset_url } = content else { return Ok(false) };
    let url = reset_url.expose();
    let token = random::reset_token();
    // The token may stand anywhere in the link, and only its digest tells where.
    let parts = (0..url.len()).rev().filter_map(|start| url.get(start..start + token.expose().len()));
    let is_token =
        |part: &&str| app.code_ring.reset_token_digests(&Secret::new(*part)).contains(&link.token_digest);
    let Some(old) = parts.into_iter().find(is_token) else { return Ok(false) };
    *reset_url = Secret::new(url.replace(old, token.expose()));
    let token_digest = app.code_ring.reset_token_digests(&token).swap_remove(0);
    reset_links::set_token(conn, &link.user_hash, &token_digest).map(|()| true)
}
