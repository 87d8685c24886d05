//! One module for each kind of provider.

mod endpoint;
mod mailgun;
mod mailpit;
mod own_reports;
mod postmark;
mod resend;
mod sendgrid;
mod ses;
mod smtp;

use onceword_settings::BackEnd;

pub use self::smtp::read_returned_mail;
use crate::provider::Adapter;
use crate::setup::{Setup, SetupError};
use crate::web_api::{OverHttp, WebApi};
use crate::webhook::Receiver;

pub(crate) async fn adapter(setup: &Setup<'_>) -> Result<Box<dyn Adapter>, SetupError> {
    let api: Box<dyn WebApi> = match &setup.settings.back_end {
        BackEnd::Smtp(own) => return Ok(Box::new(smtp::Smtp::new(setup, own)?)),
        BackEnd::Http { signing_secret, deduplicates } => {
            Box::new(endpoint::Endpoint::new(setup, signing_secret, *deduplicates)?)
        }
        BackEnd::Mailpit => Box::new(mailpit::Mailpit::new(setup)?),
        BackEnd::Resend => Box::new(resend::Resend::new(setup)?),
        BackEnd::Postmark { message_stream } => {
            Box::new(postmark::Postmark::new(setup, message_stream.as_deref())?)
        }
        BackEnd::Sendgrid => Box::new(sendgrid::Sendgrid::new(setup)?),
        BackEnd::Mailgun { domain } => Box::new(mailgun::Mailgun::new(setup, domain.as_deref())?),
        BackEnd::Ses(own) => Box::new(ses::Ses::new(setup, own).await?),
    };
    Ok(Box::new(OverHttp::new(api, setup)))
}

pub(crate) fn receiver(setup: &Setup) -> Result<Option<Box<dyn Receiver>>, SetupError> {
    if !setup.settings.has_webhook() {
        return Ok(None);
    }
    Ok(Some(match &setup.settings.back_end {
        BackEnd::Resend => Box::new(resend::Events::new(setup)?),
        BackEnd::Postmark { .. } => Box::new(postmark::Events::new(setup)?),
        BackEnd::Sendgrid => Box::new(sendgrid::Events::new(setup)?),
        BackEnd::Mailgun { .. } => Box::new(mailgun::Events::new(setup)?),
        BackEnd::Ses(own) => Box::new(ses::Events::new(setup, own)?),
        BackEnd::Smtp(_) | BackEnd::Http { .. } => Box::new(own_reports::Reports::new(setup)?),
        BackEnd::Mailpit => return Ok(None),
    }))
}
