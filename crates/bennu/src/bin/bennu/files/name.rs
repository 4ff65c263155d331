//! What a data file's name says that it holds. Nothing is guessed from its contents.

use std::path::Path;

use bennu_sql::pg::{Result, bail, error};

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
