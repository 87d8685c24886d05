//! Inspects the mail that one model gives.

use std::collections::HashSet;
use std::ops::Range;

use minijinja::{OutputSpanKind, Value};
use onceword_contracts::{Code, MailContent, MailModel, RenderedMail, Secret};

use super::{ATTRIBUTE_PROBE, MARKUP_PROBE, MAX_FAULTS};
use crate::engine::Detail;
use crate::html::{Attribute, Page, links_in_text};
use crate::locale::Locale;
use crate::sample::SAMPLE_TOKEN;
use crate::{Fault, Template, context};

/// One model's mail, beside a twin that has another secret. Whatever differs between them carries the secret,
/// however the template disguised it.
pub(super) struct Trial<'a> {
    template: &'a Template,
    locale: &'a Locale,
    model: &'a MailModel,
    values: Value,
    mail: RenderedMail,
    page: Page,
    twin: RenderedMail,
}

impl<'a> Trial<'a> {
    pub fn render(template: &'a Template, model: &'a MailModel) -> Result<Self, Fault> {
        let mut twin = model.clone();
        match &mut twin.content {
            MailContent::Signup { code, .. } => *code = Code::from_number(86_354_210, code.length()),
            MailContent::PasswordReset { reset_url } => {
                *reset_url = Secret::new(reset_url.expose().replace(SAMPLE_TOKEN, "OTHER_SECRET"));
            }
            MailContent::PasswordChanged => {}
        }
        let mail = template.render_parts(model, Detail::Shown)?;
        Ok(Self {
            template,
            locale: template.locale_of(model),
            model,
            values: template.contexts(model, Detail::Shown)?.1,
            page: Page::read(mail.html.expose()),
            mail,
            twin: template.render_parts(&twin, Detail::Shown)?,
        })
    }

    pub fn faults(&self) -> Vec<Fault> {
        [self.omissions(), self.leaks(), self.markup()].concat()
    }

    fn omissions(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        let bodies = [
            (&self.locale.text, self.mail.text.expose(), Vec::new()),
            (&self.locale.html, self.page.text.as_str(), self.page.links().collect()),
        ];
        for (file, shown, links) in bodies {
            let Some((name, secret)) = context::secret(self.model) else {
                faults.extend(shown.trim().is_empty().then(|| Fault::in_file(file, "the body is empty")));
                continue;
            };
            let mut require = |name: &str, is_there: bool| {
                if !is_there {
                    faults.push(Fault::in_file(
                        file,
                        format!("the body must show `{{{{ {name} }}}}`, unchanged"),
                    ));
                }
            };
            require(name, shown.contains(secret) || links.contains(&secret));
            require("expires_at", shown.contains(&context::instant(self.model.expires_at)));
        }
        faults
    }

    fn leaks(&self) -> Vec<Fault> {
        let Some((name, secret)) = context::secret(self.model) else { return Vec::new() };
        let in_link = match self.model.content {
            MailContent::PasswordReset { .. } => {
                "the link must be `reset_url` alone, with nothing added or changed"
            }
            _ => "`code` is a secret: it must not be part of a link",
        };
        let mut faults = Vec::new();

        let text = self.mail.text.expose();
        let harmless: HashSet<&str> = links_in_text(self.twin.text.expose()).chain([secret]).collect();
        if let Some(link) = links_in_text(text).find(|link| !harmless.contains(link)) {
            let start = link.as_ptr().addr() - text.as_ptr().addr();
            faults.push(self.fault_at(&self.locale.text, start..start + link.len(), in_link));
        }

        let twin = Page::read(self.twin.html.expose());
        let harmless: HashSet<&str> =
            twin.attributes.iter().map(|attribute| attribute.value.as_str()).collect();
        let leaks = self.page.attributes.iter().filter(|attribute| {
            let is_the_link = attribute.is_link && attribute.value.trim() == secret;
            !(is_the_link || is_only_read_out(attribute) || harmless.contains(attribute.value.as_str()))
        });
        for leak in leaks.take(MAX_FAULTS) {
            let in_url =
                format!("`{name}` is a secret: in `{:.40}` it would go to an image's host", leak.name);
            let message = if leak.is_link { in_link } else { &in_url };
            faults.push(self.fault_at(&self.locale.html, leak.bytes.clone(), message));
        }
        faults
    }

    fn markup(&self) -> Vec<Fault> {
        let fault = if let Some(start) = self.mail.html.expose().find(MARKUP_PROBE) {
            let message = "a value is not escaped, so it could add markup; remove `safe` or `autoescape`";
            Some(self.fault_at(&self.locale.html, start..start + MARKUP_PROBE.len(), message))
        } else {
            let added = self.page.attributes.iter().find(|attribute| attribute.name == ATTRIBUTE_PROBE);
            let message = "a value in an attribute needs quotes around it";
            added.map(|added| self.fault_at(&self.locale.html, added.bytes.clone(), message))
        };
        fault.into_iter().collect()
    }

    /// At the expression that wrote these bytes of a body, which may be in a layout or an included file.
    fn fault_at(&self, body: &str, bytes: Range<usize>, message: &str) -> Fault {
        let rendered =
            self.template.engine.get_template(body).and_then(|t| t.render_with_spans(&self.values));
        let spans = rendered.map(|(_, spans)| spans).unwrap_or_default();
        let writer = spans.iter().rfind(|span| {
            let written = span.output_range();
            span.kind() == OutputSpanKind::Expression
                && written.start < bytes.end
                && bytes.start < written.end
        });
        Fault {
            file: writer.map_or(body, |span| span.name()).to_owned(),
            line: writer.map(|span| span.line()),
            message: message.to_owned(),
        }
    }
}

/// Any other attribute is taken to be one that a client may fetch.
fn is_only_read_out(attribute: &Attribute) -> bool {
    ["alt", "aria-label", "title"].contains(&attribute.name.as_str())
}
