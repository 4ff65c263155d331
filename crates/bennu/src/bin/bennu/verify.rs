//! `bennu verify`: reads all of a folder, and names what is damaged.

use std::io::{self, Write};
use std::process::ExitCode;

use bennu_sql::pg::{Result, bail};

use crate::folder::Folder;

/// Read and check everything in a folder that no server has open
///
/// Names what is damaged, if anything, and then exits with status 1.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    folder: Folder,
}

pub async fn run(Arguments { folder }: Arguments) -> Result<ExitCode> {
    let name = folder.data.display();
    folder.require_data()?;
    let faults = folder.with_engine(async |engine| engine.verify().await).await?;
    let mut output = io::stdout();
    for fault in &faults {
        writeln!(output, "{fault}")?;
    }
    if !faults.is_empty() {
        bail!(DataCorrupted, "{name} is damaged; faults found: {}", faults.len());
    }
    writeln!(output, "{name} is sound")?;
    Ok(ExitCode::SUCCESS)
}
