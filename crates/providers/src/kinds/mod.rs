//! One module for each kind of provider.

mod mailpit;
mod resend;

use crate::ProviderKind;
use crate::provider::Adapter;
use crate::setup::{Setup, SetupError};
use crate::webhook::Receiver;

pub(crate) async fn adapter(setup: &Setup<'_>) -> Result<Box<dyn Adapter>, SetupError> {
    Ok(match setup.settings.kind {
        ProviderKind::Mailpit => Box::new(mailpit::Mailpit::new(setup)?),
        ProviderKind::Resend => Box::new(resend::Resend::new(setup)?),
        _ => return Err(setup.invalid("kind", "names a kind that has no adapter")),
    })
}

pub(crate) fn receiver(setup: &Setup) -> Result<Option<Box<dyn Receiver>>, SetupError> {
    if setup.settings.webhook_secret.is_none() && setup.settings.topic_arn.is_none() {
        return Ok(None);
    }
    Ok(Some(match setup.settings.kind {
        ProviderKind::Resend => Box::new(resend::Events::new(setup)?),
        _ => return Ok(None),
    }))
}
