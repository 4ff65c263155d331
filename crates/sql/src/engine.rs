//! The engine: one open folder, and all that its connections share.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Weak};

use bennu_pg::{Error, Result, bail, error};
use bennu_store::{Isolation, Store, Timestamp};
use parking_lot::Mutex;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::catalog::{Catalog, Catalogs, Oid, Privilege, Role, oids};
use crate::connection::{Connection, Login};
use crate::error::IntoSql;
use crate::execute::{Execution, Runtime};
use crate::session::{AdvisoryLocks, Session};
use crate::write;

/// How an [`Engine`] uses its machine. No option changes a result.
#[derive(Clone, Debug)]
pub struct EngineOptions {
    pub store: bennu_store::Options,
    /// What running queries may hold together. Past it they spill, or fail with 53200.
    pub query_memory_bytes: usize,
    /// Whether short reads may bypass DataFusion's planner. Tests turn it off to run them both ways.
    pub direct_path: bool,
}

impl EngineOptions {
    /// Shares `bytes` among the cache, the memstores and queries.
    pub fn with_memory(bytes: usize) -> Self {
        let defaults = bennu_store::Options::default();
        // Commits and open transactions may each hold two memstores. A larger one would lengthen recovery, and slow scans.
        let memstore_bytes = defaults.memstore_bytes.min(bytes / 20);
        let store = bennu_store::Options { memstore_bytes, cache_bytes: bytes / 5 * 2, ..defaults };
        Self { store, query_memory_bytes: bytes / 5 * 2, direct_path: true }
    }

    /// The defaults, but for the limits that are given.
    pub fn within(memory_bytes: Option<usize>, transaction_bytes: Option<usize>) -> Self {
        let mut options = memory_bytes.map_or_else(Self::default, Self::with_memory);
        options.store.transaction_bytes = transaction_bytes.unwrap_or(options.store.transaction_bytes);
        options
    }
}

impl Default for EngineOptions {
    /// A quarter of the machine's memory.
    fn default() -> Self {
        let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        let machine = System::new_with_specifics(memory).expect("every system that sled runs on tells its memory");
        let bytes = machine.cgroup_limits().map_or(machine.total_memory(), |limits| limits.total_memory);
        Self::with_memory(usize::try_from(bytes / 4).unwrap_or(usize::MAX))
    }
}

/// An open database folder. Clones share it. It closes with [`Engine::close`], or when its last user is dropped.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    store: Store,
    catalogs: Catalogs,
    runtime: Runtime,
    started: Timestamp,
    sessions: Mutex<Sessions>,
    advisory_locks: AdvisoryLocks,
}

#[derive(Default)]
struct Sessions {
    by_process_id: BTreeMap<i32, Weak<Session>>,
    last_process_id: i32,
}

impl Engine {
    /// Opens the folder, creating it with the superuser `bennu` and the database `bennu` if it is new.
    pub async fn open(folder: &Path, options: EngineOptions) -> Result<Self> {
        let (folder, store_options) = (folder.to_owned(), options.store.clone());
        let (store, runtime) = off_the_runtime(move || {
            let store = Store::open(&folder, store_options).sql()?;
            Ok((store, Runtime::new(&folder.join("spill"), &options)?))
        })
        .await?;
        Ok(Self(Arc::new(Shared {
            catalogs: Catalogs::open(&store).await?,
            started: store.now(),
            store,
            runtime,
            sessions: Mutex::default(),
            advisory_locks: AdvisoryLocks::default(),
        })))
    }

    /// Fills a folder that holds no store from what `BACKUP TO STDOUT` gave.
    pub async fn restore(folder: &Path, backup: impl std::io::Read + Send + 'static) -> Result<()> {
        let folder = folder.to_owned();
        off_the_runtime(move || Store::restore(&folder, backup).sql()).await
    }

