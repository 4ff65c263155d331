//! Backups: a checkpoint's manifest and runs, as one stream of bytes that owes nothing to sled.
//!
//! ```text
//! "BENNU BACKUP 1\n" | control | object id, bytes | object id, bytes | ... | nothing
//! ```
//!
//! Each part after the first line is a frame. Objects are immutable, and holding the checkpoint keeps them, so a backup
//! waits for no writer and no writer for it.
//!
//! A later format must keep the first line and the control frame, whose number then tells it from a damaged file.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::Checkpoint;
use super::frames::{FRAME_BYTES_MAX, FrameReader, FrameWriter};
use super::verify::verify_run;
use crate::disk::{Control, Note, ObjectId, ObjectWriter, Objects, PIECE_BYTES, PieceKey, SledDisk, Space};
use crate::layer::{Reach, Run};
use crate::store::Shared;
use crate::table::Table;
use crate::{Error, Result, Store};

/// A backup being made. Until it is dropped, the space of what it copies is not freed.
pub struct Backup {
    store: Store,
    /// `None` after the last frame, or an error.
    progress: Option<Progress>,
}

struct Progress {
    checkpoint: Checkpoint,
    unsent_runs: Vec<(Arc<Table>, Run)>,
    /// Where the object being sent goes on.
    next: Option<PieceKey>,
    frames: FrameWriter,
}

impl Store {
    /// Starts a copy of everything that has been committed, history included.
    pub async fn backup(&self) -> Result<Backup> {
        self.checkpoint().await?;
        let checkpoint = self.blocking(|shared| Ok(shared.upkeep.checkpoint.lock().clone())).await?;
        Ok(Backup { store: self.clone(), progress: Some(Progress::new(checkpoint)?) })
    }

    /// Fills a folder that holds no store from a backup. Blocks.
    ///
    /// The control file is written last, so a restore that fails or is killed leaves no store, only files to discard.
    pub fn restore(folder: &Path, backup: impl Read) -> Result<()> {
        let mut frames = FrameReader::new(backup)?;
        let control = Control::decode(&frames.next()?)?;
        let objects = Objects::new(Arc::new(SledDisk::open(folder)?));
        if objects.read_note(Note::Control)?.is_some() {
            return Err(Error::FolderInUse { path: folder.to_owned() });
        }
        let mut frame = frames.next()?;
        while let Some(&id) = frame.first_chunk() {
            let mut writer = ObjectWriter::new(&objects, Space::Blocks, ObjectId(u64::from_le_bytes(id)));
            while let Some(bytes) = frame.strip_prefix(&id) {
                writer.append(bytes)?;
                frame = frames.next()?;
            }
            writer.finish()?;
        }
        frames.finish()?;
        objects.sync(Space::Blocks)?;
        objects.write_note(Note::Control, &control.encode()?)
    }
}

impl Backup {
    /// The next bytes. Each run is verified before it is copied, so a backup that ends well is a sound one.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(mut progress) = self.progress.take() else { return Ok(None) };
        let advanced = self.store.blocking(move |shared| Ok((progress.advance(shared)?, progress)));
        let (has_more, mut progress) = advanced.await?;
        let bytes = std::mem::take(&mut progress.frames.output);
        self.progress = has_more.then_some(progress);
        Ok(Some(bytes))
    }
}

impl Progress {
    fn new(checkpoint: Checkpoint) -> Result<Self> {
        let tables = checkpoint.snapshot.tables.values();
        let mut progress = Self {
            unsent_runs: tables.flat_map(|table| table.runs().map(|run| (table.clone(), run.clone()))).collect(),
            next: checkpoint.manifest.as_ref().map(|manifest| PieceKey { object: manifest.id.0, piece: 0 }),
            frames: FrameWriter::new(),
            checkpoint,
        };
        let manifest = progress.checkpoint.manifest.as_ref().map(|manifest| manifest.id);
        progress.frames.put(&Control { manifest, last_record: progress.checkpoint.last_record }.encode()?);
        Ok(progress)
    }

    /// Makes a frame, and gives whether there are more.
    fn advance(&mut self, shared: &Shared) -> Result<bool> {
        let mut key = match self.next.take() {
            Some(key) => key,
            None => {
                let Some((table, run)) = self.unsent_runs.pop() else {
                    self.frames.put(&[]);
                    return Ok(false);
                };
                verify_run(&run, &table.definition.spec, &shared.reader(Reach::DiskOnly))?;
                PieceKey { object: run.id().0, piece: 0 }
            }
        };
        let mut payload = key.object.to_le_bytes().to_vec();
        while shared.objects.read_piece(key, &mut payload)? {
            key.piece += 1;
            if payload.len() + PIECE_BYTES > FRAME_BYTES_MAX {
                self.next = Some(key);
                break;
            }
        }
        self.frames.put(&payload);
        Ok(true)
    }
}
