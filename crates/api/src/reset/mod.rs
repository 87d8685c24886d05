//! Password reset: the command that mails an application's link, and the links that Onceword owns.

mod command;
mod completion;
mod issue;
mod tokens;

pub use command::send;
pub use completion::{complete, complete_email_change};
pub use issue::issue;
pub use tokens::{inspect, redeem, revoke};
