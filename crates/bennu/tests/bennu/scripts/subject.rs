//! The database that one script runs against: new when the script starts, and gone when it ends.

use std::collections::HashMap;
use std::sync::Arc;

use bennu_sql::store::{ManualClock, Timestamp};
use bennu_sql::{Connection, Engine, EngineOptions, Login};
use bennu_wire::{Server, ServerOptions};
use tempfile::TempDir;
use tokio::sync::{Mutex, oneshot};
use tokio::task::JoinHandle;
use tokio_postgres::Config;

use super::embedded;
use super::remote::Remote;
use super::reply::{Reply, Report};
use crate::Outcome;

/// 2026-01-01 00:00:00 UTC.
const CLOCK_START: Timestamp = Timestamp(1_767_225_600_000_000);
const MEMORY_BYTES: usize = 1 << 30;

#[derive(Clone, PartialEq)]
pub enum Way {
    Embedded,
    Wire,
    /// Embedded, with blocks of four rows, a flush after every commit, and every query through the planner.
    Tiny,
    /// Real PostgreSQL, at this URL.
    Postgres(String),
}

impl Way {
    pub const BENNU: [Self; 3] = [Self::Embedded, Self::Wire, Self::Tiny];

    pub fn label(&self) -> &'static str {
        match self {
            Self::Embedded => "embedded",
            Self::Wire => "wire",
            Self::Tiny => "tiny",
            Self::Postgres(_) => "postgres",
        }
    }
}

/// An open connection.
pub enum Link {
    Embedded(Box<Connection>),
    Remote(Remote),
}

impl Link {
    pub async fn send(&mut self, sql: &str, copy_data: &str) -> Reply {
        match self {
            Self::Embedded(connection) => embedded::send(connection, sql, copy_data).await,
            Self::Remote(remote) => remote.send(sql, copy_data).await,
        }
    }

    pub async fn close(self) {
        match self {
            Self::Embedded(connection) => connection.close().await,
            Self::Remote(remote) => remote.close().await,
        }
    }
}

pub struct Subject {
    pub way: Way,
    pub clock: Arc<ManualClock>,
    /// The idle connections by their session's number. They lie here so that a restart can drop them all.
    pub links: Mutex<HashMap<u64, Link>>,
    folder: TempDir,
    running: Mutex<Option<Running>>,
}

enum Running {
    Embedded(Engine),
    Served { engine: Engine, config: Config, stop: oneshot::Sender<()>, server: JoinHandle<()> },
    Postgres { config: Config, database: String, admin: Remote },
}

impl Subject {
    /// Runs `test` on a new database. If it passes, the store must also verify.
    pub async fn with(way: Way, test: impl AsyncFnOnce(&Self) -> Outcome) -> Outcome {
        Self::in_folder(TempDir::new()?, way, test).await
    }

    /// As [`Self::with`], on whatever the folder holds.
    pub async fn in_folder(folder: TempDir, way: Way, test: impl AsyncFnOnce(&Self) -> Outcome) -> Outcome {
        let clock = Arc::new(ManualClock::new(CLOCK_START));
        let subject = Self { way, clock, links: Mutex::default(), folder, running: Mutex::default() };
        subject.start().await?;
        let outcome = async {
            test(&subject).await?;
            subject.verify().await
        };
        let outcome = outcome.await;
        outcome.and(subject.stop().await.map_err(Into::into))
    }

    async fn start(&self) -> Result<(), Report> {
        let mut options = EngineOptions::with_memory(MEMORY_BYTES);
        options.store.clock = self.clock.clone();
        if self.way == Way::Tiny {
            options.store.block_rows = 4;
            options.store.flush_every_commit = true;
            options.direct_path = false;
        }
        let open = Engine::open(self.folder.path(), options);
        *self.running.lock().await = Some(match &self.way {
            Way::Embedded | Way::Tiny => Running::Embedded(open.await?),
            Way::Wire => serve(open.await?).await?,
            Way::Postgres(url) => create_scratch_database(url).await?,
        });
        Ok(())
    }

    async fn verify(&self) -> Outcome {
        self.links.lock().await.clear();
        let faults = match &*self.running.lock().await {
            Some(Running::Embedded(engine) | Running::Served { engine, .. }) => engine.verify().await?,
            _ => Vec::new(),
        };
        if faults.is_empty() { Ok(()) } else { Err(format!("the store is damaged:\n{}", faults.join("\n")).into()) }
    }

    async fn stop(&self) -> Result<(), Report> {
        self.links.lock().await.clear();
        match self.running.lock().await.take() {
            None => Ok(()),
            Some(Running::Embedded(engine)) => Ok(engine.close().await?),
            Some(Running::Served { engine, stop, server, .. }) => {
                drop(stop);
                server.await.map_err(Report::of_harness)?;
                Ok(engine.close().await?)
            }
            Some(Running::Postgres { database, mut admin, .. }) => {
                admin.send(&format!("DROP DATABASE {database} WITH (FORCE)"), "").await.error.map_or(Ok(()), Err)
            }
        }
    }

    /// Ends every connection, then closes and reopens the store. PostgreSQL only loses its connections.
    pub async fn restart(&self) -> Result<(), Report> {
        let links = std::mem::take(&mut *self.links.lock().await);
        if let Way::Postgres(_) = self.way {
            futures::future::join_all(links.into_values().map(Link::close)).await;
            return Ok(());
        }
        drop(links);
        self.stop().await?;
        self.start().await
    }

    pub async fn connect(&self, database: Option<&str>, role: Option<&str>) -> Result<Link, Report> {
        match &*self.running.lock().await {
            None => Err(Report::of_harness("the store is not open")),
            Some(Running::Embedded(engine)) => {
                let mut login = Login::default();
                login.database = database.map_or(login.database, str::to_owned);
                login.user = role.map_or(login.user, str::to_owned);
                Ok(Link::Embedded(Box::new(engine.connect(login).await?)))
            }
            Some(Running::Served { config, .. } | Running::Postgres { config, .. }) => {
                let mut config = config.clone();
                if let Some(database) = database {
                    config.dbname(database);
                }
                if let Some(role) = role {
                    config.user(role).password(role);
                }
                Ok(Link::Remote(Remote::connect(&config).await?))
            }
        }
    }
}

async fn serve(engine: Engine) -> Result<Running, Report> {
    let server = Server::bind(engine.clone(), "127.0.0.1:0", ServerOptions::default()).await?;
    let mut config = Config::new();
    config.host("127.0.0.1").port(server.address()?.port()).user("bennu").dbname("bennu");
    let (stop, stopped) = oneshot::channel();
    let server = tokio::spawn(server.run(async { stopped.await.unwrap_or_default() }));
    Ok(Running::Served { engine, config, stop, server })
}

async fn create_scratch_database(url: &str) -> Result<Running, Report> {
    let mut config: Config = url.parse().map_err(Report::of_harness)?;
    let mut admin = Remote::connect(&config).await?;
    let database = format!("bennu_test_{:016x}", rand::random::<u64>());
    let create = format!("CREATE DATABASE {database} TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'");
    admin.send(&create, "").await.error.map_or(Ok(()), Err)?;
    config.dbname(&database);
    Ok(Running::Postgres { config, database, admin })
}
