//! Onceword's sender: the delivery state machine and the provider calls.
