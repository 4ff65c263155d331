//! Integration tests of `bennu-sql`.
