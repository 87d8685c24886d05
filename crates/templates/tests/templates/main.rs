mod built_in;
mod check;
mod compare;
mod folder;
mod render;

use onceword_contracts::{MailContent, MailKind, MailModel, Secret};
use onceword_templates::{Template, TemplateSource};

fn built_in_source(kind: MailKind) -> TemplateSource {
    onceword_templates::built_in().into_iter().find(|source| source.kind == kind).unwrap()
}

fn built_in_template(kind: MailKind) -> Template {
    Template::compile(&built_in_source(kind)).unwrap()
}

/// A small good version in English, with these files added or replaced.
fn version_with(kind: MailKind, files: &[(&str, &str)]) -> TemplateSource {
    let manifest = format!("kind = \"{kind}\"\nversion = \"v2\"\n[variables]\nname = \"optional\"\n");
    let (text, html) = match kind {
        MailKind::Signup => ("{{ code }}\n{{ expires_at }}", "<p>{{ code }}</p>\n<p>{{ expires_at }}</p>"),
        MailKind::PasswordReset => (
            "{{ reset_url }}\n{{ expires_at }}",
            "<a href=\"{{ reset_url }}\">Go</a>\n<p>{{ expires_at }}</p>",
        ),
        MailKind::PasswordChanged => ("Changed", "<p>Changed</p>"),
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
