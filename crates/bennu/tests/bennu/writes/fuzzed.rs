//! Mutated SQL and COPY data get an answer or an ordinary error: never a panic, and never an internal error.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::path::Path;

use bennu_sql::pg::{self, SqlState};
use futures::FutureExt;
use rand::prelude::*;

use super::Database;
use crate::{Outcome, fuzz, scripts, trials};

trials![statements_parse_and_bind_or_are_refused, copy_data_loads_or_is_refused, too_many_tokens_are_refused];

const TABLE: &str = "CREATE TABLE t (k INT PRIMARY KEY, v TEXT, m.n NUMERIC, d NUMERIC(8, 2), f FLOAT8, b BOOL, \
    y BYTEA, at TIMESTAMPTZ, day DATE, hour TIME, span INTERVAL, u UUID, j JSONB, a INT[], s VARCHAR(9)[])";

const ROWS: &str = r#"INSERT INTO t VALUES (2, '', DEFAULT, NULL, 'NaN', NULL, '', 'infinity', NULL, NULL, NULL, NULL, '1', '{}', NULL),
    (1, E'é,"\n\\', -12.50, 3.25, 1e-7, true, '\x00ff', '2026-01-02 03:04:05.6+01', '2026-01-02', '23:59', '1 mon -2 days 3 s',
    '00000000-0000-0000-0000-0000000000ab', '{"a": [1.5, null, "b"]}', '{1,NULL}', '{"x y",z}')"#;

const STATEMENTS: [&str; 16] = [
    "SELECT DISTINCT ON (k) k, m.*, a[1:2], j -> 'a' ->> 0, v::int FROM t WHERE (k, v) > (1, 'a') ORDER BY k DESC LIMIT $1",
    "SELECT sum(n) FILTER (WHERE b) OVER (PARTITION BY v ORDER BY k ROWS 1 PRECEDING EXCLUDE TIES) FROM t",
    "SELECT v, count(*) FROM t GROUP BY DISTINCT ROLLUP (v, k) HAVING max(f) > 1 FETCH FIRST (1 + 1) ROWS ONLY",
    "WITH RECURSIVE r (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM r) SELECT * FROM r LEFT JOIN LATERAL unnest(ARRAY[i]) x ON true",
    "SELECT CASE WHEN v LIKE 'a%' ESCAPE '!' THEN extract(day FROM at AT TIME ZONE 'UTC') END FROM t FOR NO KEY UPDATE OF t",
    "SELECT /*+ NO_INDEX */ x FROM t(m.x INTEGER) WHERE k IN (SELECT k FROM time_range('t', NULL, now())) OR k = ANY (a)",
    "SELECT U&'\\0041', E'\\x41', $q$a$q$, INTERVAL '1' DAY, substring(v FROM 1 FOR 2) FROM t FOR SYSTEM_TIME AS OF now()",
    "UPSERT INTO t (k, n, _ts) VALUES (1, 2.5, '2026-01-01') ON DUPLICATE KEY UPDATE n = n + 1",
    "INSERT INTO t AS o (k, v) SELECT 1, 'a' ON CONFLICT (k) DO UPDATE SET (v, n) = (excluded.v, DEFAULT) RETURNING *",
    "MERGE INTO t USING (VALUES (1)) s (k) ON t.k = s.k WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.k)",
    "DELETE FROM cells('t') WHERE _version BETWEEN 2 AND 3 ORDER BY k LIMIT 5",
    "CREATE TABLE u (h TEXT, at TIMESTAMP, m.c INT CHECK (c > 0) CONSTRAINT p PRIMARY KEY (h, at DESC ROW_TIMESTAMP)) m.TTL = 5",
    "ALTER TABLE t ADD m.x INT DEFAULT 1, ALTER v TYPE INT USING v::int, ADD FOREIGN KEY (k) REFERENCES t ON DELETE CASCADE",
    "CREATE UNIQUE INDEX i ON t (lower(v) DESC) INCLUDE (n) WHERE b",
    "COPY t (k, v) FROM STDIN WITH (FORMAT csv, HEADER match, FORCE_NULL (v), UPSERT)",
    "GRANT SELECT (k, m.*) ON t TO PUBLIC",
];

/// Each kind of fault, with the shortest input that has shown it.
#[derive(Default)]
struct Findings(BTreeMap<String, String>);

