//! Checks of the settings that keep mail or signups back. It mentions only those that are on.

use onceword_domain::BlockedDomains;
use onceword_settings::{AppSettings, SecretSetting, Settings};
use onceword_templates::{Template, all_built_in};

use super::{Findings, Outcome, Status, ok};

pub fn check(settings: &Settings, app: &AppSettings, findings: &mut Findings) {
    let notices = settings.staging_notices();
    if !notices.is_empty() {
        let codes = settings.apps.iter().try_for_each(|app| app.test_code().map(drop));
        findings.add("staging and tests", codes.map(|()| (Status::Warning, notices.join("; "))));
    }
    if let Some(file) = app.blocked_domains_file() {
        let list = BlockedDomains::read(file, &app.path("signup.blocked_domains_file"));
        findings.add("blocked domains", list.and_then(blocked_domains));
    }
    let unknown = unknown_locales(app);
    if !unknown.is_empty() {
        let setting = app.path("mail.locales");
        let unknown = unknown.join(", ");
        let detail =
            format!("{setting} names {unknown}, which no built-in mail has; only a version of your own can");
        findings.add("languages", Ok((Status::Warning, detail)));
    }
    if let Some(kind) = app.signup.challenge.kind.filter(|_| app.signup.challenge.verifier_url().is_some()) {
        let secret =
            SecretSetting::require(&app.signup.challenge.secret, &app.path("signup.challenge.secret"));
        let detail = format!(
            "an anonymous start must pass {kind}; only a real token can show that the secret is right"
        );
        findings.add("challenge", secret.map_err(Into::into).and(ok(detail)));
    }
}

fn blocked_domains(list: BlockedDomains) -> Outcome {
    let read = format!("the file has {} domains", list.count());
    list.warning().map_or(ok(&read), |warning| Ok((Status::Warning, format!("{read}; {warning}"))))
}

/// A tag that fits no language falls back to the one that is wished for next, whichever that is.
fn unknown_locales(app: &AppSettings) -> Vec<&str> {
    let Some(Ok(newest)) = all_built_in().last().map(Template::compile) else { return Vec::new() };
    let fits_none = |tag: &&str| ["en", "ja"].iter().all(|next| newest.resolve_locale(&[tag, next]) == *next);
    app.mail.locales.iter().map(String::as_str).filter(fits_none).collect()
}
