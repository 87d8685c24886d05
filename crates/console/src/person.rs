//! A person's roles. They are worked out for each request, so a revoked key or a changed rule counts at once.

use onceword_contracts::{AppName, Secret};
use onceword_keys::PayloadRing;
use onceword_keys::random::api_key_digest;
use onceword_settings::{ConsoleRole, ConsoleSettings};
use onceword_store::console::drafts::Author;
use onceword_store::console::log::Reach;
use onceword_store::console::sign_in::{self, PersonalKey};
use onceword_store::{Connection, StoreError};

pub struct Person {
    /// Their address, or, if nobody vouches for one, their name at the provider and an id in brackets.
    pub name: String,
    /// At the sign-in provider. `None` with a personal key.
    pub account: Option<String>,
    /// Each form repeats it. Another site's page can make the browser send the cookie, but cannot know this.
    pub form_token: String,
    pub session_digest: Vec<u8>,
    /// Seals what a page must get again, and no URL may show.
    pub pages: PayloadRing,
    grants: Vec<Grant>,
}

pub struct Grant {
    role: ConsoleRole,
    /// `None` means every application.
    apps: Option<Vec<String>>,
}

impl Grant {
    fn of_key(key: PersonalKey) -> Vec<Self> {
        let roles = key.roles.iter().filter_map(|role| role.parse().ok());
        roles.map(|role| Self { role, apps: key.apps.clone() }).collect()
    }

    pub fn by_rules(settings: &ConsoleSettings, address: &str, groups: &[String]) -> Vec<Self> {
        let fitting = settings.access.values().filter(|rule| {
            rule.people.iter().any(|listed| listed.as_str() == address)
                || rule.groups.iter().any(|listed| groups.contains(listed))
        });
        let grants = fitting.flat_map(|rule| {
            let apps = rule.apps.as_ref().map(|apps| apps.iter().map(ToString::to_string).collect());
            rule.roles.iter().map(move |&role| Self { role, apps: Clone::clone(&apps) })
        });
        grants.collect()
    }
}

impl Person {
    /// `None` if the session is over, or no longer gives any role.
    pub fn of_session(
        conn: &mut Connection,
        settings: &ConsoleSettings,
        token: &Secret,
    ) -> Result<Option<Self>, StoreError> {
        let Some(session) = sign_in::live_session(conn, &api_key_digest(token.expose()))? else {
            return Ok(None);
        };
        let grants = match &session.key_digest {
            Some(digest) => sign_in::live_key(conn, digest)?.map(Grant::of_key).unwrap_or_default(),
            None if settings.oidc.is_some() => Grant::by_rules(settings, &session.person, &session.groups),
            None => Vec::new(),
        };
        let form_token = hex::encode(api_key_digest(&format!("form {}", token.expose())));
        let person = Self {
            name: session.person,
            account: session.account,
            session_digest: session.digest,
            form_token,
            pages: PayloadRing::of_session(token),
            grants,
        };
        Ok(Some(person).filter(|person| !person.grants.is_empty()))
    }

    pub fn as_author(&self) -> Author {
        Author { name: self.name.clone(), accounts: Vec::from_iter(self.account.clone()) }
    }

    /// In doubt it says yes, since nobody may approve a change of their own.
    pub fn is(&self, author: &Author) -> bool {
        let [own, theirs] =
            [&self.name, &author.name].map(|name| name.split(" (").next().filter(|it| it.contains('@')));
        // Without a vouched address, nothing tells somebody who signed in from the holder of a key.
        let may_hold_the_key = self.name.contains(" (") && author.accounts.is_empty()
            || author.name.contains(" (") && self.account.is_none();
        own.is_some() && own == theirs
            || may_hold_the_key
            || self.account.iter().any(|it| author.accounts.contains(it))
    }

    pub fn has(&self, role: ConsoleRole) -> bool {
        self.grants.iter().any(|grant| grant.role == role)
    }

    pub fn may(&self, role: ConsoleRole, app: &AppName) -> bool {
        let covers = |grant: &Grant| {
            grant.apps.as_ref().is_none_or(|apps| apps.iter().any(|name| name == app.as_str()))
        };
        self.grants.iter().any(|grant| grant.role == role && covers(grant))
    }

    pub fn reach(&self) -> Vec<Reach> {
        self.grants
            .iter()
            .map(|grant| Reach { role: grant.role.as_str(), apps: grant.apps.clone() })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn person(name: &str, account: Option<&str>) -> Person {
        Person {
            name: name.into(),
            account: account.map(Into::into),
            form_token: String::new(),
            session_digest: Vec::new(),
            pages: PayloadRing::of_session(&Secret::new("session")),
            grants: Vec::new(),
        }
    }

    #[test]
    fn somebody_without_an_address_may_be_the_holder_of_any_key() {
        let with_key = person("ana@example.com", None);
        let by_group = person("ana (1a2b3c4d)", Some("1"));
        assert!(by_group.is(&with_key.as_author()) && with_key.is(&by_group.as_author()));
        assert!(!by_group.is(&person("bia (5e6f7a8b)", Some("2")).as_author()));
        assert!(!with_key.is(&person("bia@example.com", Some("2")).as_author()));
    }
}
