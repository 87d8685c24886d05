//! Onceword's mail templates: versions, rendering, checks and comparison.
//!
//! A render is a pure function of a version's files and a `MailModel`, so the api and the sender get the
//! same bytes. What needs Unicode's locale data or the time zones is done before, by `Template::localize`.

mod bounds;
mod brand;
mod built_in;
mod carrying;
mod catalogue;
mod check;
mod compare;
mod conditional;
mod context;
mod copy;
mod editing;
mod eml;
mod engine;
mod fault;
mod filling;
mod folder;
mod html;
mod languages;
mod lifetime;
mod locale;
mod manifest;
mod matching;
mod needs;
mod sample;
mod sentence;
mod source;
mod tag;
mod template;
mod variables;
mod variations;
mod wording;

pub use built_in::{
    BUILT_IN_VERSION, NEWEST_BUILT_IN, all_built_in, built_in, built_in_kinds, first_built_in, has_built_in,
};
pub use carrying::CannotCarry;
pub use check::{check, fixed_words, leaks, unreworded, untranslated};
pub use compare::{Aspect, Comparison, Difference, Reading, compare, fold};
pub use context::DEFAULT_COLOR;
pub use editing::{BrandKey, FRAME, Phrases, SentenceText, check_draft, duration_keys, is_shared_sentence};
pub use eml::EmlError;
pub use fault::{Fault, Faults};
pub use sample::SAMPLE_TOKEN;
pub use source::{TemplateSource, is_version_name};
pub use tag::language_tag;
pub use template::{RenderError, Template};
pub use wording::{Circumstances, is_time_zone};
