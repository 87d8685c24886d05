use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::Secret;

/// A signup code: ASCII digits only.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Code(Secret);

impl Code {
    /// Reads a code as people type or paste it. `None` unless only digits are left.
    pub fn parse(typed: &str) -> Option<Self> {
        let digits: String = typed.nfkc().filter(|c| !is_separator(*c)).collect();
        let is_code = !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit());
        is_code.then(|| Self(Secret::new(digits)))
    }

    /// `number` with leading zeros.
    pub fn from_number(number: u64, length: usize) -> Self {
        Self(Secret::new(format!("{number:0length$}")))
    }

    pub fn length(&self) -> usize {
        self.expose().len()
    }

    pub fn expose(&self) -> &str {
        self.0.expose()
    }
}

/// Spaces and hyphens, with the dashes and zero-width spaces that mail clients put in their place.
fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{200B}' | '\u{FEFF}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_and_full_width_codes_equal_the_clean_one() {
        for typed in [" 0123 4567\n", "0123-4567", "０１２３　４５６７", "0123\u{2011}4567", "0123\u{a0}4567"]
        {
            assert_eq!(Code::parse(typed), Some(Code::from_number(1_234_567, 8)), "{typed:?}");
        }
    }

    #[test]
    fn other_text_is_no_code() {
        for typed in ["", " - ", "O1234567", "0123.4567"] {
            assert_eq!(Code::parse(typed), None, "{typed:?}");
        }
    }
}
