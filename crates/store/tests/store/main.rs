//! Integration tests of `bennu-store`.

mod engine;
mod formats;
mod fuzz;
