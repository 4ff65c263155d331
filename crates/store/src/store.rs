//! The store: one data folder, open.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use crate::commit::{CommitClock, Counters, Log, Validators};
use crate::disk::{Disk, Objects, SledDisk};
use crate::layer::{BlockCache, Reach, Reader};
use crate::lock::Locks;
use crate::transaction::LargeWriters;
use crate::upkeep::{self, Upkeep};
use crate::{Error, Isolation, Options, Result, TableId, Timestamp, Transaction, Verification};

/// A cheap shared handle. The store closes when the last handle, transaction and view is dropped.
#[derive(Clone)]
pub struct Store(Arc<Open>);

struct Open {
    shared: Arc<Shared>,
    /// Empty once closed.
    threads: Mutex<Vec<JoinHandle<()>>>,
}

/// What transactions, views and the store's own threads have in common.
pub(crate) struct Shared {
    pub options: Options,
    pub objects: Arc<Objects>,
    pub cache: BlockCache,
    pub clock: CommitClock,
    pub log: Log,
    pub counters: Counters,
    pub locks: Arc<Locks>,
    pub large_writers: LargeWriters,
    pub validators: Validators,
    pub upkeep: Upkeep,
}

impl Store {
    /// Opens the folder, creating it if need be, and recovers every acknowledged commit. Blocks.
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::open_on(Arc::new(SledDisk::open(path.as_ref())?), options)
    }

    /// Whether the folder holds a store, sound or not. Opening any other folder makes a new one there.
    pub fn exists(path: impl AsRef<Path>) -> bool {
        SledDisk::exists(path.as_ref())
    }

    /// As [`Self::open`], on any disk.
    pub fn open_on(disk: Arc<dyn Disk>, options: Options) -> Result<Self> {
        let objects = Arc::new(Objects::new(disk));
        let recovered = upkeep::recover(&objects)?;
        let shared = Shared {
            cache: BlockCache::new(options.cache_bytes),
            clock: CommitClock::open(options.clock.clone(), objects.clone(), recovered.clock)?,
            log: Log::new(recovered.staged, recovered.written),
            counters: Counters::new(recovered.counters),
            locks: Arc::default(),
            large_writers: LargeWriters::default(),
            validators: Validators::default(),
            upkeep: Upkeep::new(recovered.checkpoint),
            objects,
            options,
        };
        let open = Open { shared: Arc::new(shared), threads: Mutex::default() };
        open.spawn("bennu-log", Shared::write_log)?;
        if open.shared.options.background_work {
            open.spawn("bennu-flush", Shared::flush_when_due)?;
            open.spawn("bennu-compact", Shared::compact_when_due)?;
        }
        Ok(Self(Arc::new(open)))
    }

    /// Costs almost nothing until the transaction writes. Its first statement takes the snapshot.
    pub fn begin(&self, isolation: Isolation) -> Transaction {
        Transaction::new(self.clone(), isolation)
    }

    /// The commit clock: at or after every commit that has returned, and before every commit not yet begun.
    pub fn now(&self) -> Timestamp {
        self.shared().clock.now()
    }

    /// Positive numbers that no committed transaction has been given before, as for hidden row ids.
    pub fn unique_ids(&self, count: usize) -> Range<i64> {
        self.shared().counters.unique_ids(count)
    }

    /// Flushes every memstore. Waits for no transaction.
    pub async fn checkpoint(&self) -> Result<()> {
        self.blocking(Shared::checkpoint).await
    }

    /// Does now what the background threads would do in time: the compactions that are due, and freeing their space.
    pub async fn compact_due(&self) -> Result<()> {
        self.blocking(Shared::compact_due).await
    }

    /// Flushes, then compacts a table (or with `None`, each one) into one run, dropping all that has expired.
    pub async fn vacuum(&self, table: Option<TableId>) -> Result<()> {
        self.blocking(move |shared| shared.vacuum(table)).await
    }

    /// Reads and checks every stored byte.
    pub async fn verify(&self) -> Result<Verification> {
        self.blocking(Shared::verify).await
    }

    /// Syncs, stops the background work and frees the folder. Open transactions can no longer commit. Blocks.
    ///
    /// A disk that has failed is an error here only if a deferred commit may be lost by it.
    pub fn close(&self) -> Result<()> {
        self.0.close()
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.0.shared
    }

    /// Starts `work` on a thread that may wait for the disk. It runs to its end even if the future is dropped.
    pub(crate) fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let shared = self.0.shared.clone();
        let task = tokio::task::spawn_blocking(move || work(&shared));
        async { task.await.map_err(|failure| Error::Internal(failure.to_string()))? }
    }

    /// Reads in place if all that is needed is cached, and otherwise starts again on a blocking thread.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        read: impl Fn(&Reader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        match read(&self.shared().reader(Reach::Cache)) {
            result if !Reader::missed(&result) => return result,
            _ => {}
        }
        self.blocking(move |shared| read(&shared.reader(Reach::Disk))).await
    }
}

impl Shared {
    pub fn reader(&self, reach: Reach) -> Reader<'_> {
        Reader { objects: &self.objects, cache: &self.cache, reach }
    }
}

impl Open {
    fn spawn(&self, name: &str, work: impl FnOnce(&Shared) + Send + 'static) -> Result<()> {
        let shared = self.shared.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || work(&shared));
        self.threads.lock().push(thread.map_err(|error| Error::io("start a thread", error))?);
        Ok(())
    }

    fn close(&self) -> Result<()> {
        let (shared, mut threads) = (&self.shared, self.threads.lock());
        if threads.is_empty() {
            return Ok(());
        }
        shared.upkeep.stop();
        shared.log.stop();
        let panics = threads.drain(..).filter_map(|thread| thread.join().err()).count();
        let noted = shared.note_end_of_log().and_then(|()| shared.clock.close());
        shared.objects.close();
        if panics > 0 {
            return Err(Error::Internal("a background thread panicked".into()));
        }
        let written = shared.log.written();
        if written.synced_record < written.last_record { noted } else { Ok(()) }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::error!(%error, "the store did not close cleanly");
        }
    }
}
