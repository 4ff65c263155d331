//! A Phoenix-style SQL database with versioned cells, spoken to as PostgreSQL or embedded in Rust.
