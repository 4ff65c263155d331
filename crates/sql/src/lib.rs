//! Bennu's SQL layer. It knows the store and PostgreSQL's types, and no sockets.
//!
//! A statement flows one way:
//!
//! ```text
//!  connection   text in, rows out, inside a transaction
//!    syntax     text -> tree
//!    bind       tree -> typed plan, by the catalog and the table of routines
//!    execute    plan + snapshot + parameters -> batches: directly, or through optimize and DataFusion's operators
//!    scan       filters -> spans of rowkeys -> the store
//! ```
//!
//! `write`, `copy` and `ddl` run the statements that change things, each fed by a query that goes that same way.
//! `lateral` is the one kind of join that DataFusion lacks, and `system` shows the catalog as tables. All of them see the
//! connection only as its `session`.
//!
//! The server, the command and the embedded API all enter through [`Engine`] and [`Connection`].

mod bind;
mod catalog;
mod connection;
mod copy;
mod ddl;
mod engine;
mod error;
mod execute;
mod lateral;
mod optimize;
mod routines;
mod scan;
mod session;
mod syntax;
mod system;
mod write;

pub use bennu_pg as pg;
pub use bennu_store as store;
pub use bind::OutputColumn;
pub use connection::{Connection, CopyIn, CopyOut, Login, Outcome, Parsed, Prepared, Rows, Tag};
pub use engine::{Engine, EngineOptions};
pub use execute::Footprint;
pub use execute::explain::ESTIMATE_LABEL;
pub use scan::EmbeddedRead;
pub use session::{Interrupt, Notice, Session, Severity, TransactionStatus};
pub use syntax::may_hold_password;
