//! Rules that a setting's type cannot express.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use humantime_serde::re::humantime::format_duration;

use crate::mistakes::require;
use crate::{
    AppSettings, BackEnd, BrandSettings, ENCODING_ADVICE, LONGEST_LIFE, Mistakes, OnNotFound, Settings,
    SmtpSettings, has_stray_at_sign, link_with_token, parse_link,
};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_hours(24);
const TEN_YEARS: Duration = Duration::from_hours(24 * 3653);
const MOMENT: Duration = Duration::from_millis(10);
pub(crate) const MAX_COUNT: u32 = i32::MAX as u32;

impl Settings {
    pub(crate) fn check(&self, mistakes: &mut Mistakes, is_written: impl Fn(&str) -> bool) {
        self.check_counts(mistakes);
        self.check_durations(mistakes);
        // `default` first, because the others would be blamed for a fault that they inherit.
        for app in self.apps.default_first() {
            let mut of_app = Mistakes::default();
            app.check(self, &mut of_app);
            mistakes.add_own(of_app, &format!("apps.{}.", app.name), &is_written);
        }
        self.check_providers(mistakes);
        mistakes.note(self.check_provider_lists());
        self.console.check(&self.apps, mistakes);
        let cert = self.api.tls_cert.is_some();
        let key = self.api.tls_key.is_some();
        require!(mistakes, cert == key, "the settings api.tls_cert and api.tls_key must be set together");
    }

    /// Only the api needs this, so it is no part of loading. No default is right: trusting a proxy that is not there
    /// lets callers choose their address, and not trusting one puts them all in one quota.
    pub fn check_trusted_proxies(&self) -> anyhow::Result<()> {
        let is_unsaid =
            self.api.trusted_proxies.is_none() && !self.api.listen.ip().to_canonical().is_loopback();
        match self.apps.iter().find(|app| is_unsaid && app.signup.allow_anonymous) {
            Some(app) => bail!(
                "{} is on and api.listen is not on loopback, so the api must know its proxies. Under [api], add \
                 `trusted_proxies = [\"10.0.0.0/8\"]` with their addresses, or `trusted_proxies = []` if there is none",
                app.path("signup.allow_anonymous")
            ),
            None => Ok(()),
        }
    }

    /// Whoever holds a provider's account can read the links that pass through it.
    fn check_provider_lists(&self) -> anyhow::Result<()> {
        let (listing, others): (Vec<_>, Vec<_>) = self.apps.iter().partition(|app| app.providers.is_some());
        let Some((first, other)) = listing.first().zip(others.first()) else { return Ok(()) };
        let is_unclaimed = |name: &&String| !listing.iter().any(|app| app.may_use(name));
        let unclaimed = Vec::from_iter(self.providers.keys().filter(is_unclaimed));
        let suggested = if unclaimed.is_empty() { self.providers.keys().collect() } else { unclaimed };
        bail!(
            "the setting {} is set, so every application must list the providers that may carry its mail. Add \
             `providers = {suggested:?}` under [apps.{}]",
            first.path("providers"),
            other.name
        )
    }

    fn check_counts(&self, mistakes: &mut Mistakes) {
        [
            ("database.pool_size", self.database.pool_size, 1..=1000),
            ("api.max_in_flight", self.api.max_in_flight.try_into().unwrap_or(u32::MAX), 1..=100_000),
            ("relay.batch_size", self.relay.batch_size, 1..=10_000),
            ("sender.concurrency", self.sender.concurrency.into(), 1..=2000),
            ("sender.circuit_threshold", self.sender.circuit_threshold, 1..=MAX_COUNT),
        ]
        .into_iter()
        .for_each(|(name, value, range)| mistakes.note(check_count(name, value, range)));
    }

