//! A store and a backup of each released format must open whole. The files under `1/` are never changed or made again.

use std::fs::{self, File};
use std::path::Path;

use bennu_sql::Engine;
use flate2::read::GzDecoder;
use tempfile::TempDir;

use crate::scripts::{Subject, Way, check_script, files};
use crate::{Outcome, trials};

trials![a_store_of_format_1_opens, a_backup_of_format_1_restores];

const FORMAT_1: &str = "tests/bennu/format/1";

async fn a_store_of_format_1_opens() -> Outcome {
    let (packed, folder) = (Path::new(FORMAT_1).join("store"), TempDir::new()?);
    for file in files(&packed, "gz") {
        let unpacked = folder.path().join(file.strip_prefix(&packed)?).with_extension("");
        fs::create_dir_all(unpacked.parent().ok_or("a file has no folder")?)?;
        std::io::copy(&mut GzDecoder::new(File::open(file)?), &mut File::create(unpacked)?)?;
    }
    check_contents(folder).await
}

async fn a_backup_of_format_1_restores() -> Outcome {
    let folder = TempDir::new()?;
    Engine::restore(folder.path(), File::open(Path::new(FORMAT_1).join("backup"))?).await?;
    check_contents(folder).await
}

/// Over a socket, so that a stored password is checked too.
async fn check_contents(folder: TempDir) -> Outcome {
    let script = Path::new(FORMAT_1).join("contents.slt");
    Subject::in_folder(folder, Way::Wire, async |subject| check_script(subject, &script).await).await
}
