//! `bennu completions`: a shell's completion script, made from the same definitions as `--help`.

use std::io::{self, Write};
use std::process::ExitCode;

use bennu_sql::pg::Result;
use clap::CommandFactory;

use crate::Command;

/// Print a script that makes a shell complete bennu's commands and flags
#[derive(clap::Args)]
#[command(after_help = "Example: source <(bennu completions bash)")]
pub struct Arguments {
    /// The shell that is to read it
    shell: clap_complete::Shell,
}

pub fn run(Arguments { shell }: Arguments) -> Result<ExitCode> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "bennu", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
