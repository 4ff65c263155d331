//! The Postgres protocol, between a socket and a [`bennu_sql::Connection`].
//!
//! ```text
//! server  accepts sockets, counts them, and stops them all at shutdown
//! login   turns a new socket into a connection: TLS, start-up options, password
//! query   answers a logged-in client: simple and extended queries, portals, COPY
//! socket  frames messages both ways, and bounds their size
//! client  the other side, for the commands that load, export and back up
//! ```
//!
//! pgwire supplies the messages and their codec. The loop around them is Bennu's own, so that results stream, a reply
//! is one socket write, and a cancel never drops a commit half way. This crate knows no SQL: every rule about
//! statements and transactions lives behind the connection.

mod client;
mod clients;
mod login;
mod query;
mod server;
mod socket;

pub use client::Client;
pub use login::Tls;
pub use server::{Server, ServerOptions};
