//! The applications of a deployment. The top-level settings are `default`, and each table `apps.NAME` is another.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use config::{Map, Value, ValueKind};
use onceword_contracts::{AppName, Mailbox, Secret};
use serde::Deserialize;

use crate::{
    BrandSettings, CorsOrigin, EventSettings, HookSettings, IdentitySettings, KindSettings, List,
    MailSettings, Mistakes, Recipients, ResetSettings, Settings, SignupSettings, TestingSettings,
};

/// What an application takes from the top level, unless it has its own. Who it is, and who may call it, must
/// never be listed here.
const INHERITED: &[(&str, &[&str])] = &[
    ("mail", &["default_locale", "locales", "allow_non_ascii_local_part"]),
    (
        "signup",
        &[
            "code_length",
            "code_ttl",
            "resend_cooldown",
            "max_sends",
            "max_guesses_per_code",
            "max_guesses_per_signup",
            "session_ttl",
            "proof_ttl",
            "address_sends_per_hour",
            "address_sends_per_day",
            "ip_sends_per_hour",
            "ip_overrides",
            "anonymous_sends_per_hour",
            "blocked_domains",
            "blocked_domains_file",
            "challenge",
        ],
    ),
    ("reset", &["max_lifetime", "link_ttl", "address_sends_per_hour", "notice_sends_per_hour"]),
    ("kinds", EVERY_KEY),
];
const EVERY_KEY: &[&str] = &["*"];

/// One application's settings, with what it inherits filled in.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AppSettings {
    #[serde(skip)]
    pub name: AppName,
    pub signup: SignupSettings,
    pub reset: ResetSettings,
    pub identity: IdentitySettings,
    pub mail: MailSettings,
    pub brand: BrandSettings,
    pub testing: TestingSettings,
    pub events: EventSettings,
    pub kinds: BTreeMap<String, KindSettings>,
    pub hooks: HookSettings,
    /// The top-level `mail.allowed_recipients`, which an application cannot widen.
    #[serde(skip)]
    pub(crate) allowed_in_deployment: Option<List<Recipients>>,
    #[serde(skip)]
    pub outbound: crate::OutboundSettings,
    pub cors_origins: List<CorsOrigin>,
    /// The providers that it may use. `None` means all.
    pub providers: Option<List<String>>,
}

impl AppSettings {
    /// How the operator writes this application's own `setting`.
    pub fn path(&self, setting: &str) -> String {
        match (self.name.is_default(), setting) {
            (true, "cors_origins") => "api.cors_origins".into(),
            (true, "providers") | (false, _) => format!("apps.{}.{setting}", self.name),
            (true, _) => setting.into(),
        }
    }

    pub fn sender(&self) -> anyhow::Result<&Mailbox> {
        self.mail.from.as_ref().with_context(|| format!("the setting {} is required", self.path("mail.from")))
    }

    pub fn may_use(&self, provider: &str) -> bool {
        let is_named = |name: &String| name.eq_ignore_ascii_case(provider);
        self.providers.as_ref().is_none_or(|names| names.iter().any(is_named))
    }

    /// An empty name turns off the file that would be inherited.
    pub fn blocked_domains_file(&self) -> Option<&Path> {
        self.signup.blocked_domains_file.as_deref().filter(|file| !file.as_os_str().is_empty())
    }

    pub fn admits_origin(&self, origin: &str) -> bool {
        self.cors_origins.iter().any(|entry| entry.admits(origin))
    }
}

/// Every application by its name, `default` among them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Apps(BTreeMap<AppName, AppSettings>);

impl Apps {
    pub fn get(&self, name: &AppName) -> Option<&AppSettings> {
        self.0.get(name)
    }

    /// Like [`Self::get`], for a name that an operator has typed.
    pub fn require(&self, name: &AppName) -> anyhow::Result<&AppSettings> {
        self.get(name).with_context(|| {
            let known = Vec::from_iter(self.0.keys().map(AppName::as_str)).join(", ");
            format!("the settings have no table apps.{name}; the applications are: {known}")
        })
    }

    pub fn default_app(&self) -> &AppSettings {
        &self.0[&AppName::default()]
    }

    pub fn iter(&self) -> impl Iterator<Item = &AppSettings> {
        self.0.values()
    }

    pub fn default_first(&self) -> Vec<&AppSettings> {
        let mut all = Vec::from_iter(self.iter());
        all.sort_by_key(|app| !app.name.is_default());
        all
    }

