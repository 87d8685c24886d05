//! Looking at template versions, and writing, approving and rolling out new ones. All of it needs the role editor.

mod approval;
mod changes;
mod draft;
mod fields;
mod findings;
mod lines;
mod published;
mod view;
mod wording;

pub mod beginning;
pub mod editor;
pub mod preview;
pub mod review;
pub mod rollout;
pub mod saving;
pub mod test_mail;
pub mod versions;