    fn check_durations(&self, mistakes: &mut Mistakes) {
        let sender = &self.sender;
        [
            ("database.timeout", self.database.timeout, MOMENT..=DAY),
            ("relay.rescue_after", self.relay.rescue_after, MOMENT..=DAY),
            ("sender.retry_base", sender.retry_base, MOMENT..=DAY),
            ("sender.retry_cap", sender.retry_cap, sender.retry_base..=DAY),
            ("sender.circuit_cooldown", sender.circuit_cooldown, MOMENT..=DAY),
            ("sender.unresolved_after", sender.unresolved_after, SECOND..=DAY),
            ("suppression.bounce_ttl", self.suppression.bounce_ttl, SECOND..=TEN_YEARS),
            ("suppression.complaint_ttl", self.suppression.complaint_ttl, SECOND..=TEN_YEARS),
            ("retention.messages", self.retention.messages, SECOND..=TEN_YEARS),
            ("retention.refusals", self.retention.refusals, SECOND..=TEN_YEARS),
            ("retention.events", self.retention.events, SECOND..=TEN_YEARS),
            ("retention.console_log", self.retention.console_log, SECOND..=TEN_YEARS),
            ("console.session_ttl", self.console.session_ttl, SECOND * 60..=DAY * 30),
        ]
        .into_iter()
        .for_each(|(name, value, range)| mistakes.note(check_duration(name, value, range)));
    }

    fn check_providers(&self, mistakes: &mut Mistakes) {
        for (name, provider) in &self.providers {
            // The name is part of a URL, and of variables, whose names are read in lower case.
            let is_plain = name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'));
            require!(mistakes, is_plain, "the name of providers.{name} may hold only a-z, 0-9, _ and -");
            let sns_url = if let BackEnd::Ses(ses) = &provider.back_end { &ses.sns_url } else { &None };
            for (key, url) in [("url", &provider.url), ("sns_url", sns_url)] {
                require!(
                    mistakes,
                    !url.as_ref().is_some_and(|url| has_stray_at_sign(url.as_str())),
                    "the setting providers.{name}.{key} has an @ after its host; {ENCODING_ADVICE}"
                );
            }
            mistakes.note(check_duration(
                &format!("providers.{name}.timeout"),
                provider.timeout,
                MOMENT..=SECOND * 300,
            ));
            let settle_time = provider.settle_time.unwrap_or_default();
            mistakes.note(check_duration(
                &format!("providers.{name}.settle_time"),
                settle_time,
                Duration::ZERO..=DAY,
            ));
            if let Some(after) = provider.fail_over_unknown_after {
                let setting = format!("providers.{name}.fail_over_unknown_after");
                mistakes.note(check_duration(&setting, after, Duration::ZERO..=DAY));
                require!(
                    mistakes,
                    provider.on_not_found != OnNotFound::Hold,
                    "the setting {setting} risks a second copy, which on_not_found = \"hold\" forbids; remove one"
                );
            }
            if let BackEnd::Smtp(SmtpSettings { max_connections: Some(count), .. }) = &provider.back_end {
                require!(
                    mistakes,
                    (1..=1000).contains(count),
                    "the setting providers.{name}.max_connections must be 1 to 1000"
                );
            }
            require!(
                mistakes,
                provider.max_per_second.is_none_or(|rate| (0.1..=1e6).contains(&rate)),
                "the setting providers.{name}.max_per_second must be 0.1 to 1000000"
            );
        }
    }
}

impl AppSettings {
    fn check(&self, deployment: &Settings, mistakes: &mut Mistakes) {
        self.check_counts(mistakes);
        self.check_durations(mistakes);
        mistakes.note(self.check_sender());
        mistakes.note(self.check_reset_link());
        self.check_brand(mistakes);
        self.check_testing(mistakes);
        self.check_kinds(mistakes);
        self.hooks.supabase.check(&self.path("hooks.supabase"), mistakes);
        self.signup.challenge.check(&self.path("signup.challenge"), mistakes);
        self.events.check(&self.path("events"), mistakes);
        require!(
            mistakes,
            self.events.webhook_url.is_none() || deployment.retention.events >= DAY * 2,
            "the setting retention.events must be at least 2 days with a webhook, whose posts are retried for over a day"
        );
        let (Some(providers), setting) = (&self.providers, self.path("providers")) else { return };
        require!(
            mistakes,
            !providers.is_empty(),
            "the setting {setting} is empty; name the providers that the application may use"
        );
        for name in providers.iter() {
            require!(
                mistakes,
                deployment.providers.contains_key(&name.to_ascii_lowercase()),
                "the setting {setting} names {name}, but there is no table providers.{name}"
            );
        }
    }

