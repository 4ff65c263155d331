//! The Postgres protocol, between a socket and a [`bennu_sql::Connection`].
//!
//! ```text
//! server        accepts sockets, and stops them all at shutdown
//! login         turns a new socket into a connection: encryption, start-up options, password
//! admissions    counts those who are logged in, and carries cancels to them
//! conversation  answers a logged-in client: simple and extended queries, portals, COPY
//!
//! client        the other side, for the commands that load, export and back up
//! socket, tls   for both sides: whole messages of bounded size, and their encryption
//! ```
//!
//! pgwire supplies the messages and their codec. The loop around them is Bennu's own, so that results stream, a reply
//! is one socket write, and a cancel never drops a commit half way.
//!
//! Invariant: this crate neither reads nor writes SQL. Every rule about statements lives behind the connection.

mod admissions;
mod client;
mod conversation;
mod login;
mod server;
mod socket;
mod tls;

pub use client::Client;
pub use server::{Server, ServerOptions};
pub use tls::Tls;
