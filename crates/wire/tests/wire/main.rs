//! The protocol, tested message by message and through tokio-postgres, against a server in this process.

mod bad_input;
mod driver;
mod interrupts;
mod login;
mod peer;
mod queries;
