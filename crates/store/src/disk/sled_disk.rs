//! The [`Disk`] of a data folder: two sled databases, and four small files.
//!
//! ```text
//! lock  control  clock  synced  log/  blocks/
//! ```
//!
//! This is the only module that names sled. It uses single inserts and forward seeks alone: sled's batches take a
//! process-wide lock, its reverse iteration can panic, and its asynchronous flush can deadlock.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Seek, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;

use super::{Control, Disk, Note, PieceKey, Space};
use crate::{Error, Result};

/// sled's cache holds compressed pieces, which the store reads once and then caches decoded.
const SLED_CACHE_BYTES: u64 = 8 << 20;
/// A file lock outlives a killed process, or a dropped sled database, for a moment. Together these allow a second.
const LOCK_ATTEMPTS: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

const CONTROL: &str = "control";
const CONTROL_DRAFT: &str = "control.new";
/// Marks a folder that has never held a commit. It serves as the first control file's draft, so one rename ends it.
const FIRST_START: &str = "first-start";
const CLOCK: &str = "clock";
const SYNCED: &str = "synced";
const LOG: &str = "log";
const BLOCKS: &str = "blocks";
/// sled's one data file, in each database's folder.
const DATA_FILE: &str = "db";

pub(crate) struct SledDisk {
    folder: PathBuf,
    log: Database,
    blocks: Database,
    clock: Mutex<File>,
    synced: Mutex<File>,
    /// Declared last, so that it is released after the databases close.
    _lock: File,
}

impl SledDisk {
    /// Whether the folder holds a store, or what is left of one.
    pub fn exists(folder: &Path) -> bool {
        [CONTROL, LOG, BLOCKS].iter().any(|name| folder.join(name).exists())
    }

    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).map_err(failed("create", folder))?;
        let lock = lock_folder(folder)?;
        match read_if_present(&folder.join(CONTROL))? {
            // sled rewrites its files as it opens them, so a folder of another format must be refused first.
            Some(control) => Control::decode(&control).and_then(|_| require_databases(folder))?,
            None => start_afresh(folder)?,
        }
        let disk = Self {
            log: Database::open(folder.join(LOG))?,
            blocks: Database::open(folder.join(BLOCKS))?,
            clock: Mutex::new(open_or_create(&folder.join(CLOCK))?),
            synced: Mutex::new(open_or_create(&folder.join(SYNCED))?),
            folder: folder.to_owned(),
            _lock: lock,
        };
        sync_path(folder)?;
        Ok(disk)
    }

    fn database(&self, space: Space) -> &Database {
        match space {
            Space::Log => &self.log,
            Space::Blocks => &self.blocks,
        }
    }

    fn overwrite(&self, file: &Mutex<File>, name: &str, bytes: &[u8]) -> Result<()> {
        let mut file = file.lock();
        let written = file.rewind().and_then(|()| file.write_all(bytes));
        written.map_err(|error| failed("write", &self.folder.join(name))(error))
    }
}

impl Disk for SledDisk {
    fn read(&self, space: Space, key: PieceKey, into: &mut Vec<u8>) -> Result<bool> {
        let piece = self.database(space).call("read", |tree| tree.get(encode_key(key)))?;
        Ok(piece.map(|piece| into.extend_from_slice(&piece)).is_some())
    }

    fn write(&self, space: Space, key: PieceKey, piece: &[u8]) -> Result<()> {
        self.database(space).call("write to", |tree| tree.insert(encode_key(key), piece).map(drop))
    }

    fn remove(&self, space: Space, key: PieceKey) -> Result<()> {
        self.database(space).call("write to", |tree| tree.remove(encode_key(key)).map(drop))
    }

    fn seek(&self, space: Space, from: PieceKey) -> Result<Option<PieceKey>> {
        let database = self.database(space);
        let found = database.call("read", |tree| tree.range(encode_key(from)..).keys().next().transpose())?;
        let foreign = || Error::corrupt(describe(&database.path), "it holds a key that is not Bennu's");
        found.map(|key| decode_key(&key).ok_or_else(foreign)).transpose()
    }

    fn sync(&self, space: Space) -> Result<()> {
        let database = self.database(space);
        // On Linux sled's flush is sync_file_range, which reaches neither the file's size nor the drive's cache.
        database.call("write to", |tree| tree.flush())?;
        database.file.sync_data().map_err(failed("sync", &database.path))
    }

    fn read_note(&self, note: Note) -> Result<Option<Vec<u8>>> {
        read_if_present(&self.folder.join(match note {
            Note::Control => CONTROL,
            Note::Clock => CLOCK,
            Note::Synced => SYNCED,
        }))
    }

    fn write_note(&self, note: Note, bytes: &[u8]) -> Result<()> {
        match note {
            Note::Control => {
                let is_first = !self.folder.join(CONTROL).exists();
                let draft = self.folder.join(if is_first { FIRST_START } else { CONTROL_DRAFT });
                fs::write(&draft, bytes).map_err(failed("write", &draft))?;
                sync_path(&draft)?;
                fs::rename(&draft, self.folder.join(CONTROL)).map_err(failed("rename", &draft))?;
                sync_path(&self.folder)
            }
            Note::Clock => self.overwrite(&self.clock, CLOCK, bytes),
            Note::Synced => self.overwrite(&self.synced, SYNCED, bytes),
        }
    }
}

