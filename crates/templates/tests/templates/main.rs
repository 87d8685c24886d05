mod brand;
mod broken;
mod built_in;
mod catalogues;
mod check;
mod compare;
mod designs;
mod expiry_wording;
mod first_release;
mod folder;
mod given;
mod languages;
mod leaks;
mod locales;
mod newest;
mod own_kinds;
mod render;
mod second_version;
mod times;
mod untranslated;

use onceword_contracts::{MailContent, MailKind, MailModel, RenderedMail, Secret};
use onceword_templates::{Circumstances, NEWEST_BUILT_IN, Template, TemplateSource, all_built_in};

fn built_in_source(kind: MailKind) -> TemplateSource {
    onceword_templates::built_in().into_iter().find(|source| source.kind == kind).unwrap()
}

fn built_in_template(kind: MailKind) -> Template {
    Template::compile(&built_in_source(kind)).unwrap()
}

fn source_of(kind: MailKind, version: &str) -> TemplateSource {
    all_built_in().into_iter().find(|source| source.kind == kind && source.version == version).unwrap()
}

fn newest_source(kind: MailKind) -> TemplateSource {
    source_of(kind, NEWEST_BUILT_IN)
}

/// Replaces text that the file must have.
#[track_caller]
fn edited(mut source: TemplateSource, file: &str, from: &str, to: &str) -> TemplateSource {
    let text = source.files.get_mut(file).unwrap();
    assert!(text.contains(from), "{file} has no {from}");
    *text = text.replacen(from, to, 1);
    source
}

fn newest_template(kind: MailKind) -> Template {
    Template::compile(&newest_source(kind)).unwrap()
}

/// As the api does it.
fn mail_in(template: &Template, mut model: MailModel, time_zone: Option<&str>) -> RenderedMail {
    template.localize(&mut model, Circumstances { time_zone, ..Default::default() }).unwrap();
    template.render(&model).unwrap()
}

fn shown(mail: &RenderedMail) -> String {
    format!("Subject: {}\n\n{}\n-----\n{}", mail.subject.expose(), mail.text.expose(), mail.html.expose())
}

#[track_caller]
fn assert_refused(source: &TemplateSource, place: &str, cause: &str) {
    let Err(faults) = onceword_templates::check(source) else {
        panic!("accepted, but expected {place}: {cause}")
    };
    let faults = faults.to_string();
    let is_named = |fault: &str| fault.starts_with(&format!("{place}: ")) && fault.contains(cause);
    assert!(faults.lines().any(is_named), "expected {place}: {cause}, got:\n{faults}");
}

/// A small good version in English, with these files added or replaced.
fn version_with(kind: MailKind, files: &[(&str, &str)]) -> TemplateSource {
    let manifest = format!("kind = \"{kind}\"\nversion = \"v2\"\n[variables]\nname = \"optional\"\n");
    let (text, html) = match kind {
        _ if kind.has_own_code() => {
            ("{{ code }}\n{{ expires_at }}", "<p>{{ code }}</p>\n<p>{{ expires_at }}</p>")
        }
        MailKind::PASSWORD_RESET => (
            "{{ reset_url }}\n{{ expires_at }}",
            "<a href=\"{{ reset_url }}\">Go</a>\n<p>{{ expires_at }}</p>",
        ),
        _ => ("Changed", "<p>Changed</p>"),
    };
    let good = [
        ("manifest.toml", &*manifest),
        ("en/subject.txt", "Hello"),
        ("en/body.txt", text),
        ("en/body.html", html),
    ];
    let files = good.iter().chain(files).map(|(path, text)| (path.to_string(), text.to_string())).collect();
    TemplateSource { kind, version: "v2".to_owned(), files }
}

/// The small good version, with a line added to one file: the third of a body, the second of the subject.
fn version_plus(kind: MailKind, file: &str, line: &str) -> TemplateSource {
    let mut source = version_with(kind, &[]);
    source.files.get_mut(file).unwrap().push_str(&format!("\n{line}"));
    source
}

fn with_link(mut model: MailModel, link: &str) -> MailModel {
    model.content = MailContent::PasswordReset { reset_url: Secret::new(link) };
    model
}

fn with_variable(mut model: MailModel, name: &str, value: &str) -> MailModel {
    model.variables.insert(name.to_owned(), Secret::new(value));
    model
}

const NEEDS_ACCOUNT: (&str, &str) = (
    "manifest.toml",
    "kind = \"password_reset\"\nversion = \"v2\"\n[variables]\naccount = \"required\"\nname = \"optional\"\n",
);
