//! All of Onceword's SQL.
