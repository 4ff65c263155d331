//! No history of writes makes an index disagree with its table, or lets a unique value in twice.

use std::sync::Arc;
use std::time::Duration;

use bennu::arrow::array::{ArrayRef, Int32Array};
use bennu_sql::store::{ColumnId, Durability, Isolation, Put, RowLock, TableId, Wait};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{Client, Database};
use crate::{Outcome, trials};

trials![
    indexes_follow_random_writes,
    indexes_follow_the_expiry_of_rows,
    indexes_follow_the_expiry_of_cells,
    indexes_follow_expiry_that_spares_a_version,
    verify_finds_an_index_that_has_drifted,
];

const STEPS: usize = 50;

/// Each index, and a condition that makes it readable and that all of its entries meet, NULLs aside.
const INDEXES: [(&str, &str, &str); 6] = [
    ("covering", "INDEX covering ON t (a DESC) INCLUDE (b, u)", "a >= 0"),
    ("salted", "INDEX salted ON t (b, a) SALT_BUCKETS = 3", "b >= 0"),
    ("partial", "INDEX partial ON t (u) WHERE a > 1", "u >= 0 AND a > 1"),
    ("computed", "INDEX computed ON t ((a + u))", "a + u >= 0"),
    ("single", "UNIQUE INDEX single ON t (u)", "u >= 0"),
    ("pair", "UNIQUE INDEX pair ON t (b DESC, a)", "b >= 0"),
];

async fn indexes_follow_random_writes() -> Outcome {
    history(1, "VERSIONS = 3").await
}

async fn indexes_follow_the_expiry_of_rows() -> Outcome {
    history(2, "VERSIONS = 2, TTL = 120, SALT_BUCKETS = 2").await
}

async fn indexes_follow_the_expiry_of_cells() -> Outcome {
    history(3, "VERSIONS = 2, TTL = 200, m.TTL = 60").await
}

async fn indexes_follow_expiry_that_spares_a_version() -> Outcome {
    history(4, "VERSIONS = 3, m.TTL = 40, m.MIN_VERSIONS = 1").await
}

async fn verify_finds_an_index_that_has_drifted() -> Outcome {
    for options in ["", "m.TTL = 60", "n.TTL = 60"] {
        drift(options).await?;
    }
    Ok(())
}

async fn drift(options: &str) -> Outcome {
    let database = Database::open().await?;
    let mut client = database.connect().await?;
    client.run(&format!("CREATE TABLE t (k INT PRIMARY KEY, m.a INT, n.b INT) {options}")).await?;
    client.run("CREATE INDEX by_a ON t (a) INCLUDE (b)").await?;
    let oid = client.run("INSERT INTO t VALUES (1, 1), (2, 2); SELECT 't'::regclass::oid").await?[0].parse()?;
    assert_eq!(database.engine.verify().await?, [""; 0]);

    // Only the store's own interface can change a row behind its index's back.
    let (transaction, one): (_, ArrayRef) =
        (database.engine.store().begin(Isolation::ReadCommitted), Arc::new(Int32Array::from(vec![1])));
    let mut row = transaction.lock_rows(TableId(oid), &[one], RowLock::Update, Wait::Never).await?;
    let columns = vec![(ColumnId(2), Arc::new(Int32Array::from(vec![7])) as ArrayRef)];
    transaction.put(&mut row, Put { columns, ..Put::default() }).await?;
    transaction.commit(Durability::Deferred).await?;
    let faults = database.engine.verify().await?;
    assert!(matches!(&faults[..], [fault] if fault.contains("\"by_a\"")), "{options}: {faults:?}");

    client.run("REINDEX INDEX by_a").await?;
    assert_eq!(database.engine.verify().await?, [""; 0]);
    Ok(())
}

