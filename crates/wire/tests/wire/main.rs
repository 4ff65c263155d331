//! Integration tests of `bennu-wire`.
