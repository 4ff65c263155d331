//! `bennu backup` and `bennu restore`: everything in a folder, history included, to one file and back.

use std::fs;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bennu_sql::Engine;
use bennu_sql::pg::{Result, SqlState, error};
use bennu_wire::Client;
use indicatif::HumanBytes;

use crate::files::{self, Extent};
use crate::folder::Folder;
use crate::target::Target;

/// A backup holds all the data, and the verifiers of passwords, so only its owner may read it.
const FILE_MODE: u32 = 0o600;

/// Copy everything to one file: all databases, with their versions, history, roles and sequences
///
/// With --url, writes go on meanwhile, and the copy is of one moment. That takes a superuser. The file appears, or
/// replaces an older one, only once it is whole.
#[derive(clap::Args)]
pub struct BackupArguments {
    /// The file to write
    #[arg(value_name = "FILE")]
    file: PathBuf,

    #[command(flatten)]
    target: Target,
}

/// Make a new folder from a backup
///
/// The folder must be missing or empty. A damaged file is refused, and leaves it so.
#[derive(clap::Args)]
pub struct RestoreArguments {
    /// A file that `bennu backup` wrote
    #[arg(value_name = "FILE")]
    file: PathBuf,

    #[command(flatten)]
    folder: Folder,
}

pub async fn back_up(BackupArguments { file: path, target }: BackupArguments) -> Result<ExitCode> {
    target.require_data()?;
    let work = async |client: &mut Client| {
        let write = async |file: &fs::File| {
            let bar = files::progress(format!("Writing {}", path.display()), Extent::Bytes(None));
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

pub async fn restore(RestoreArguments { file: path, folder }: RestoreArguments) -> Result<ExitCode> {
    let (file, name, existed) = (files::open(&path)?, folder.data.display(), folder.data.exists());
    if folder.data.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(error!(ObjectInUse, "{name} is not empty")
            .with_hint("Restore into a new folder. Nothing is ever restored over other files."));
    }
    let bar = files::progress(format!("Restoring {}", path.display()), Extent::Bytes(Some(file.metadata()?.len())));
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
