//! The files that a user names.
//!
//! Invariant: a file is written whole or not at all, so a command that fails leaves an older one as it was.

mod name;

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bennu_sql::pg::{Result, error};
use tempfile::NamedTempFile;

pub use self::name::{FileFormat, FileName};

/// Under this key each field of an exported Parquet file notes its SQL type, so that loading it makes the same column.
pub const PARQUET_TYPE_KEY: &str = "bennu:type";

pub fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|cause| error!(UndefinedFile, "cannot read {}: {cause}", path.display()))
}

/// Makes a file with this mode. It takes its name, and the place of any older one, only once it is whole and synced.
pub async fn write_whole<T>(path: &Path, mode: u32, write: impl AsyncFnOnce(&File) -> Result<T>) -> Result<T> {
    let cannot_write = |cause: std::io::Error| error!(IoError, "cannot write {}: {}", path.display(), cause.kind());
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(error!(IoError, "cannot write {}: it is not a plain file", path.display()));
    }
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    if !folder.is_dir() {
        return Err(error!(IoError, "cannot write {}: there is no folder {}", path.display(), folder.display()));
    }
    let mut builder = tempfile::Builder::new();
    let draft: NamedTempFile = builder
        .prefix(".bennu-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)
        .map_err(cannot_write)?;
    let output = write(draft.as_file()).await?;
    draft.as_file().sync_all().map_err(cannot_write)?;
    draft.persist(path).map_err(|failure| cannot_write(failure.error))?;
    File::open(folder)?.sync_all()?;
    Ok(output)
}
