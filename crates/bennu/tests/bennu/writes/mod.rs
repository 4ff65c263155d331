//! What scripts cannot say about writing: COPY's bytes, fuzzed input, random histories, and real races.

mod copy;
mod fuzzed;
mod indexes;
mod races;

use std::sync::Arc;

use bennu_sql::pg::{self, ColumnEncoder, Format};
use bennu_sql::store::{ManualClock, Timestamp};
use bennu_sql::{Connection, Engine, EngineOptions, Login, Outcome};
use libtest_mimic::Trial;
use tempfile::TempDir;

pub fn trials() -> Vec<Trial> {
    [copy::trials(), fuzzed::trials(), indexes::trials(), races::trials()].into_iter().flatten().collect()
}

struct Database {
    engine: Engine,
    clock: Arc<ManualClock>,
    _folder: TempDir,
}

impl Database {
    async fn open() -> crate::Outcome<Self> {
        // 2026-01-01 00:00:00 UTC.
        let clock = Arc::new(ManualClock::new(Timestamp(1_767_225_600_000_000)));
        let (folder, mut options) = (TempDir::new()?, EngineOptions::with_memory(4 << 30));
        options.store.clock = clock.clone();
        Ok(Self { engine: Engine::open(folder.path(), options).await?, clock, _folder: folder })
    }

    async fn connect(&self) -> pg::Result<Client> {
        let mut client = Client(self.engine.connect(Login::default()).await?);
        client.run("SET synchronous_commit = off").await?;
        Ok(client)
    }
}

struct Client(Connection);

impl Client {
    /// The rows of all the statements, each with `|` between its values.
    async fn run(&mut self, sql: &str) -> pg::Result<Vec<String>> {
        let output = self.exchange(sql, &[]).await?;
        Ok(pg::utf8(&output)?.lines().map(str::to_owned).collect())
    }

    /// Gives a COPY FROM the pieces of `input`, and gives back what a COPY TO or a query sends.
    async fn exchange(&mut self, sql: &str, input: &[&[u8]]) -> pg::Result<Vec<u8>> {
        let output = self.try_exchange(sql, input).await;
        output.inspect_err(|_| self.0.fail())
    }

    async fn try_exchange(&mut self, sql: &str, input: &[&[u8]]) -> pg::Result<Vec<u8>> {
        let (session, mut output): (Arc<dyn pg::Session>, _) = (self.0.session().clone(), Vec::new());
        for statement in self.0.parse(sql)? {
            match self.0.run(statement).await? {
                Outcome::Empty | Outcome::Done(_) => {}
                Outcome::CopyIn(mut copy) => {
                    for piece in input {
                        copy.write(piece.to_vec().into()).await?;
                    }
                    copy.finish().await?;
                }
                Outcome::CopyOut(mut copy) => {
                    while let Some(chunk) = copy.next().await? {
                        output.extend_from_slice(chunk.bytes());
                    }
                }
                Outcome::Rows(mut rows) => {
                    while let Some(batch) = rows.next().await? {
                        let columns = rows.columns().iter().zip(batch.columns());
                        let encoders =
                            columns.map(|(it, array)| ColumnEncoder::new(&it.ty, array, Format::Text, &session));
                        let encoders = encoders.collect::<pg::Result<Vec<_>>>()?;
                        for row in 0..batch.num_rows() {
                            let values = encoders.iter().map(|it| Ok(it.text(row)?.unwrap_or_else(|| "NULL".into())));
                            output.extend((values.collect::<pg::Result<Vec<_>>>()?.join("|") + "\n").bytes());
                        }
                    }
                }
            }
        }
        self.0.sync().await.map(|()| output)
    }
}
