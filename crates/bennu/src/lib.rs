//! Bennu, embedded: a Phoenix-style SQL database in a folder, with results as Arrow batches.
//!
//! It is the engine that `bennu serve` runs, with the same SQL, transactions and durability, and no socket.
//!
//! ```
//! use bennu::Database;
//! use bennu::arrow::array::AsArray;
//! use bennu::arrow::datatypes::Float64Type;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let database = Database::open(&folder).await?;
//! let mut connection = database.connect().await?;
//! connection.execute_script("CREATE TABLE load (host TEXT PRIMARY KEY, m.cpu DOUBLE PRECISION)").await?;
//! connection.execute("UPSERT INTO load VALUES ($1, $2)", &["web1".into(), 0.25.into()]).await?;
//!
//! let batches = connection.query("SELECT cpu FROM load WHERE host = $1", &["web1".into()]).await?;
//! assert_eq!(batches[0].column(0).as_primitive::<Float64Type>().value(0), 0.25);
//! database.close().await?;
//! # Ok(()) }
//! ```
//!
//! - [`Database`] is the open folder. Every call needs a Tokio runtime with its timer on, and SQL that others write
//!   needs [a larger stack](THREAD_STACK_BYTES).
//! - [`Connection`] runs SQL, and begins a [`Transaction`].
//! - [`Connection::register_tables`] and [`Connection::table`] hand tables to your own DataFusion context.
//!
//! Take [`arrow`] and [`datafusion`] from here, so that their versions are Bennu's. Their types are part of this API,
//! so a new major version of either is one of Bennu too. The crates named `bennu-*` are internal, and no part of it.

#![deny(missing_docs, missing_debug_implementations, unreachable_pub)]

mod call;
mod connection;
mod database;
mod error;
mod options;
mod parameters;
mod rows;
mod tables;
mod transaction;

pub use connection::Connection;
pub use database::Database;
#[doc(no_inline)]
pub use datafusion::common::ScalarValue;
pub use error::{Error, Result};
pub use options::{Options, THREAD_STACK_BYTES};
pub use rows::Rows;
pub use tables::TableRead;
pub use transaction::Transaction;
pub use {arrow, datafusion};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct Embedding;
