//! Inspects the mail that one model gives.

use std::ops::Range;
use std::sync::Arc;

use minijinja::{OutputSpanKind, Value};
use onceword_contracts::{MailModel, RenderedMail};

use crate::context::{Part, Values};
use crate::engine::Detail;
use crate::html::{Attribute, Page};
use crate::locale::Locale;
use crate::variations::{ATTRIBUTE_PROBE, MARKUP_PROBE};
use crate::{Fault, Template};

pub(super) struct Trial<'a> {
    template: &'a Template,
    locale: &'a Locale,
    model: &'a MailModel,
    values: Arc<Values>,
    mail: RenderedMail,
    /// With what only some clients read.
    page: Page,
}

impl<'a> Trial<'a> {
    pub fn render(template: &'a Template, model: &'a MailModel) -> Result<Self, Fault> {
        let mail = template.render_parts(model, Detail::Shown)?;
        Ok(Self {
            template,
            locale: template.locale_of(model),
            model,
            values: template.values(model, Detail::Shown)?,
            page: Page::read_all(mail.html.expose()),
            mail,
        })
    }

    pub fn faults(&self) -> Vec<Fault> {
        [self.omissions(), self.markup(), Vec::from_iter(self.wrong_direction())].concat()
    }

    fn wrong_direction(&self) -> Option<Fault> {
        let is_right_to_left = self.values.get("dir")?.as_str() == Some("rtl");
        let is_said = self.page.attributes.iter().any(|it| it.name == "dir" && it.value == "rtl");
        let message = "languages such as Arabic would run from left to right; \
                       put `lang=\"{{ locale }}\" dir=\"{{ dir }}\"` into the `<body>` tag";
        let is_shared = self.locale.shares_files() && !self.locale.catalogues.is_empty();
        (is_shared && is_right_to_left && !is_said).then(|| Fault::in_file(&self.locale.html, message))
    }

    fn omissions(&self) -> Vec<Fault> {
        let html = self.mail.html.expose();
        let omitted_from = |page: &Page| self.omitted(&page.text, &Vec::from_iter(page.links()));
        let page = Page::read(html);
        let mut in_html = omitted_from(&page);
        if in_html.is_empty() && self.hides_its_point(page.without_hidden(html).as_ref().unwrap_or(&page)) {
            in_html.push(
                "the mail's own text is in a part that the design hides, such as a preheader; \
                 move it to where readers see it"
                    .into(),
            );
        }
        if in_html.is_empty()
            && let Some(page) = Page::read_as_outlook(html)
        {
            let remedy = "in Outlook too, which skips a section such as `[if !mso]`";
            in_html.extend(omitted_from(&page).into_iter().map(|message| format!("{message}, {remedy}")));
        }
        let in_text = self.omitted(self.mail.text.expose(), &[]);
        let placed =
            |file, messages: Vec<String>| messages.into_iter().map(move |it| Fault::in_file(file, it));
        placed(&self.locale.text, in_text).chain(placed(&self.locale.html, in_html)).collect()
    }

    fn hides_its_point(&self, shown: &Page) -> bool {
        let intro = self.locale.catalogues.sentence(self.template.kind(), "intro");
        let lost_intro = intro
            .is_some_and(|it| it.place_in(&shown.text).is_none() && it.place_in(&self.page.text).is_some());
        let is_notice = self.model.content.code().or(self.model.content.link()).is_none();
        is_notice && lost_intro || !self.omitted(&shown.text, &Vec::from_iter(shown.links())).is_empty()
    }

    /// A message for each thing that a body must show, and this one does not.
    fn omitted(&self, shown: &str, links: &[&str]) -> Vec<String> {
        let content = &self.model.content;
        let code = content.code().map(|code| ("code", code));
        let link = content.link().map(|link| (self.template.link_names()[0], link));
        if code.is_none() && link.is_none() {
            return Vec::from_iter(shown.trim().is_empty().then(|| "the body is empty".to_owned()));
        }
        let shows = |name| {
            self.values
                .get(name)
                .and_then(Value::as_str)
                .is_some_and(|it| !it.is_empty() && shown.contains(it))
        };
        let mut omitted = Vec::new();
        let beside =
            if code.is_some() && link.is_some() { ", also in a mail with a code and a link" } else { "" };
        for (name, value) in code.into_iter().chain(link) {
            if !shown.contains(value) && !links.contains(&value) {
                omitted.push(format!("the body must show `{{{{ {name} }}}}`, unchanged{beside}"));
            }
        }
        // A code's page counts down, but a link may be opened days later.
        let is_code = link.is_none();
        let has_expiry = shows("expires_at") || shows("local_expires_at") || is_code && shows("duration");
        if self.template.shows_expiry(content) && !has_expiry {
            let or_duration = if is_code { " or `{{ duration }}`" } else { "" };
            omitted.push(format!(
                "the body must show `{{{{ expires_at }}}}` or `{{{{ local_expires_at }}}}`{or_duration}, unchanged"
            ));
        }
        omitted
    }

    fn markup(&self) -> Vec<Fault> {
        let fault = if let Some(start) = self.mail.html.expose().find(MARKUP_PROBE) {
            let message = "a value is not escaped, so it could add markup; remove `safe` or `autoescape`";
            Some(self.fault_at(start..start + MARKUP_PROBE.len(), message))
        } else if let Some(sentence) =
            self.page.attributes.iter().find(|it| self.holds_a_sentences_markup(it))
        {
            let message = "a sentence with a placeholder may hold markup, so it cannot be in an attribute";
            Some(self.fault_at(sentence.bytes.clone(), message))
        } else {
            let added = self.page.attributes.iter().find(|attribute| attribute.name == ATTRIBUTE_PROBE);
            let message =
                "a value in an attribute needs quotes around it; if a minifier removes them, turn that off";
            added.map(|added| self.fault_at(added.bytes.clone(), message))
        };
        fault.into_iter().collect()
    }

    fn holds_a_sentences_markup(&self, attribute: &Attribute) -> bool {
        !self.locale.catalogues.is_empty()
            && ["<b>", "<b dir=", "<span dir="].iter().any(|tag| attribute.value.contains(tag))
    }

    /// At the expression that wrote these bytes of the HTML, which may be in a layout or an included file.
    fn fault_at(&self, bytes: Range<usize>, message: &str) -> Fault {
        let body = self.locale.html.as_str();
        let values = self.values.for_part(Part::Html);
        let rendered = self.template.engine.get_template(body).and_then(|t| t.render_with_spans(values));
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
