//! The editor's fields. Each is saved by itself, so two people get in each other's way only in the same field.

use std::fmt;
use std::str::FromStr;

use onceword_contracts::MailKind;
use onceword_templates::{BrandKey, FRAME, is_shared_sentence};
use sha2::{Digest, Sha256};

use super::draft::{Draft, Mail};
use super::view::View;

#[derive(Clone, PartialEq, Eq)]
pub enum Field {
    /// These two are of every kind of mail.
    Brand(BrandKey),
    Frame,
    /// In the page's language. Without a kind, it is of all that have it in common.
    Sentence(Option<MailKind>, String),
    /// Of the page's kind of mail.
    File(String),
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Brand(key) => write!(f, "brand:{}", key.as_str()),
            Self::Frame => f.write_str("frame:html"),
            Self::Sentence(None, key) => write!(f, "shared:{key}"),
            Self::Sentence(Some(kind), key) => write!(f, "sentence:{kind}:{key}"),
            Self::File(path) => write!(f, "file:{path}"),
        }
    }
}

impl FromStr for Field {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        Ok(match name.split_once(':').ok_or(())? {
            ("brand", "color") => Self::Brand(BrandKey::Color),
            ("brand", "logo_url") => Self::Brand(BrandKey::Logo),
            ("frame", _) => Self::Frame,
            ("shared", key) => Self::Sentence(None, key.into()),
            ("sentence", rest) => {
                let (kind, key) = rest.split_once(':').ok_or(())?;
                Self::Sentence(Some(kind.parse().map_err(drop)?), key.into())
            }
            ("file", path) => Self::File(path.into()),
            _ => return Err(()),
        })
    }
}

/// Stands for the text that a field had when the page got it.
pub fn mark_of(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

impl Field {
    pub fn of_sentence(kind: MailKind, key: String) -> Self {
        Self::Sentence((!is_shared_sentence(kind, &key)).then_some(kind), key)
    }

    fn is_in(&self, mail: &Mail, view: &View) -> bool {
        match self {
            Self::Brand(_) => true,
            Self::Frame => mail.source().takes_frame(),
            Self::File(_) => Some(mail.kind()) == view.kind,
            Self::Sentence(kind, key) => {
                kind.map_or_else(|| is_shared_sentence(mail.kind(), key), |kind| kind == mail.kind())
                    && mail.has_language(&view.locale)
                    && (mail.sentence_keys().contains(key)
                        || mail.durations(&view.locale).iter().any(|it| it.key == *key))
            }
        }
    }

    /// That of the page's kind of mail, or else of the first that has the field. `None` if none has.
    pub fn text(&self, draft: &Draft, view: &View) -> Option<String> {
        let mut mails = [draft.mail(view.kind)].into_iter().chain(&draft.mails);
        let source = mails.find(|mail| self.is_in(mail, view))?.source();
        Some(match self {
            Self::Brand(key) => source.brand(*key),
            Self::Frame => source.files[FRAME].clone(),
            Self::Sentence(_, key) => source.phrases(&view.locale).get(key).unwrap_or_default(),
            Self::File(path) => source.files.get(path)?.clone(),
        })
    }

    /// What was typed, as it is kept. The error says why it cannot be.
    pub fn read(&self, typed: &str) -> Result<String, String> {
        let typed = typed.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        match self {
            Self::Brand(key) => key.read(&typed).map_err(str::to_owned),
            Self::Sentence(..) => Ok(typed.replace('\n', " ").trim().to_owned()),
            Self::Frame | Self::File(_) => Ok(typed),
        }
    }

    /// `text` is what [`Self::read`] gave.
    pub fn write(&self, draft: &mut Draft, view: &View, text: &str) -> Result<(), String> {
        let written = draft.edit(
            |mail| self.is_in(mail, view),
            |source| match self {
                Self::Brand(key) => source.set_brand(*key, text),
                Self::Frame => source.set_file(FRAME, text),
                Self::Sentence(_, key) => source.set_sentence(&view.locale, key, text),
                Self::File(path) => source.set_file(path, text),
            },
        );
        written.map_err(|fault| fault.message)
    }
}
