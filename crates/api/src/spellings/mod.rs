//! The ways in which other languages' libraries, and proxies, write a value. What has one meaning is read.

mod body;
mod ip;
mod language;
mod time;

pub use body::{decode, read_leniently};
pub use ip::ip_address;
pub use language::ranked_languages;
pub use time::instant;
