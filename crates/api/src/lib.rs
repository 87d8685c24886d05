//! Onceword's HTTP API.
