//! Onceword's mail templates: versions, rendering, checks and comparison.
