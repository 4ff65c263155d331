//! Pushdown: golden plans, and random conditions checked against a scan that pushes nothing down.

mod embedded;
mod golden;
mod random;

use arrow::array::RecordBatch;
use arrow::util::display::array_value_to_string;
use bennu_sql::{Connection, Engine, EngineOptions, Login, Outcome};
use tempfile::TempDir;

struct Database {
    connection: Connection,
    _folder: TempDir,
}

impl Database {
    /// Its blocks hold four rows, so that small tables have many boundaries.
    async fn open(direct_path: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let mut options = EngineOptions { direct_path, ..EngineOptions::with_memory(256 << 20) };
        options.store.block_rows = 4;
        options.store.background_work = false;
        let engine = Engine::open(folder.path(), options).await.unwrap();
        let login = Login { user: "bennu".into(), database: "bennu".into(), settings: Vec::new() };
        let mut database = Self { connection: engine.connect(login).await.unwrap(), _folder: folder };
        database.run("SET synchronous_commit = off").await;
        database
    }

    /// The rows of all the statements, each with `|` between its values.
    async fn run(&mut self, sql: &str) -> Vec<String> {
        self.try_run(sql).await.unwrap_or_else(|error| panic!("{sql}\n{error}"))
    }

    async fn try_run(&mut self, sql: &str) -> bennu_pg::Result<Vec<String>> {
        let mut lines = Vec::new();
        for statement in self.connection.parse(sql)? {
            if let Outcome::Rows(mut rows) = self.connection.run(statement).await? {
                while let Some(batch) = rows.next().await? {
                    lines.extend(lines_of(&batch));
                }
            }
            self.connection.sync().await?;
        }
        Ok(lines)
    }
}

fn lines_of(batch: &RecordBatch) -> impl Iterator<Item = String> {
    (0..batch.num_rows()).map(|row| {
        let values = batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap());
        values.collect::<Vec<_>>().join("|")
    })
}
