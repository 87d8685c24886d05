//! One module for each kind of provider.

mod endpoint;
mod mailgun;
mod mailpit;
mod postmark;
mod resend;
mod sendgrid;
mod ses;
mod smtp;

use onceword_settings::ProviderKind;

use crate::provider::Adapter;
use crate::setup::{Setup, SetupError};
use crate::web_api::{OverHttp, WebApi};
use crate::webhook::Receiver;

pub(crate) async fn adapter(setup: &Setup<'_>) -> Result<Box<dyn Adapter>, SetupError> {
    let api: Box<dyn WebApi> = match setup.settings.kind {
        ProviderKind::Smtp => return Ok(Box::new(smtp::Smtp::new(setup)?)),
        ProviderKind::Http => Box::new(endpoint::Endpoint::new(setup)?),
        ProviderKind::Mailpit => Box::new(mailpit::Mailpit::new(setup)?),
        ProviderKind::Resend => Box::new(resend::Resend::new(setup)?),
        ProviderKind::Postmark => Box::new(postmark::Postmark::new(setup)?),
        ProviderKind::Sendgrid => Box::new(sendgrid::Sendgrid::new(setup)?),
        ProviderKind::Mailgun => Box::new(mailgun::Mailgun::new(setup)?),
        ProviderKind::Ses => Box::new(ses::Ses::new(setup).await?),
    };
    Ok(Box::new(OverHttp::new(api, setup)))
}

pub(crate) fn receiver(setup: &Setup) -> Result<Option<Box<dyn Receiver>>, SetupError> {
    if !setup.settings.has_webhook() {
        return Ok(None);
    }
    Ok(Some(match setup.settings.kind {
        ProviderKind::Resend => Box::new(resend::Events::new(setup)?),
        ProviderKind::Postmark => Box::new(postmark::Events::new(setup)?),
        ProviderKind::Sendgrid => Box::new(sendgrid::Events::new(setup)?),
        ProviderKind::Mailgun => Box::new(mailgun::Events::new(setup)?),
        ProviderKind::Ses => Box::new(ses::Events::new(setup)?),
        ProviderKind::Mailpit | ProviderKind::Smtp | ProviderKind::Http => return Ok(None),
    }))
}
