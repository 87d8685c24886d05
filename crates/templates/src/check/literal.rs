//! What a template's files say by themselves, apart from their tags.

use minijinja::machinery::{Token, tokenize};

use crate::{Fault, TemplateSource};

/// Stands for each byte of a tag.
pub(super) const FILLER: char = '\u{1}';

pub(super) struct Literal<'a> {
    pub path: &'a str,
    /// As long as the file, and with the same lines.
    pub text: String,
}

impl<'a> Literal<'a> {
    pub fn of_files(source: &'a TemplateSource) -> Vec<Self> {
        let templates = source.files.iter().filter(|(path, _)| !path.ends_with(".toml"));
        templates.map(|(path, text)| Self::of(path, text)).collect()
    }

    fn of(path: &'a str, written: &str) -> Self {
        let mut text =
            String::from_iter(written.bytes().map(|byte| if byte == b'\n' { '\n' } else { FILLER }));
        for (token, span) in tokenize(written, false, Default::default()).map_while(Result::ok) {
            let bytes = span.start_offset as usize..span.end_offset as usize;
            if let (Token::TemplateData(_), Some(data)) = (token, written.get(bytes.clone())) {
                text.replace_range(bytes, data);
            }
        }
        Self { path, text }
    }

    pub fn is_html(&self) -> bool {
        self.path.ends_with(".html")
    }

    pub fn fault_at(&self, offset: usize, message: impl std::fmt::Display) -> Fault {
        Fault::after(self.path, &self.text.as_bytes()[..offset.min(self.text.len())], message)
    }
}
