//! The arguments that say which folder to open and within what limits, shared by the subcommands.

use std::path::PathBuf;

use bennu_sql::pg::{Result, bail};
use bennu_sql::{Engine, EngineOptions};

#[derive(clap::Args)]
pub struct Folder {
    /// The folder that holds the data
    #[arg(long, value_name = "DIR", default_value = "./bennu-data")]
    pub data: PathBuf,

    /// The bound on caches, write buffers and queries together, as in 256MB or 2GB [default: a quarter of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = memory_bytes)]
    memory: Option<usize>,

    /// The most that one transaction may write, as stored on disk [default: 64GB]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    max_transaction: Option<usize>,
}

impl Folder {
    /// Refuses a folder that holds no store. Opening would make a new one there, and a mistyped name would then pass.
    pub fn require_data(&self) -> Result<()> {
        if !Engine::exists(&self.data) {
            bail!(UndefinedFile, "there is no Bennu data in {}", self.data.display());
        }
        Ok(())
    }

    /// Opens the folder for `work`, and closes it however that ends.
    pub async fn with_engine<T>(&self, work: impl AsyncFnOnce(&Engine) -> Result<T>) -> Result<T> {
        let options = EngineOptions::within(self.memory, self.max_transaction);
        let engine = Engine::open(&self.data, options).await?;
        let outcome = work(&engine).await;
        let closed = engine.close().await;
        outcome.and_then(|output| closed.map(|()| output))
    }
}

fn memory_bytes(size: &str) -> Result<usize, String> {
    let least = bennu::Options::MEMORY_BYTES_MIN;
    Some(bytes(size)?).filter(|bytes| *bytes >= least).ok_or_else(|| format!("Bennu needs at least {}MB", least >> 20))
}

/// As in PostgreSQL, each unit is 1,024 of the one before.
fn bytes(size: &str) -> Result<usize, &'static str> {
    const EXPECTED: &str = "expected a number and a unit, as in 256MB or 2GB";
    let (number, unit) = size.split_at(size.find(char::is_alphabetic).ok_or(EXPECTED)?);
    let shift = match unit.to_ascii_lowercase().as_str() {
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return Err(EXPECTED),
    };
    let number = number.trim().parse::<f64>().ok().filter(|number| *number > 0.0).ok_or(EXPECTED)?;
    Ok((number * 2f64.powi(shift)) as usize)
}
