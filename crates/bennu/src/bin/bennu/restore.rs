//! `bennu restore`: a new folder from a backup.
//!
//! Invariant: a restore that fails leaves the folder as it found it, missing or empty.

use std::fs;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bennu_sql::Engine;
use bennu_sql::pg::{Result, SqlState, error};

use crate::files;
use crate::folder::Folder;
use crate::output::progress::{self, Extent};

/// Make a new folder from a backup
///
/// The folder must be missing or empty. A damaged file is refused, and leaves it so.
#[derive(clap::Args)]
pub struct Arguments {
    /// A file that `bennu backup` wrote
    #[arg(value_name = "FILE")]
    file: PathBuf,

    #[command(flatten)]
    folder: Folder,
}

pub async fn run(Arguments { file: path, folder }: Arguments) -> Result<ExitCode> {
    let (file, name, existed) = (files::open(&path)?, folder.data.display(), folder.data.exists());
    if folder.data.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(error!(ObjectInUse, "{name} is not empty")
            .with_hint("Restore into a new folder. Nothing is ever restored over other files."));
    }
    let bar = progress::bar(format!("Restoring {}", path.display()), Extent::Bytes(Some(file.metadata()?.len())));
    let restored = Engine::restore(&folder.data, BufReader::new(bar.wrap_read(file))).await;
    drop(bar);
    match restored {
        Ok(()) => writeln!(io::stdout(), "Restored {} into {name}", path.display())?,
        // Another process came to the folder first, and what is there is its own.
        Err(error) if error.state == SqlState::ObjectInUse => return Err(error),
        Err(error) => return discard(&folder.data, existed).and(Err(error)),
    }
    Ok(ExitCode::SUCCESS)
}

/// Puts the folder back as it was. An empty one may be a mount point, so it is emptied and not made anew.
fn discard(folder: &Path, existed: bool) -> Result<()> {
    if existed && folder.is_dir() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            if entry.file_type()?.is_dir() { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) }?;
        }
    } else if folder.is_dir() {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}
