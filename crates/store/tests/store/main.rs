//! Integration tests of `bennu-store`.