async fn history(seed: u64, options: &str) -> Outcome {
    let (database, mut random) = (Database::open().await?, StdRng::seed_from_u64(seed));
    let mut client = database.connect().await?;
    client.run(&format!("CREATE TABLE t (k INT PRIMARY KEY, a INT, u INT, m.b INT) {options}")).await?;
    for (_, definition, _) in INDEXES {
        client.run(&format!("CREATE {definition}")).await?;
    }
    let mut rows_compared = 0;
    for step in 0..STEPS {
        database.clock.advance(Duration::from_secs(random.random_range(1..15)));
        let sql = random_write(&mut random);
        let case = format!("seed {seed}, step {step}: {sql}");
        if let Err(error) = client.run(&sql).await {
            assert!(["23505", "21000"].contains(&error.state.code()), "{case}: {error}");
            client.run("ROLLBACK").await?;
        }
        rows_compared += compare(&mut client, &case).await?;
        if step % 10 == 9 {
            assert_eq!(database.engine.verify().await?, [""; 0], "{case}");
        }
    }
    assert!(rows_compared > 5 * STEPS, "the table was mostly empty");

    // Without the TTL, entries are trusted and no longer checked against their rows.
    client.run("ALTER TABLE t SET m.TTL = FOREVER").await?;
    compare(&mut client, "the last step").await?;
    assert_eq!(database.engine.verify().await?, [""; 0]);
    Ok(())
}

async fn compare(client: &mut Client, case: &str) -> Outcome<usize> {
    let mut count = 0;
    client.0.take_notices();
    for (name, _, condition) in INDEXES {
        let query = |hint: &str| format!("SELECT /*+ {hint} */ *, _ts FROM t WHERE {condition}");
        let indexed = query(&format!("INDEX(t {name})"));
        let (mut found, mut expected) = (client.run(&indexed).await?, client.run(&query("NO_INDEX")).await?);
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{name} after {case}");
        count += found.len();
    }
    assert!(client.0.take_notices().is_empty(), "a hint was not followed after {case}");
    for unique in ["u", "b * 10 + a"] {
        let mut values = client.run(&format!("SELECT /*+ NO_INDEX */ {unique} FROM t WHERE {unique} >= 0")).await?;
        values.sort();
        assert!(values.windows(2).all(|pair| pair[0] != pair[1]), "{values:?} after {case}");
    }
    Ok(count)
}

fn random_write(random: &mut StdRng) -> String {
    let [k, other] = [(); 2].map(|()| random.random_range(0..8));
    let [x, y, z] = [(); 3].map(|()| Some(random.random_range(0..12)).filter(|it| *it < 10));
    let [x, y, z] = [x, y, z].map(|value| value.map_or("NULL".into(), |value| value.to_string()));
    let column = ["a", "b", "u"].choose(random).expect("there are columns");
    let stamp = format!("now() + {} * INTERVAL '1 second'", random.random_range(-220..40));
    match random.random_range(0..20) {
        0..3 => format!("UPSERT INTO t VALUES ({k}, {x}, {y}, {z})"),
        3 => format!("UPSERT INTO t (k, {column}) VALUES ({k}, {x}), ({other}, {y}), ({k}, {z})"),
        4 | 5 => format!("UPSERT INTO t (k, a, u, b, _ts) VALUES ({k}, {x}, {y}, {z}, {stamp})"),
        6 => format!("INSERT INTO t VALUES ({k}, {x}, {y}, {z}) ON CONFLICT (u) DO UPDATE SET k = excluded.k, a = {x}"),
        7 => format!("UPSERT INTO t VALUES ({k}, {x}, {y}) ON DUPLICATE KEY UPDATE {column} = {z}"),
        8 => format!("UPDATE t SET {column} = 9 - {column} WHERE k >= {k}"),
        9 => format!("UPDATE t SET k = 7 - k WHERE {column} IS DISTINCT FROM {x}"),
        10 => format!("DELETE FROM t WHERE {column} = {x}"),
        11 => format!("DELETE FROM versions('t') WHERE k IN ({k}, {other}) AND _version = 1"),
        12 => format!("DELETE FROM cells('t') WHERE k = {k} AND _column = '{column}' AND _version = 1"),
        13 => format!("BEGIN; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; UPDATE t SET a = {x} WHERE k = {k}; COMMIT"),
        14 => format!("BEGIN; UPDATE t SET {column} = 9 - {column}; DELETE FROM t WHERE k = {k}; ROLLBACK"),
        15 => format!("UPSERT INTO t (k, {column}, _ts) VALUES ({k}, {x}, {stamp})"),
        16 => format!("UPSERT INTO cells('t') (k, _family, _column, _value) VALUES ({k}, 'm', 'b', {x}::text)"),
        17 => format!("DELETE FROM versions('t') WHERE _ts > {stamp} AND k >= {k}"),
        18 => "CHECKPOINT".into(),
        _ => "VACUUM t".into(),
    }
}
