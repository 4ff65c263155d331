//! The Postgres protocol for Bennu.