    fn check_counts(&self, mistakes: &mut Mistakes) {
        let Self { signup, reset, .. } = self;
        [
            ("signup.code_length", signup.code_length, 6..=12),
            ("signup.max_sends", signup.max_sends, 1..=1000),
            ("signup.max_guesses_per_code", signup.max_guesses_per_code, 1..=MAX_COUNT),
            ("signup.max_guesses_per_signup", signup.max_guesses_per_signup, 1..=MAX_COUNT),
            ("signup.address_sends_per_hour", signup.address_sends_per_hour, 1..=MAX_COUNT),
            ("signup.address_sends_per_day", signup.address_sends_per_day, 1..=MAX_COUNT),
            ("signup.ip_sends_per_hour", signup.ip_sends_per_hour, 1..=MAX_COUNT),
            ("signup.anonymous_sends_per_hour", signup.anonymous_sends_per_hour, 1..=MAX_COUNT),
            ("reset.address_sends_per_hour", reset.address_sends_per_hour, 1..=MAX_COUNT),
            ("reset.notice_sends_per_hour", reset.notice_sends_per_hour, 1..=MAX_COUNT),
        ]
        .into_iter()
        .for_each(|(name, value, range)| mistakes.note(check_count(&self.path(name), value, range)));
    }

    fn check_durations(&self, mistakes: &mut Mistakes) {
        let Self { signup, reset, .. } = self;
        [
            ("signup.code_ttl", signup.code_ttl, SECOND..=DAY),
            ("signup.resend_cooldown", signup.resend_cooldown, Duration::ZERO..=DAY),
            ("signup.session_ttl", signup.session_ttl, SECOND..=DAY * 30),
            ("signup.proof_ttl", signup.proof_ttl, SECOND..=DAY),
            ("signup.challenge.timeout", signup.challenge.timeout, MOMENT..=SECOND * 300),
            ("events.webhook_timeout", self.events.webhook_timeout, MOMENT..=SECOND * 60),
            ("reset.max_lifetime", reset.max_lifetime, SECOND..=LONGEST_LIFE),
            ("reset.link_ttl", reset.link_ttl, SECOND..=LONGEST_LIFE),
        ]
        .into_iter()
        .for_each(|(name, value, range)| mistakes.note(check_duration(&self.path(name), value, range)));
    }

    fn check_sender(&self) -> anyhow::Result<()> {
        if let Some(from) = &self.mail.from {
            ensure!(
                self.identity.allows_sender(from),
                "the setting {} is at {}, which {} does not list",
                self.path("mail.from"),
                from.address.domain(),
                self.path("identity.sender_domains")
            );
        }
        Ok(())
    }

    fn check_reset_link(&self) -> anyhow::Result<()> {
        if let Some(link) = &self.reset.link_url {
            let setting = self.path("reset.link_url");
            let link = parse_link(link).and_then(|link| link_with_token(&link, "").map(|_| link));
            let link = link.with_context(|| format!("the setting {setting} is invalid"))?;
            ensure!(
                self.identity.allows_link(&link),
                "the setting {setting} is at {}, which {} does not list",
                link.origin().ascii_serialization(),
                self.path("identity.link_origins")
            );
        }
        Ok(())
    }

    fn check_brand(&self, mistakes: &mut Mistakes) {
        let name = &self.brand.name;
        let brand = self.path("brand");
        let is_one_line = !name.trim().is_empty() && !name.contains(char::is_control);
        require!(
            mistakes,
            is_one_line && name.len() <= 200,
            "the setting {brand}.name must be one line of 1 to 200 bytes"
        );
        let BrandSettings { logo_url, support_url, site_url, .. } = &self.brand;
        for (name, url) in [("logo_url", logo_url), ("support_url", support_url), ("site_url", site_url)] {
            if let Some(url) = url.as_ref().filter(|url| name != "support_url" || url.scheme() != "mailto") {
                mistakes.note(
                    parse_link(url.as_str())
                        .with_context(|| format!("the setting {brand}.{name} is invalid")),
                );
            }
        }
    }
}

pub(crate) fn check_count(name: &str, value: u32, range: RangeInclusive<u32>) -> anyhow::Result<()> {
    ensure!(range.contains(&value), "the setting {name} must be {} to {}", range.start(), range.end());
    Ok(())
}

pub(crate) fn check_duration(
    name: &str,
    value: Duration,
    range: RangeInclusive<Duration>,
) -> anyhow::Result<()> {
    let least = format_duration(*range.start());
    let most = format_duration(*range.end());
    ensure!(range.contains(&value), "the setting {name} must be {least} to {most}");
    Ok(())
}
