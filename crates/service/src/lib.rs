//! Settings, telemetry, health and shutdown for Onceword's services.

pub mod settings;