    /// In whose name to check a provider: `preferred`, unless only others may use it.
    pub fn user_of<'a>(&'a self, provider: &str, preferred: &'a AppSettings) -> &'a AppSettings {
        std::iter::once(preferred).chain(self.iter()).find(|app| app.may_use(provider)).unwrap_or(preferred)
    }

    pub fn are_several(&self) -> bool {
        self.0.len() > 1
    }
}

impl Settings {
    /// Names each application, makes `default` from the top-level settings, and hands `outbound` down.
    pub(crate) fn complete_apps(&mut self, is_set: impl Fn(&str) -> bool) {
        let providers = self.apps.0.remove(&AppName::default()).and_then(|table| table.providers);
        let default = AppSettings {
            name: AppName::default(),
            signup: self.signup.clone(),
            reset: self.reset.clone(),
            identity: self.identity.clone(),
            mail: self.mail.clone(),
            brand: self.brand.clone(),
            testing: self.testing.clone(),
            events: self.events.clone(),
            kinds: self.kinds.clone(),
            hooks: self.hooks.clone(),
            allowed_in_deployment: None,
            outbound: self.outbound.clone(),
            cors_origins: self.api.cors_origins.clone(),
            providers,
        };
        self.apps.0.insert(AppName::default(), default);
        for provider in self.providers.values_mut().filter(|provider| provider.proxy.is_none()) {
            provider.proxy.clone_from(&self.outbound.proxy);
        }
        for (name, app) in &mut self.apps.0 {
            app.outbound = self.outbound.clone();
            (app.name, app.allowed_in_deployment) = (name.clone(), self.mail.allowed_recipients.clone());
            let from = app.mail.from.as_ref();
            let otherwise =
                if name.is_default() { from.map(|from| from.address.domain()) } else { Some(name.as_str()) };
            let sender_name = from.and_then(|from| from.name.as_ref()).map(Secret::expose).or(otherwise);
            if let Some(sender_name) = sender_name.filter(|_| !is_set(&app.path("brand.name"))) {
                app.brand.name = sender_name.to_owned();
            }
        }
    }
}

/// Copies what is inherited into each table `apps.NAME`, before the settings get their types.
pub(crate) fn inherit(top: &mut Value) {
    let ValueKind::Table(top) = &mut top.kind else { return };
    let inherited = Vec::from_iter(INHERITED.iter().filter_map(|(section, keys)| {
        let mut table = top.get(*section)?.clone().into_table().ok()?;
        table.retain(|key, _| *keys == EVERY_KEY || keys.contains(&key.as_str()));
        Some((section.to_string(), Value::from(table)))
    }));
    let Some(ValueKind::Table(apps)) = top.get_mut("apps").map(|apps| &mut apps.kind) else { return };
    for (_, app) in apps.iter_mut().filter(|(name, _)| *name != AppName::default().as_str()) {
        if let ValueKind::Table(app) = &mut app.kind {
            fill_in(app, inherited.iter().map(|(section, table)| (section, table)));
        }
    }
}

/// Notes and removes each table `apps.NAME` that cannot stand under its name.
pub(crate) fn leave_out_misnamed(top: &mut Value, mistakes: &mut Mistakes) {
    let ValueKind::Table(top) = &mut top.kind else { return };
    let Some(ValueKind::Table(apps)) = top.get_mut("apps").map(|apps| &mut apps.kind) else { return };
    apps.retain(|written, app| check_name(written, app).map_err(|mistake| mistakes.add(mistake)).is_ok());
}

fn check_name(written: &str, app: &Value) -> anyhow::Result<()> {
    let name: AppName = written.parse().with_context(|| format!("the table apps.{written:?} is invalid"))?;
    // Variables are read in lower case, and would else make a second table of the same application.
    ensure!(name.as_str() == written, "write the table apps.{written} as apps.{name}");
    if let ValueKind::Table(app) = &app.kind
        && let Some(key) = app.keys().find(|key| name.is_default() && *key != "providers")
    {
        bail!("apps.default takes only `providers`; its {key} belongs at the top level of the settings");
    }
    Ok(())
}