impl Findings {
    /// Gives whether the attempt left its connection fit for another.
    async fn note<T>(&mut self, attempt: impl Future<Output = pg::Result<T>>, input: impl FnOnce() -> String) -> bool {
        let fault = match AssertUnwindSafe(attempt).catch_unwind().await {
            Ok(Err(error)) if error.state == SqlState::InternalError => error.message.clone(),
            Ok(_) => return true,
            Err(panic) => format!("panic: {:?} {:?}", panic.downcast_ref::<String>(), panic.downcast_ref::<&str>()),
        };
        let input = input();
        let shortest = self.0.entry(fault.chars().take(100).collect()).or_insert_with(|| input.clone());
        if input.len() < shortest.len() {
            *shortest = input;
        }
        false
    }

    fn verdict(self) -> Outcome {
        if self.0.is_empty() { Ok(()) } else { Err(format!("{:#?}", self.0).into()) }
    }
}

/// Each word, and each other character.
fn pieces(sql: &str) -> Vec<&str> {
    let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    let chunks = sql.as_bytes().chunk_by(|left, right| is_in_word(*left) && is_in_word(*right) || *right == b' ');
    chunks.filter_map(|chunk| str::from_utf8(chunk).ok()).collect()
}

/// The statements of the SQL tests.
fn scripted_statements() -> Outcome<Vec<String>> {
    let mut statements = Vec::new();
    for file in scripts::files(Path::new("sql-tests"), "slt") {
        for record in std::fs::read_to_string(file)?.split("\n\n") {
            let lines = record.lines().skip_while(|line| !line.starts_with("statement") && !line.starts_with("query"));
            statements.push(lines.skip(1).take_while(|line| *line != "----").collect::<Vec<_>>().join("\n"));
        }
    }
    Ok(statements)
}

async fn statements_parse_and_bind_or_are_refused() -> Outcome {
    let database = Database::open().await?;
    let (mut client, mut findings) = (database.connect().await?, Findings::default());
    client.run(TABLE).await?;
    let scripted = if fuzz::duration().is_some() { scripted_statements()? } else { Vec::new() };
    let corpus: Vec<_> = STATEMENTS.into_iter().chain(scripted.iter().map(String::as_str)).map(pieces).collect();
    let spares = corpus.concat();
    for (round, mut random) in fuzz::rounds(2_000) {
        let among = if round % 2 == 0 { &corpus[..STATEMENTS.len()] } else { &corpus };
        let sql = fuzz::mutate(among.choose(&mut random).ok_or("no statements")?, &spares, &mut random).concat();
        match findings.note(client.0.prepare(&sql, &[]), || sql.clone()).await {
            true => client.0.sync().await?,
            false => client = database.connect().await?,
        }
    }
    findings.verdict()
}

async fn copy_data_loads_or_is_refused() -> Outcome {
    let database = Database::open().await?;
    let (mut client, mut findings) = (database.connect().await?, Findings::default());
    client.run(&format!("{TABLE}; {ROWS}")).await?;
    let mut samples = Vec::new();
    for format in ["text", "csv, HEADER", r"csv, ESCAPE '\', ENCODING 'LATIN1'", "binary"] {
        samples.push((format, client.exchange(&format!("COPY t TO STDOUT (FORMAT {format})"), &[]).await?));
    }
    let spares = [fuzz::spare_bytes(), b"\"\\\t\r\n,.{}-+e9".repeat(40)].concat();
    for (_, mut random) in fuzz::rounds(400) {
        let (format, sample) = samples.choose(&mut random).ok_or("no samples")?;
        let data = fuzz::mutate(sample, &spares, &mut random);
        let pieces: Vec<_> = data.chunks(random.random_range(1..200)).collect();
        // Whatever was taken must also be fit to write out.
        let sql = format!("BEGIN; COPY t FROM STDIN (FORMAT {format}, UPSERT); COPY t TO STDOUT");
        match findings.note(client.exchange(&sql, &pieces), || format!("{format}: {}", data.escape_ascii())).await {
            true => drop(client.run("ROLLBACK").await?),
            false => client = database.connect().await?,
        }
    }
    findings.verdict()
}

async fn too_many_tokens_are_refused() -> Outcome {
    let database = Database::open().await?;
    let refusal = database.connect().await?.run(&",".repeat(4_200_000)).await.unwrap_err();
    assert_eq!(refusal.state, SqlState::ProgramLimitExceeded);
    Ok(())
}
