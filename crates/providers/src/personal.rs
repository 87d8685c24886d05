//! A provider's id and error name for a mail are stored in the clear, so neither may quote its recipient.

use onceword_contracts::{RenderedMail, Secret, SubmitOutcome};

use crate::provider::Submitted;

/// A shorter name turns up in random ids by chance.
const TELLING_CHARS: usize = 5;

/// The recipient's letters and digits, which are the same however the address is quoted or escaped.
pub(crate) struct Personal {
    name: Secret,
    domain: String,
}

impl Personal {
    pub fn of(mail: &RenderedMail) -> Self {
        let untagged = mail.to.address.untagged();
        let name = untagged.expose().rsplit_once('@').map_or("", |(name, _)| name);
        Self {
            name: Secret::new(letters_and_digits(name)),
            domain: letters_and_digits(mail.to.address.domain()),
        }
    }

    pub fn remove_from(&self, mut submitted: Submitted) -> Submitted {
        if let SubmitOutcome::Accepted { provider_message_id } = &mut submitted.outcome {
            provider_message_id.take_if(|id| self.is_quoted_in(id));
        }
        if let Some(reply) = submitted.reply.as_mut().filter(|reply| self.is_quoted_in(reply.code.as_str())) {
            reply.code = reply.code.status_only();
        }
        submitted
    }

    /// A short name counts where it is a word of its own, beside the recipient's domain.
    fn is_quoted_in(&self, text: &str) -> bool {
        let text = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        let name = self.name.expose();
        let plain = letters_and_digits(&text);
        let is_word =
            || text.split(|c: char| !c.is_alphanumeric()).any(|word| word.eq_ignore_ascii_case(name));
        match name.len() >= TELLING_CHARS {
            true => plain.contains(name),
            false => plain.contains(&self.domain) && is_word(),
        }
    }
}

fn letters_and_digits(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
