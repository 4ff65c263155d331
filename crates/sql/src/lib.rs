//! Bennu's SQL layer: parser, catalog, binder, scans, writes and transactions.

pub mod bind;
pub mod catalog;
pub mod connection;
pub mod copy;
pub mod ddl;
pub mod execute;
pub mod operators;
pub mod scan;
pub mod syntax;
pub mod system;
pub mod write;