struct Database {
    path: PathBuf,
    tree: sled::Db,
    /// A second handle on sled's one data file, to sync it.
    file: File,
}

impl Database {
    fn open(path: PathBuf) -> Result<Self> {
        fs::create_dir_all(&path).map_err(failed("create", &path))?;
        let file = open_or_create(&path.join(DATA_FILE))?;
        // Waits out sled's own lock on the file, which it would only try once.
        wait_for_lock(&file, &path)?;
        file.unlock().map_err(failed("unlock", &path))?;
        // A kill while sled opens leaves a half-written snapshot, which it would mistake for a whole one.
        for entry in fs::read_dir(&path).map_err(failed("list", &path))? {
            let entry = entry.map_err(failed("list", &path))?.path();
            if entry.extension().is_some_and(|extension| extension == "generating") {
                fs::remove_file(&entry).map_err(failed("remove", &entry))?;
            }
        }
        // sled's background flusher also moves pages. Once half of a file has been freed it never stops, and an idle
        // store would write 1 MB a second for ever. Without it, pages move only in step with writes.
        let config = sled::Config::new().path(&path).cache_capacity(SLED_CACHE_BYTES).flush_every_ms(None);
        let tree = guard("open", &path, || config.open())?;
        // sled syncs neither its configuration nor its snapshot.
        for entry in fs::read_dir(&path).map_err(failed("list", &path))? {
            sync_path(&entry.map_err(failed("list", &path))?.path())?;
        }
        sync_path(&path)?;
        Ok(Self { path, tree, file })
    }

    fn call<T>(&self, action: &str, call: impl FnOnce(&sled::Db) -> sled::Result<T>) -> Result<T> {
        guard(action, &self.path, || call(&self.tree))
    }
}

/// Calls sled, which meets some kinds of damage with a panic.
fn guard<T>(action: &str, path: &Path, call: impl FnOnce() -> sled::Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(error))) => Err(failed(action, path)(original(error))),
        Ok(Err(error)) => Err(Error::corrupt(describe(path), error)),
        Err(_) => Err(Error::corrupt(describe(path), "sled cannot read it")),
    }
}

/// sled copies an error by printing it for debugging into a new one. This finds the system's own again.
fn original(error: io::Error) -> io::Error {
    let text = error.to_string();
    let code = text.split_once("Os { code: ").and_then(|(_, rest)| rest.split_once(',')?.0.parse().ok());
    code.map_or(error, io::Error::from_raw_os_error)
}

fn encode_key(key: PieceKey) -> [u8; 12] {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&key.object.to_be_bytes());
    bytes[8..].copy_from_slice(&key.piece.to_be_bytes());
    bytes
}

fn decode_key(bytes: &[u8]) -> Option<PieceKey> {
    let (object, piece) = bytes.split_first_chunk()?;
    Some(PieceKey { object: u64::from_be_bytes(*object), piece: u32::from_be_bytes(piece.try_into().ok()?) })
}

fn lock_folder(folder: &Path) -> Result<File> {
    let file = open_or_create(&folder.join("lock"))?;
    wait_for_lock(&file, folder)?;
    Ok(file)
}

fn wait_for_lock(file: &File, folder: &Path) -> Result<()> {
    for _ in 0..LOCK_ATTEMPTS {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(error)) => return Err(failed("lock", folder)(error)),
        }
    }
    Err(Error::FolderInUse { path: folder.to_owned() })
}

/// sled would take a missing file for an empty database.
fn require_databases(folder: &Path) -> Result<()> {
    match [LOG, BLOCKS].iter().find(|name| !folder.join(name).join(DATA_FILE).exists()) {
        Some(name) => Err(Error::corrupt(describe(folder), format!("it has no file \"{name}/{DATA_FILE}\""))),
        None => Ok(()),
    }
}

/// Readies a folder that has no control file, clearing what an interrupted first start left in it.
fn start_afresh(folder: &Path) -> Result<()> {
    let marker = folder.join(FIRST_START);
    for database in [LOG, BLOCKS].map(|name| folder.join(name)).iter().filter(|path| path.exists()) {
        if !marker.exists() {
            return Err(Error::corrupt(describe(folder), "it has no file \"control\""));
        }
        fs::remove_dir_all(database).map_err(failed("remove", database))?;
    }
    open_or_create(&marker)?;
    // It may speak of a store that was here before.
    let synced = folder.join(SYNCED);
    File::create(&synced).and_then(|file| file.sync_all()).map_err(failed("write", &synced))?;
    sync_path(folder)?;
    // The folder's own name must last too. Its parent may be closed to us, and then someone else made the folder.
    let _ = sync_path(&folder.join(".."));
    Ok(())
}

fn open_or_create(path: &Path) -> Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path).map_err(failed("open", path))
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(failed("read", path)),
    }
}

fn sync_path(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(failed("sync", path))
}

fn describe(path: &Path) -> String {
    format!("\"{}\"", path.display())
}

fn failed(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::io(format!("{action} {}", describe(path)), error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_that_sled_has_copied_reads_as_the_system_gave_it() {
        let full = || io::Error::from_raw_os_error(28);
        let copied = sled::Error::Io(full()).clone().clone();
        let error = guard::<()>("write to", Path::new("log"), || Err(copied)).unwrap_err();
        assert_eq!(error.to_string(), format!("could not write to \"log\": {}", full()));
    }
}
