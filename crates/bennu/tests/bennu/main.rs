//! Integration tests of `bennu`.