fn fill_in<'a>(own: &mut Map<String, Value>, inherited: impl IntoIterator<Item = (&'a String, &'a Value)>) {
    for (key, value) in inherited {
        match (own.get_mut(key).map(|own| &mut own.kind), &value.kind) {
            (None, _) => _ = own.insert(key.clone(), value.clone()),
            // A challenge of its own kind must not be given another vendor's secret.
            (Some(ValueKind::Table(own)), ValueKind::Table(inherited)) if !own.contains_key("kind") => {
                fill_in(own, inherited)
            }
            (Some(_), _) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOP: &str = "
        api.cors_origins = ['https://app.example.com']
        identity = { sender_domains = ['example.com'], link_origins = ['https://app.example.com'] }
        mail = { from = 'hello@example.com', reply_to = 'help@example.com', default_locale = 'es' }
        brand = { name = 'Top', support_url = 'https://example.com/help' }
        signup = { allow_anonymous = true, code_length = 6, max_sends = 3 }
        reset = { link_url = 'https://app.example.com/reset', link_ttl = '1h' }
        kinds.sign_in = { sends_per_hour = 9, send_within = '5m' }
        hooks.supabase = { secret = 'v1,whsec_AAAA', verify_url = 'https://auth.example.com/verify' }
        providers = { main.kind = 'mailpit', spare.kind = 'mailpit' }
    ";

    fn load(apps: &str) -> Result<Settings, String> {
        Settings::from_toml(&format!("{TOP}{apps}")).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn an_application_inherits_limits_and_lifetimes_but_not_who_it_is() {
        let settings = load("apps.zephyr = { signup.max_sends = 7, providers = ['Spare'] }\napps.default.providers = ['main']").unwrap();
        let (zephyr, top) =
            (settings.apps.get(&"zephyr".parse().unwrap()).unwrap(), settings.apps.default_app());
        assert_eq!((zephyr.signup.code_length, zephyr.signup.max_sends, top.signup.max_sends), (6, 7, 3));
        assert_eq!((zephyr.reset.link_ttl.as_secs(), zephyr.mail.default_locale.as_str()), (3600, "es"));
        assert_eq!(zephyr.brand.name, "zephyr");
        let shown = format!("{zephyr:?}");
        assert!(!shown.contains("example.com") && !shown.contains("Top"), "{shown}");
        assert!(
            !zephyr.signup.allow_anonymous && zephyr.mail.from.is_none() && zephyr.mail.reply_to.is_none()
        );
        assert_eq!(
            [zephyr.may_use("main"), zephyr.may_use("spare"), top.may_use("main")],
            [false, true, true]
        );
        assert!(top.admits_origin("https://app.example.com"));
    }

    #[test]
    fn an_application_inherits_each_setting_of_a_kind_that_it_does_not_give() {
        let settings = load("apps.zephyr.kinds.sign_in.sends_per_hour = 2").unwrap();
        let zephyr = settings.apps.get(&"zephyr".parse().unwrap()).unwrap();
        let sign_in = zephyr.kind("sign_in".parse().unwrap());
        assert_eq!((sign_in.sends_per_hour, sign_in.send_within.unwrap().as_secs()), (Some(2), 300));
    }

    #[test]
    fn a_fault_names_the_application_whose_setting_it_is() {
        for (apps, named) in [
            ("apps.zephyr.signup.code_length = 5", "apps.zephyr.signup.code_length"),
            ("apps.zephyr.signup.code_lenght = 6", "apps.zephyr.signup"),
            ("apps.zephyr.mail.from = 'a@example.com'", "apps.zephyr.identity.sender_domains"),
            ("apps.zephyr.reset.link_url = 'https://app.example.com/'", "apps.zephyr.identity.link_origins"),
            ("apps.zephyr.providers = ['mian']", "providers.mian"),
            ("apps.zephyr.kinds.sign_in.sends_per_hour = 0", "apps.zephyr.kinds.sign_in.sends_per_hour"),
            ("apps.zephyr.kinds.sign_in.send_within = '31d'", "apps.zephyr.kinds.sign_in.send_within"),
            ("apps.zephyr.kinds.sign-in.sends_per_hour = 1", "as apps.zephyr.kinds.sign_in"),
            ("apps.zephyr.kinds.signup.sends_per_hour = 1", "apps.zephyr.signup"),
            ("apps.zephyr.hooks.supabase.secret = 's'", "apps.zephyr.hooks.supabase.verify_url"),
            ("apps.zephyr.hooks.supabase.verify_url = 'http://auth.example.org'", "HTTPS"),
            ("apps.zephyr.providers = []", "apps.zephyr.providers"),
            ("apps.Zephyr.brand.name = 'Z'", "as apps.zephyr"),
            ("apps.'a/b'.brand.name = 'Z'", "name is 1 to 40"),
            ("apps.default.brand.name = 'Z'", "top level"),
        ] {
            let error = load(apps).unwrap_err();
            assert!(error.contains(named), "{apps}: {error}");
        }
    }
}
