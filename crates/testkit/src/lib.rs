//! Real local stacks, faulty providers, drills and benchmarks for Onceword.
