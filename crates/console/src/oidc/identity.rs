//! Who a provider's claims say that a person is.

use onceword_settings::{OidcSettings, StaffAddress};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::token::{Claims, GOOGLE};

const MAX_NAME_CHARS: usize = 80;

pub struct Identity {
    /// The provider's id of the person. It stays when their address changes.
    pub subject: String,
    /// Their address if the provider vouches for it. Any other name ends in an id, so that it equals no address.
    pub name: String,
    pub groups: Vec<String>,
    /// Why a rule for `people`, or for `groups`, cannot fit.
    pub gaps: Vec<String>,
    /// False for an account outside `hosted_domains`.
    pub is_admitted: bool,
}

/// Whether the user info may add something that counts. A provider need not put these into the ID token.
pub fn lacks_claims(token: &Claims, settings: &OidcSettings) -> bool {
    !token.contains_key("email")
        || verdict(token).is_none()
        || at_path(token, &settings.groups_claim).is_none()
}

impl Identity {
    /// `info` is the user info, or empty.
    pub fn of(token: &Claims, info: &Claims, settings: &OidcSettings) -> Self {
        let claim = |name| text(token, name).or(text(info, name));
        let subject = text(token, "sub").unwrap_or_default().to_owned();
        let address = address(token, info, settings);
        let name = address.clone().unwrap_or_else(|_| {
            let given =
                ["email", "preferred_username", "name"].into_iter().find_map(claim).unwrap_or("somebody");
            let plain =
                given.chars().filter(|c| c.is_alphanumeric() || " @.+-_'".contains(*c)).take(MAX_NAME_CHARS);
            let id = Sha256::new().chain_update(&settings.issuer).chain_update([0]).chain_update(&subject);
            format!("{} ({})", String::from_iter(plain).to_lowercase(), hex::encode(&id.finalize()[..4]))
        });
        let groups = at_path(token, &settings.groups_claim).or(at_path(info, &settings.groups_claim));
        let gaps = address.err().into_iter().chain(groups.is_none().then(|| without_groups(token, settings)));
        let domains = &settings.hosted_domains;
        Self {
            subject,
            name,
            groups: groups.map(names_in).unwrap_or_default(),
            gaps: gaps.collect(),
            is_admitted: domains.is_empty()
                || text(token, "hd").is_some_and(|own| domains.iter().any(|it| it.eq_ignore_ascii_case(own))),
        }
    }
}

fn text<'a>(claims: &'a Claims, name: &str) -> Option<&'a str> {
    claims.get(name)?.as_str().filter(|text| !text.is_empty())
}

/// Entra has a claim of its own for it, and some providers write it as text.
fn verdict(claims: &Claims) -> Option<bool> {
    let said = ["email_verified", "xms_edov"]
        .into_iter()
        .find_map(|name| claims.get(name).filter(|it| !it.is_null()))?;
    Some(*said == true || said.as_str().is_some_and(|it| it == "1" || it.eq_ignore_ascii_case("true")))
}

/// The error says why there is none.
fn address(token: &Claims, info: &Claims, settings: &OidcSettings) -> Result<String, String> {
    // A verdict counts only for the address that it came with.
    let given =
        [token, info].into_iter().filter_map(|claims| Some((text(claims, "email")?, verdict(claims))));
    let (email, is_verified) =
        given.min_by_key(|(_, verdict)| verdict.is_none()).ok_or("Your provider gave no e-mail address.")?;
    let address: StaffAddress = email.parse().map_err(|_| "The console takes only addresses in ASCII.")?;
    // Anyone who could once read a mailbox can keep a private Google account at its address.
    let is_private = text(token, "hd").is_none() && !address.as_str().ends_with("@gmail.com");
    match is_verified {
        _ if is_private && settings.issuer.trim().trim_end_matches('/') == GOOGLE => {
            Err("This is a private Google account, which is no proof of a company's address.".into())
        }
        Some(false) => Err("Your provider does not say that your address is verified.".into()),
        None if !settings.trust_unverified_email => Err(
            "Your provider does not say that your address is verified. If it never says so, an operator can set \
             console.oidc.trust_unverified_email."
                .into(),
        ),
        _ => Ok(address.as_str().to_owned()),
    }
}

/// A claim's own name may have dots, as `https://example.com/roles` has.
fn at_path<'a>(claims: &'a Claims, path: &str) -> Option<&'a Value> {
    claims.get(path).filter(|value| !value.is_null()).or_else(|| {
        let mut splits = path.match_indices('.').map(|(at, _)| (&path[..at], &path[at + 1..]));
        splits.find_map(|(name, rest)| at_path(claims.get(name)?.as_object()?, rest))
    })
}

fn names_in(groups: &Value) -> Vec<String> {
    match groups {
        Value::String(name) => vec![name.clone()],
        Value::Number(id) => vec![id.to_string()],
        Value::Array(all) => all.iter().flat_map(names_in).collect(),
        Value::Object(by_name) => {
            let held = by_name.iter().filter(|(_, it)| !matches!(it, Value::Null | Value::Bool(false)));
            held.map(|(name, _)| name.clone()).collect()
        }
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

fn without_groups(token: &Claims, settings: &OidcSettings) -> String {
    let claim = &settings.groups_claim;
    if token.contains_key("hasgroups") || token.get("_claim_names").is_some_and(|it| it.get(claim).is_some())
    {
        return "You are in too many groups, so your provider left them out. An operator can have it send only the \
                groups that are assigned to the console."
            .into();
    }
    let sent = Vec::from_iter(token.keys().map(String::as_str)).join(", ");
    format!("Your provider sent no claim “{claim}” (console.oidc.groups_claim). Its token has: {sent:.400}.")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// No test may call Google, so its issuer is tried here.
    #[test]
    fn google_vouches_only_for_its_own_and_for_workspace_addresses() {
        let settings = serde_json::from_value(json!({ "issuer": GOOGLE, "client_id": "console" })).unwrap();
        for (email, domain, is_vouched) in [
            ("ana@example.com", json!("example.com"), true),
            ("ana@gmail.com", Value::Null, true),
            ("ana@example.com", Value::Null, false),
        ] {
            let token = json!({ "sub": "1", "email": email, "email_verified": true, "hd": domain });
            let identity = Identity::of(token.as_object().unwrap(), &Claims::new(), &settings);
            assert_eq!(identity.name == email, is_vouched, "{token}");
        }
    }
}
