//! Onceword's adapters for HTTP e-mail providers and their webhooks.

mod settings;

pub use settings::{OnNotFound, ProviderKind, ProviderSettings};
