//! Integration tests of `bennu-sql`.

mod pushdown;