    /// Starts a connection. The caller has already authenticated the user.
    pub async fn connect(&self, login: Login) -> Result<Connection> {
        let first = self.newest_catalog(oids::FIRST_DATABASE).await?;
        let Some(role) = first.find_role(&login.user).filter(|role| role.login) else {
            bail!(InvalidAuthorizationSpecification, "role \"{}\" does not exist or may not log in", login.user);
        };
        let database = first.find_database(&login.database);
        let database =
            database.ok_or_else(|| error!(InvalidCatalogName, "database \"{}\" does not exist", login.database))?;
        if !first.may_use_database(role.oid, database, Privilege::Connect) {
            bail!(InsufficientPrivilege, "permission denied for database \"{}\"", login.database);
        }
        let stored = database.settings.iter().chain(&role.settings).map(|(name, value)| (name.clone(), value.clone()));
        let settings: Vec<_> = stored.chain(login.settings).collect();
        let catalog = self.newest_catalog(database.oid).await?;
        let session = {
            let mut sessions = self.0.sessions.lock();
            let process_id = sessions.next_process_id();
            let session = Arc::new(Session::new(self.clone(), process_id, role.clone(), catalog));
            sessions.by_process_id.insert(process_id, Arc::downgrade(&session));
            session
        };
        Connection::new(session, &settings)
    }

    /// The role of this name, for checking a client's password before it connects.
    pub async fn role(&self, name: &str) -> Result<Option<Arc<Role>>> {
        self.catalogs().role(&self.store().begin(Isolation::ReadCommitted).begin_statement(), name).await
    }

    /// Makes all commits durable and releases the folder. Open transactions can no longer commit.
    pub async fn close(&self) -> Result<()> {
        let store = self.0.store.clone();
        off_the_runtime(move || store.close().sql()).await
    }

    /// Whether the folder holds a store, sound or not. Opening any other folder makes a new one there.
    pub fn exists(folder: &Path) -> bool {
        Store::exists(folder)
    }

    /// Reads and checks everything, and gives one line for each fault.
    pub async fn verify(&self) -> Result<Vec<String>> {
        let mut faults: Vec<_> = self.0.store.verify().await.sql()?.damage.iter().map(ToString::to_string).collect();
        if !faults.is_empty() {
            return Ok(faults);
        }
        let first = self.newest_catalog(oids::FIRST_DATABASE).await?;
        let superuser = first.role(oids::SUPERUSER).ok_or_else(|| Error::internal("the superuser has gone"))?;
        for database in first.databases().map(|database| database.oid).collect::<Vec<_>>() {
            let catalog = self.newest_catalog(database).await?;
            let session = Arc::new(Session::new(self.clone(), 0, superuser.clone(), catalog));
            let transaction = self.store().begin(Isolation::ReadCommitted);
            let execution = Execution::begin(&session, &transaction, Arc::default()).await?;
            let drifted = write::verify_indexes(&execution).await;
            session.set_execution(None);
            faults.extend(drifted?);
        }
        Ok(faults)
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn catalogs(&self) -> &Catalogs {
        &self.0.catalogs
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.0.runtime
    }

    pub(crate) fn started(&self) -> Timestamp {
        self.0.started
    }

    pub(crate) fn advisory_locks(&self) -> &AdvisoryLocks {
        &self.0.advisory_locks
    }

    /// The open connections, oldest first.
    pub(crate) fn sessions(&self) -> Vec<Arc<Session>> {
        self.0.sessions.lock().by_process_id.values().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn forget_session(&self, process_id: i32) {
        self.0.sessions.lock().by_process_id.remove(&process_id);
    }

    pub(crate) async fn newest_catalog(&self, database: Oid) -> Result<Arc<Catalog>> {
        self.catalogs().at(&self.store().begin(Isolation::ReadCommitted).begin_statement(), database).await
    }
}

impl Sessions {
    fn next_process_id(&mut self) -> i32 {
        loop {
            self.last_process_id = self.last_process_id.checked_add(1).unwrap_or(1);
            if !self.by_process_id.contains_key(&self.last_process_id) {
                return self.last_process_id;
            }
        }
    }
}

async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}
