//! A request by a person who has signed in. A handler reaches an application only through it, by naming a role.

use std::future::{Ready, ready};
use std::sync::Arc;

use actix_web::web::Bytes;
use actix_web::{FromRequest, HttpMessage, HttpRequest, dev};
use onceword_contracts::AppName;
use onceword_settings::{AppSettings, ConsoleRole};
use onceword_store::console::log::NewEntry;
use serde::de::DeserializeOwned;

use crate::error::{PageError, Result};
use crate::page::Frame;
use crate::person::Person;
use crate::state::Console;

#[derive(Clone)]
pub struct Visit {
    pub console: Arc<Console>,
    pub person: Arc<Person>,
    /// The query of a GET, or the form of a POST.
    pub encoded_form: Bytes,
}

impl FromRequest for Visit {
    type Error = PageError;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        ready(request.extensions().get::<Self>().cloned().ok_or(PageError::NotFound))
    }
}

impl Visit {
    pub fn form<T: DeserializeOwned>(&self) -> Result<T> {
        // The parser's own message could quote what was typed.
        let stale = |_| {
            PageError::Invalid("This is no request that the console's pages make. Reload the page.".into())
        };
        serde_urlencoded::from_bytes(&self.encoded_form).map_err(stale)
    }

    /// The applications in which the person has this role. Never empty.
    pub fn apps(&self, role: ConsoleRole) -> Result<Vec<&AppSettings>> {
        let mut apps = self.console.settings.apps.default_first();
        apps.retain(|app| self.person.may(role, &app.name));
        if apps.is_empty() { Err(PageError::LacksRole(role)) } else { Ok(apps) }
    }

    pub fn app(&self, role: ConsoleRole, name: &str) -> Result<&AppSettings> {
        self.apps(role)?.into_iter().find(|app| app.name.as_str() == name).ok_or(PageError::NotFound)
    }

    pub fn log_entry(
        &self,
        role: ConsoleRole,
        app: Option<&AppName>,
        action: &str,
        detail: impl Into<String>,
    ) -> NewEntry {
        NewEntry {
            person: self.person.name.clone(),
            role: Some(role.to_string()),
            app: app.map(ToString::to_string),
            action: action.into(),
            detail: detail.into(),
        }
    }

    pub async fn transaction<T: Send + 'static>(
        &self,
        operation: &'static str,
        work: impl FnOnce(&Self, &mut onceword_store::Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let visit = self.clone();
        self.console.transaction(operation, move |_, conn| work(&visit, conn)).await
    }

    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let visit = self.clone();
        self.console.compute(move |_| work(&visit)).await
    }

    pub fn frame(&self, area: &'static str) -> Frame {
        Frame::new(&self.console.settings.console, Some(self.person.clone()), area)
    }
}
