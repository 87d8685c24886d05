//! A request by a person who has signed in. A handler reaches an application only through it, by naming a role.

use std::collections::BTreeMap;
use std::future::{Ready, ready};
use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::{FromRequest, HttpMessage, HttpRequest, HttpResponse, dev};
use onceword_contracts::AppName;
use onceword_settings::{AppSettings, ConsoleRole};
use onceword_store::console::log::NewEntry;

use crate::access::Person;
use crate::page_error::{PageError, Result};
use crate::pages;
use crate::server::Console;

pub type Fields = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Visit {
    pub console: Arc<Console>,
    pub person: Arc<Person>,
    /// The query of a GET, or the form of a POST.
    pub fields: Arc<Fields>,
    /// The named parts of the route.
    pub path: Arc<Fields>,
}

impl FromRequest for Visit {
    type Error = PageError;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        let path = request.match_info().iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        let visit = request.extensions().get::<Self>().cloned();
        ready(visit.map(|visit| Self { path: Arc::new(path.collect()), ..visit }).ok_or(PageError::NotFound))
    }
}

impl Visit {
    /// Without the spaces around it. Empty if it is missing.
    pub fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", |value| value.trim())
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
            person: self.person.address.clone(),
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

    pub fn show(&self, page: &str, values: serde_json::Value) -> HttpResponse {
        pages::render(StatusCode::OK, page, Some(&self.person), values)
    }
}
