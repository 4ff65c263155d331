//! `bennu backup`: everything in a folder, history included, as one file.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use bennu_sql::pg::Result;
use bennu_wire::Client;
use indicatif::HumanBytes;

use crate::files;
use crate::output::progress::{self, Extent};
use crate::target::Target;

/// A backup holds all the data, and the verifiers of passwords, so only its owner may read it.
const FILE_MODE: u32 = 0o600;

/// Copy everything to one file: all databases, with their versions, history, roles and sequences
///
/// With --url, writes go on meanwhile, and the copy is of one moment. That takes a superuser. The file appears, or
/// replaces an older one, only once it is whole.
#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write
    #[arg(value_name = "FILE")]
    file: PathBuf,

    #[command(flatten)]
    target: Target,
}

pub async fn run(Arguments { file: path, target }: Arguments) -> Result<ExitCode> {
    target.require_data()?;
    let work = async |client: &mut Client| {
        let write = async |file: &fs::File| {
            let bar = progress::bar(format!("Writing {}", path.display()), Extent::Bytes(None));
            client.start("BACKUP TO STDOUT")?;
            while let Some(bytes) = client.copied().await? {
                bar.wrap_write(file).write_all(&bytes)?;
            }
            Ok(bar.position())
        };
        files::write_whole(&path, FILE_MODE, write).await
    };
    let bytes = target.with_client(work).await?;
    writeln!(io::stdout(), "Backed up {} to {}", HumanBytes(bytes), path.display())?;
    Ok(ExitCode::SUCCESS)
}
