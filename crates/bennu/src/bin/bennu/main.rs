//! The `bennu` command: its arguments, and the runtime that each subcommand runs on.
//!
//! Each subcommand is the module of its name, with its `Arguments` and `run`. They share the other four:
//!
//! ```text
//! folder   opens a folder within the limits given
//! target   gives a client of that folder, or of a running server
//! files    opens, names and safely writes the user's files
//! output   prints results, errors and progress
//! ```

mod backup;
mod completions;
mod export;
mod files;
mod folder;
mod load;
mod output;
mod restore;
mod serve;
mod sql;
mod target;
mod verify;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use bennu::THREAD_STACK_BYTES;
use bennu_sql::pg::{Error, Result};
use clap::Parser;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use crate::output::report;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Phoenix-style SQL database with versioned cells, spoken to as PostgreSQL.
#[derive(Parser)]
#[command(name = "bennu", version, after_help = "Logs go to standard error. Set BENNU_LOG=debug for more of them.")]
enum Command {
    Serve(serve::Arguments),
    Sql(sql::Arguments),
    Load(load::Arguments),
    Export(export::Arguments),
    Backup(backup::Arguments),
    Restore(restore::Arguments),
    Verify(verify::Arguments),
    Completions(completions::Arguments),
}

impl Command {
    async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Serve(arguments) => serve::run(arguments).await,
            Self::Sql(arguments) => sql::run(arguments).await,
            Self::Load(arguments) => load::run(arguments).await,
            Self::Export(arguments) => export::run(arguments).await,
            Self::Backup(arguments) => backup::run(arguments).await,
            Self::Restore(arguments) => restore::run(arguments).await,
            Self::Verify(arguments) => verify::run(arguments).await,
            Self::Completions(arguments) => completions::run(arguments),
        }
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    let level = if matches!(command, Command::Serve(_)) { LevelFilter::INFO } else { LevelFilter::WARN };
    let filter = EnvFilter::builder().with_env_var("BENNU_LOG").with_default_directive(level.into()).from_env_lossy();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    logs.with_ansi(io::stderr().is_terminal()).init();

    on_runtime(command).unwrap_or_else(|error| {
        report::print("ERROR", &error, None);
        ExitCode::FAILURE
    })
}

fn on_runtime(command: Command) -> Result<ExitCode> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(THREAD_STACK_BYTES).build()?;
    // On a thread of its own a command may wait for its terminal, and has as much stack as the workers.
    let handle = runtime.handle().clone();
    let thread =
        std::thread::Builder::new().stack_size(THREAD_STACK_BYTES).spawn(move || handle.block_on(command.run()))?;
    let status = thread.join().map_err(|_| Error::internal("the command stopped on an internal error"))?;
    // The folder is closed by now, and a query that is still computing must not hold up the exit.
    runtime.shutdown_background();
    status
}
