//! Integration tests of `bennu-pg`.
