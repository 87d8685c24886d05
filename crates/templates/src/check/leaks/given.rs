//! What the values of `context` and the sentences of `filling` can be, in one locale.

use std::collections::BTreeSet;

use onceword_contracts::MailKind;

use super::shape::{Form, Secret, Shape, Unknown};
use crate::Template;
use crate::context::{COLORS, Part};
use crate::locale::Locale;
use crate::sentence::{Placeholder, Sentence};

pub(super) struct Given<'a> {
    kind: MailKind,
    link_names: &'static [&'static str],
    has_code: bool,
    pub locale: &'a Locale,
    pub secret: Secret,
    part: Part,
    pub duration: Shape<'a>,
}

impl<'a> Given<'a> {
    pub fn new(template: &Template, locale: &'a Locale, secret: Secret, part: Part) -> Self {
        let mut given = Self {
            kind: template.kind(),
            link_names: template.link_names(),
            has_code: template.may_have_code(),
            locale,
            secret,
            part,
            duration: Shape::harmless(),
        };
        // What the locale does not word itself comes from a built-in catalogue.
        let own = locale.catalogues.own_durations().map(|sentence| given.filled(sentence));
        given.duration = Shape::one_of(own.chain([Shape::harmless()]));
        given
    }

    pub fn value(&self, name: &str) -> Option<Shape<'a>> {
        Some(match name {
            "code" if self.secret != Secret::Link => Form::Secret(self.secret).into(),
            "code" if self.has_code => Shape::harmless(),
            _ if self.link_names.contains(&name) => match self.secret {
                Secret::Link => Form::Secret(Secret::Link).into(),
                Secret::Code | Secret::GivenCode => Shape::anything(),
            },
            "t" => Form::Group("t").into(),
            "brand" => Form::Group("brand").into(),
            "variables" => Form::List(Shape::anything()).into(),
            "recipient" | "new_email_hint" => Shape::anything(),
            "site_url" => setting_url(),
            "greeting_name" => Form::Unknown(Unknown::Name).into(),
            "locale" => Form::Literal(&self.locale.tag).into(),
            "dir" => Shape::one_of(["ltr", "rtl"].map(|dir| Form::Literal(dir).into())),
            "duration" => self.duration.clone(),
            "code_label" | "expires_at" | "local_expires_at" | "local_requested_at" | "only_newest_link"
            | "requested_at" => Shape::harmless(),
            _ => return None,
        })
    }

    pub fn member(&self, group: &str, key: &str) -> Shape<'a> {
        match (group, key) {
            ("brand", "name") => Form::Unknown(Unknown::Name).into(),
            ("brand", _) if COLORS.contains(&key) => Shape::harmless(),
            ("brand", _) => setting_url(),
            _ => match self.locale.catalogues.sentence(self.kind, key).map(|it| self.filled(it)) {
                Some(sentence) if self.part == Part::Html && key != "subject" => {
                    sentence.written(true).safe()
                }
                sentence => sentence.unwrap_or_else(Shape::empty),
            },
        }
    }

    pub fn keys(&self, group: &str) -> BTreeSet<&'a str> {
        match group {
            "brand" => ["name", "logo_url", "support_url"].into_iter().chain(COLORS).collect(),
            _ => self.locale.catalogues.keys(self.kind).collect(),
        }
    }

    /// Without the tags and the direction marks around a placeholder, which end no word.
    fn filled(&self, sentence: &'a Sentence) -> Shape<'a> {
        let mut parts = Vec::new();
        for (words, placeholder) in &sentence.pieces {
            parts.push(Form::Literal(words.as_str(Part::Text)).into());
            parts.push(match placeholder {
                Placeholder::Brand | Placeholder::Name => Form::Unknown(Unknown::Name).into(),
                Placeholder::Address | Placeholder::Variable(_) => Shape::anything(),
                Placeholder::Duration => self.duration.clone(),
                Placeholder::Count | Placeholder::Label | Placeholder::Time => Shape::harmless(),
            });
        }
        parts.push(Form::Literal(sentence.end.as_str(Part::Text)).into());
        Shape::sequence(parts)
    }
}

/// The operator's URLs hold no markup, even if they are printed with `safe`.
fn setting_url<'a>() -> Shape<'a> {
    Form::Escaped(Shape::anything()).into()
}
