//! Data files: what their names say they hold, how one is written whole or not at all, and progress through them.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bennu_sql::pg::{Result, bail, error};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::NamedTempFile;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FileFormat {
    Csv,
    Tsv,
    /// JSON Lines: an object on each line
    Jsonl,
    Parquet,
}

/// A name such as `flights.csv.gz`, taken apart.
pub struct FileName {
    pub stem: String,
    pub format: FileFormat,
    pub is_gzipped: bool,
}

impl FileName {
    pub fn new(path: &Path, chosen: Option<FileFormat>) -> Result<Self> {
        let is_gzipped = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
        let inner = if is_gzipped { path.with_extension("") } else { path.to_owned() };
        let implied = match inner.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") => Some(FileFormat::Csv),
            Some("tsv" | "tab") => Some(FileFormat::Tsv),
            Some("jsonl" | "ndjson" | "json") => Some(FileFormat::Jsonl),
            Some("parquet") => Some(FileFormat::Parquet),
            _ => None,
        };
        let format = chosen.or(implied).ok_or_else(|| {
            error!(InvalidParameterValue, "the name {} does not say what format the file has", path.display())
                .with_hint("End it in .csv, .tsv, .jsonl or .parquet, or pass --format. Of archives, only .gz is read.")
        })?;
        if format == FileFormat::Parquet && is_gzipped {
            bail!(InvalidParameterValue, "Parquet is compressed within, and cannot be gzipped");
        }
        Ok(Self { stem: inner.file_stem().unwrap_or_default().to_string_lossy().into_owned(), format, is_gzipped })
    }
}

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

pub fn counted(rows: u64) -> String {
    format!("{rows} {}", if rows == 1 { "row" } else { "rows" })
}

/// How much work there is, as far as is known beforehand.
#[derive(Clone, Copy)]
pub enum Extent {
    Bytes(Option<u64>),
    Rows(Option<u64>),
}

impl Extent {
    pub fn style(self) -> ProgressStyle {
        let template = match self {
            Self::Bytes(Some(_)) => "{msg} {wide_bar} {bytes}, {bytes_per_sec}, {eta} left",
            Self::Bytes(None) => "{msg} {bytes}, {bytes_per_sec}",
            Self::Rows(Some(_)) => "{msg} {wide_bar} {human_pos} rows, {per_sec:0}, {eta} left",
            Self::Rows(None) => "{msg} {human_pos} rows, {per_sec:0}",
        };
        ProgressStyle::with_template(template).expect("the templates are constants")
    }
}

/// A bar on standard error, if that is a terminal. It is wiped when dropped.
pub fn progress(doing: String, extent: Extent) -> ProgressBar {
    let (Extent::Bytes(length) | Extent::Rows(length)) = extent;
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(extent.style()).with_message(doing).with_finish(ProgressFinish::AndClear)
}
