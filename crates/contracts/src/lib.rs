//! What the services, their callers and the broker agree on. This crate does no I/O.

// For `text_enum!`, which names strum by one path in every crate.
extern crate self as onceword_contracts;
#[doc(hidden)]
pub use strum;

mod address;
mod app_name;
mod attempt;
mod characters;
mod code;
mod color;
mod envelope;
mod given;
mod held_keys;
mod kind;
mod mail;
mod mailbox_host;
mod message;
mod pasted;
mod problem;
mod secret;
mod text_enum;

pub mod events;
pub mod lookup;
pub mod reset;
pub mod send;
pub mod signup;
pub mod strict_json;

pub use address::{Address, AddressError, Mailbox};
pub use app_name::{AppName, AppNameError};
pub use attempt::{
    AttemptId, Disposition, Feedback, LookupOutcome, ProviderCode, Reconciliation, SubmitOutcome,
};
pub use code::Code;
pub use color::BrandColor;
pub use envelope::Envelope;
pub use given::{GivenCode, GivenCodeError, GivenMail};
pub use held_keys::HeldKeys;
pub use kind::{Holds, KindNameError, MailKind};
pub use mail::{Brand, MailContent, MailModel, Palette, RenderedMail, Variables, Wording};
pub use mailbox_host::MailboxHost;
pub use message::{MessageState, Queue, Reason};
pub use pasted::PastedError;
pub use problem::{ErrorCode, Layer, NextAction, Problem};
pub use secret::Secret;
pub use text_enum::UnknownName;

/// An instant in UTC.
pub type Timestamp = chrono::DateTime<chrono::Utc>;

text_enum! {
    /// What an API key may do.
    pub enum Scope {
        Signup = "signup",
        Reset = "reset",
        Send = "send",
        Messages = "messages",
        Events = "events",
    }
}
