//! Turns an order into its message, or refuses it. The layers answer in their order: request, identity, template.

use std::sync::Arc;
use std::time::Duration;

use onceword_contracts::reset::SCHEMA_VERSION;
use onceword_contracts::{ErrorCode, GivenMail, MailContent, MailKind, Problem, Timestamp};
use onceword_domain::Importance;
use onceword_domain::quotas::Limit;
use onceword_settings::{LONGEST_LIFE, show_duration};
use onceword_store::Connection;
use onceword_store::messages::NewMessage;
use onceword_templates::{CannotCarry, NEWEST_BUILT_IN, Template};

use super::order::{Lifetime, Mail, Order, Source};
use crate::app::App;
use crate::compose::NewMail;
use crate::failure::Result;
use crate::quotas::Quotas;

/// How far the application's clock may be ahead, so that a link of exactly the longest life passes.
const CLOCK_SKEW: Duration = Duration::from_mins(1);

pub struct Draft {
    pub message: NewMessage,
    pub importance: Importance,
    pub address_quota: Quotas,
    pub network_quota: Quotas,
}

impl Draft {
    pub fn of(
        conn: &mut Connection,
        order: &Order,
        is_command_id_taken: bool,
        now: Timestamp,
    ) -> Result<Self> {
        let Order { app, mail, source, .. } = order;
        if let Lifetime::Until(end) = mail.lifetime {
            let life = (end - now).to_std().ok().filter(|life| !life.is_zero()).ok_or_else(|| {
                let detail = format!("`expires_at` is not in the future: it is now {now}.");
                Problem::new(ErrorCode::LinkExpired, detail).field("expires_at")
            })?;
            check_life(app, mail.kind, "expires_at", life.saturating_sub(CLOCK_SKEW))?;
        }
        if is_command_id_taken {
            let detail =
                "A command of this id was accepted under another idempotency key, or over 24 hours ago.";
            return Err(Problem::new(ErrorCode::CommandIdReused, detail).field("command_id").into());
        }
        if let Some(objection) = &order.objection {
            return Err(objection.clone().into());
        }
        let template = template_for(conn, order)?;
        let mut variables = mail.variables.clone();
        // Adapters send a name with every mail, whichever version is in use.
        if matches!(source, Source::Message) && !template.takes_variable("name") {
            variables.remove("name");
        }
        let wishes = Vec::from_iter(mail.locale.iter().chain(&mail.accepted_languages).cloned());
        let message = app.compose(NewMail {
            message_id: mail.id,
            template: &template,
            locale: app.locale(&template, &wishes),
            time_zone: mail.time_zone.as_deref(),
            from: if let Source::Command { from, .. } = source { from } else { &app.sender },
            to: &mail.to,
            content: content(mail, &template),
            variables,
            only_newest_link: matches!(source, Source::IssuedLink { .. }),
            distrusts_variables: matches!(source, Source::Message),
            now,
            expires_at: match mail.lifetime {
                Lifetime::Until(end) => end,
                Lifetime::For(life) => now + life,
                Lifetime::Unstated => {
                    now + app.settings.kind(mail.kind).send_within.unwrap_or(template.send_within())
                }
            },
            correlation_id: mail.correlation_id.clone(),
            traceparent: mail.traceparent.clone(),
        })?;
        let command_id = order.command_id().map(|(_, id)| id.to_owned());
        let importance = Importance::of(template.holds(), template.is_unasked());
        Ok(Self {
            message: NewMessage {
                schema_version: command_id.as_ref().map(|_| SCHEMA_VERSION),
                command_id,
                ..message
            },
            address_quota: order
                .address_quota
                .or_limit(|| Limit::of_kind(mail.kind, template.sends_per_hour())),
            // Whoever breaks into an account could else use up their own network's quota, to silence the warning.
            network_quota: if importance == Importance::Notice {
                Quotas::default()
            } else {
                order.network_quota.clone()
            },
            importance,
        })
    }
}

/// Refuses a code or link that lives too long.
pub fn check_life(app: &App, kind: MailKind, field: &str, life: Duration) -> Result<(), Box<Problem>> {
    let longest =
        if kind == MailKind::PASSWORD_RESET { app.settings.reset.max_lifetime } else { LONGEST_LIFE };
    if life <= longest {
        return Ok(());
    }
    let limit = match longest {
        LONGEST_LIFE => "30 days, the longest that a mail may state".to_owned(),
        _ => format!("{} ({}) allows", app.settings.path("reset.max_lifetime"), show_duration(longest)),
    };
    Err(Problem::new(ErrorCode::LinkLifetimeTooLong, format!("`{field}` is further off than {limit}."))
        .field(field))
}

fn content(mail: &Mail, template: &Template) -> MailContent {
    MailContent::from(GivenMail {
        kind: mail.kind,
        code: mail.code.clone(),
        link: mail.link.clone(),
        new_email_hint: mail.new_email.as_ref().filter(|_| template.takes_new_email()).map(|it| it.masked()),
        states_expiry: !matches!(mail.lifetime, Lifetime::Unstated),
    })
}

/// The version that the caller named, or else the rollout's. If that is an older built-in one, which cannot say what
/// this mail must, it is the newest.
fn template_for(conn: &mut Connection, order: &Order) -> Result<Arc<Template>> {
    let Order { app, mail, controls, .. } = order;
    let kind = mail.kind;
    let rolled_out = controls.template_version(app, kind, &mail.to.address);
    let mut template = match (&mail.template_version, rolled_out) {
        (_, None) => return Err(controls.unknown_kind().into()),
        (None, Some(_)) => app.chosen_template(conn, controls, kind, &mail.to.address)?,
        (Some(named), Some(_)) => app.template(conn, kind, named)?.ok_or_else(|| {
            let detail =
                format!("No {kind} template has this version. `onceword templates list` shows them.");
            Problem::new(ErrorCode::UnknownTemplateVersion, detail).field("template_version")
        })?,
    };
    let carries = |template: &Template| template.carries(&content(mail, template));
    if matches!(carries(&template), Err(CannotCarry::OlderVersion(_)))
        && template.is_built_in()
        && mail.template_version.is_none()
    {
        template = app.template(conn, kind, NEWEST_BUILT_IN)?.unwrap_or(template);
    }
    carries(&template).map_err(|cannot| {
        let code = match cannot {
            CannotCarry::SecretMissing => ErrorCode::MissingField,
            CannotCarry::OlderVersion(_) => ErrorCode::TemplateRenderFailed,
            _ => ErrorCode::InvalidField,
        };
        let detail = format!("Version {} of the {kind} template {cannot}.", template.version());
        Problem::new(code, detail).field(cannot.field())
    })?;
    Ok(template)
}
