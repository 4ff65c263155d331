//! Bennu's SQL layer. It knows the store and PostgreSQL's types, and no sockets.
//!
//! A statement flows one way:
//!
//! ```text
//!  text --syntax--> tree --bind--> typed plan --execute--> operators --scan--> spans --store--> Arrow batches
//!                            |                                  |
//!                         catalog                       write, copy, ddl
//! ```
//!
//! The server, the command and the embedded API all enter through [`Engine`] and [`Connection`].

pub mod bind;
pub mod catalog;
pub mod connection;
pub mod copy;
pub mod ddl;
mod engine;
mod error;
pub mod execute;
pub mod operators;
pub mod scan;
pub mod syntax;
pub mod system;
pub mod write;

pub use bennu_pg as pg;
pub use bennu_store as store;
pub use bind::OutputColumn;
pub use connection::{
    Connection, CopyIn, CopyOut, Interrupt, Login, Notice, Outcome, Parsed, Prepared, Rows, Session, Severity, Tag,
    TransactionStatus,
};
pub use engine::{Engine, EngineOptions};
pub use execute::explain::ESTIMATE_LABEL;
pub use scan::EmbeddedRead;
