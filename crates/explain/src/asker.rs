//! Who can have a mail sent again. Advice depends on it: nobody can ask for a notice.

use onceword_contracts::MailKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    Person,
    Inviter,
    Nobody,
    /// Of an operator's own kind, only the application knows.
    Application,
}

impl Asker {
    pub fn of(kind: MailKind) -> Self {
        match kind.as_str() {
            _ if kind.has_own_code() => Self::Person,
            "password_reset" | "sign_in" | "verify_address" | "confirm_action" => Self::Person,
            "invitation" => Self::Inviter,
            "password_changed" | "email_changed" | "security_notice" | "account_exists" | "no_account" => {
                Self::Nobody
            }
            _ => Self::Application,
        }
    }

    pub fn for_operator(self) -> &'static str {
        match self {
            Self::Person => "Have the person ask for a new mail.",
            Self::Inviter => "Have the invitation sent again.",
            Self::Nobody => "It is only a notice, so tell the person in another way if it matters.",
            Self::Application => "Have the application send it again, if it is still needed.",
        }
    }

    pub fn for_customer(self) -> &'static str {
        match self {
            Self::Person => "Please ask for a new email.",
            Self::Inviter => "Please ask whoever invited you to do so again.",
            Self::Nobody => "It was only a notice, with no code or link that you need.",
            Self::Application => "If you still need it, tell us.",
        }
    }
}
