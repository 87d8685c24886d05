//! Real local stacks, faulty providers, drills and benchmarks for Onceword.

pub mod fake_provider;

pub use fake_provider::FakeProvider;
