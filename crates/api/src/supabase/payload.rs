//! What Supabase sends, and which mails it means by that. Its releases add fields, so unknown ones are passed over.

use std::collections::HashMap;

use onceword_contracts::{ErrorCode, MailKind, Problem, Secret};
use serde::Deserialize;
use serde_json::value::RawValue;

const VERIFY_ADDRESS: MailKind = MailKind::named("verify_address");
const CONFIRM_ACTION: MailKind = MailKind::named("confirm_action");
const SECURITY_NOTICE: MailKind = MailKind::named("security_notice");

#[derive(Deserialize)]
pub struct Payload {
    metadata: Option<Metadata>,
    user: User,
    email_data: EmailData,
}

#[derive(Deserialize)]
struct Metadata {
    uuid: Option<String>,
    ip_address: Option<Secret>,
}

#[derive(Deserialize)]
struct User {
    email: Option<Secret>,
    new_email: Option<Secret>,
    /// The person can write anything here, nested to any depth.
    user_metadata: Option<Box<RawValue>>,
}

/// A field that is not in use is empty.
#[derive(Deserialize)]
struct EmailData {
    email_action_type: String,
    token: Option<Secret>,
    token_hash: Option<Secret>,
    token_new: Option<Secret>,
    token_hash_new: Option<Secret>,
    redirect_to: Option<Secret>,
    old_email: Option<Secret>,
    factor_type: Option<String>,
}

/// One mail that a call asks for.
pub struct Wanted {
    pub kind: MailKind,
    pub to: Secret,
    pub code: Option<Secret>,
    /// What the link carries.
    pub hash: Option<Secret>,
    pub new_email: Option<Secret>,
    pub variable: Option<(&'static str, &'static str)>,
}

fn filled(field: &Option<Secret>) -> Option<Secret> {
    field.clone().filter(|text| !text.expose().is_empty())
}

fn mail(kind: MailKind, to: &Option<Secret>) -> Wanted {
    let to = to.clone().unwrap_or_else(|| Secret::new(""));
    Wanted { kind, to, code: None, hash: None, new_email: None, variable: None }
}

impl Payload {
    pub fn parse(body: &[u8]) -> Result<Self, Box<Problem>> {
        // Serde's own words could quote a token.
        serde_json::from_slice(body).map_err(|_| {
            Problem::new(ErrorCode::MalformedJson, "The body is not that of Supabase's Send Email Hook.")
        })
    }

    /// The same in each try of one call.
    pub fn id(&self) -> Option<&str> {
        self.metadata.as_ref()?.uuid.as_deref().filter(|id| !id.is_empty())
    }

    pub fn client_ip(&self) -> Option<&str> {
        self.metadata.as_ref()?.ip_address.as_ref().map(Secret::expose)
    }

    pub fn locale(&self, key: &str) -> Option<String> {
        let metadata = self.user.user_metadata.as_ref()?.get();
        let entries: HashMap<String, &RawValue> = serde_json::from_str(metadata).ok()?;
        serde_json::from_str(entries.get(key)?.get()).ok()
    }

    pub fn action(&self) -> &str {
        &self.email_data.email_action_type
    }

    pub fn redirect_to(&self) -> Option<&Secret> {
        self.email_data.redirect_to.as_ref().filter(|page| !page.expose().is_empty())
    }

    pub fn mails(&self) -> Result<Vec<Wanted>, Box<Problem>> {
        let Self { user, email_data: data, .. } = self;
        let with_secrets = |kind| Wanted {
            code: filled(&data.token),
            hash: filled(&data.token_hash),
            ..mail(kind, &user.email)
        };
        Ok(vec![match self.action() {
            "signup" => with_secrets(VERIFY_ADDRESS),
            "invite" => with_secrets(MailKind::named("invitation")),
            "magiclink" | "email" => with_secrets(MailKind::named("sign_in")),
            "recovery" => with_secrets(MailKind::PASSWORD_RESET),
            // It comes with a hash, but no link can use that.
            "reauthentication" => Wanted { hash: None, ..with_secrets(CONFIRM_ACTION) },
            "email_change" => return Ok(self.change_of_address()),
            action => match action.strip_suffix("_notification") {
                // An account may have only a phone number.
                Some(event) => {
                    return Ok(Vec::from_iter(
                        Some(self.notice(event)).filter(|it| !it.to.expose().is_empty()),
                    ));
                }
                None => {
                    let detail = "`email_action_type` is not one that this release of Onceword knows.";
                    return Err(
                        Problem::new(ErrorCode::UnknownKind, detail).field("email_data.email_action_type")
                    );
                }
            },
        }])
    }

    /// Supabase crosses the names: `token_hash_new` goes with `token` to the current address. The new address comes
    /// first, as its mail is the likelier to be refused, and the other is of no use without it.
    fn change_of_address(&self) -> Vec<Wanted> {
        let Self { user, email_data: data, .. } = self;
        let to_new =
            |code| Wanted { code, hash: filled(&data.token_hash), ..mail(VERIFY_ADDRESS, &user.new_email) };
        let Some(hash) = filled(&data.token_hash_new) else {
            return vec![to_new(filled(&data.token).or(filled(&data.token_new)))];
        };
        let to_current = Wanted {
            code: filled(&data.token),
            hash: Some(hash),
            new_email: filled(&user.new_email),
            variable: Some(("action", "change_email")),
            ..mail(CONFIRM_ACTION, &user.email)
        };
        vec![to_new(filled(&data.token_new)), to_current]
    }

    /// An event that a later Supabase adds is still told, as a changed security setting.
    fn notice(&self, event: &str) -> Wanted {
        let Self { user, email_data: data, .. } = self;
        let is_security_key = data.factor_type.as_deref() == Some("webauthn");
        let change = match event {
            "password_changed" => return mail(MailKind::PASSWORD_CHANGED, &user.email),
            "email_changed" => {
                return Wanted {
                    new_email: filled(&user.email),
                    ..mail(MailKind::EMAIL_CHANGED, &data.old_email)
                };
            }
            "phone_changed" => Some("phone_changed"),
            "identity_linked" => Some("account_linked"),
            "identity_unlinked" => Some("account_unlinked"),
            "mfa_factor_enrolled" if is_security_key => Some("security_key_added"),
            "mfa_factor_unenrolled" if is_security_key => Some("security_key_removed"),
            "mfa_factor_enrolled" => Some("second_factor_added"),
            "mfa_factor_unenrolled" => Some("second_factor_removed"),
            _ => None,
        };
        Wanted { variable: change.map(|change| ("change", change)), ..mail(SECURITY_NOTICE, &user.email) }
    }
}
