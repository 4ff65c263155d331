//! Integration tests of `bennu-store`.

mod formats;
