//! Integration tests of `bennu-sql`.

mod access;
mod pushdown;
