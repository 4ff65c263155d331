//! A real server is killed at random moments, and must come back with every acknowledged commit and no part of another.
//!
//! Each workload is a series of numbered commits, such that what is stored shows how many happened.
//! `SEED=n` repeats a run's choice of moments, and `KILLS=n` makes it longer.

use std::pin::pin;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::SinkExt;
use futures::future::join_all;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;
use tokio::time::sleep;
use tokio_postgres::{Client, Error};

use crate::process::{Finished, Server, bennu, serve};
use crate::{Outcome, trials};

trials![
    kills_among_transfers_keep_the_total,
    kills_in_copy_leave_whole_loads,
    kills_in_ddl_leave_one_whole_table,
    kills_in_flushes_and_compactions_bring_no_row_back,
    kills_in_start_up_lose_nothing,
    a_signal_stops_the_server_cleanly_with_a_transaction_open,
    a_second_process_on_the_folder_is_refused,
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a whole number"))
}

trait Workload {
    const SCHEMA: &str;
    /// Each has its own series of commits.
    const CLIENTS: i32 = 1;

    async fn commit(connection: &Client, client: i32, number: i32) -> Result<(), Error>;

    /// Checks that what is stored is consistent, and gives the number of the client's commits in it.
    async fn stored(connection: &Client, client: i32) -> Result<i32, Error>;
}

async fn survives_kills<W: Workload>() -> Outcome {
    let mut moments = StdRng::seed_from_u64(setting("SEED", 0));
    let folder = TempDir::new()?;
    let mut server = Server::start(&mut serve(&folder)).await?;
    server.connect().await?.batch_execute(W::SCHEMA).await?;
    let acknowledged: Vec<_> = (0..W::CLIENTS).map(|client| (client, AtomicI32::new(0))).collect();
    let total = || acknowledged.iter().map(|(_, count)| count.load(Ordering::SeqCst)).sum::<i32>();

    for _ in 0..setting("KILLS", 3) {
        let mut clients = Vec::new();
        for (client, count) in &acknowledged {
            let connection = server.connect().await?;
            clients.push(async move {
                loop {
                    match W::commit(&connection, *client, count.load(Ordering::SeqCst) + 1).await {
                        Ok(()) => count.fetch_add(1, Ordering::SeqCst),
                        Err(error) => return assert!(error.as_db_error().is_none(), "{error:?}"),
                    };
                }
            });
        }
        let before = total();
        let kill = async {
            while total() == before {
                sleep(Duration::from_millis(5)).await;
            }
            sleep(Duration::from_millis(moments.random_range(0..700))).await;
            server.stop("KILL").await
        };
        tokio::join!(kill, join_all(clients)).0?;

        server = Server::start(&mut serve(&folder)).await?;
        let connection = server.connect().await?;
        for (client, count) in &acknowledged {
            let stored = W::stored(&connection, *client).await?;
            let acknowledged = count.swap(stored, Ordering::SeqCst);
            // The commit under way may have reached the disk, though its answer did not reach the client.
            assert!(matches!(stored - acknowledged, 0 | 1), "{acknowledged} were acknowledged; {stored} are stored");
        }
    }
    server.stop("KILL").await?;
    Finished::run(&mut bennu("verify", &folder), b"").await?.output();
    Ok(())
}

/// The first row of a query whose columns are all integers.
async fn numbers<const N: usize>(connection: &Client, sql: &str) -> Result<[i32; N], Error> {
    let row = connection.query_one(sql, &[]).await?;
    Ok(std::array::from_fn(|index| row.get(index)))
}

struct Transfers;

impl Workload for Transfers {
    const SCHEMA: &str = "
        CREATE TABLE accounts (id INT PRIMARY KEY, balance INT);
        INSERT INTO accounts SELECT id, 1000 FROM generate_series(0, 99) AS id;
        CREATE TABLE ledger (client INT, number INT, payer INT, payee INT, PRIMARY KEY (client, number));
        CREATE INDEX ON ledger (payer)";
    const CLIENTS: i32 = 16;

    async fn commit(connection: &Client, client: i32, number: i32) -> Result<(), Error> {
        // The lower account is locked first, so no two transfers deadlock.
        let (payer, payee) = ((client * 7 + number) % 50, 50 + (client + number * 3) % 50);
        connection
            .batch_execute(&format!("BEGIN; UPDATE accounts SET balance = balance - 1 WHERE id = {payer}"))
            .await?;
        connection.batch_execute(&format!("INSERT INTO ledger VALUES ({client}, {number}, {payer}, {payee})")).await?;
        connection.batch_execute(&format!("UPDATE accounts SET balance = balance + 1 WHERE id = {payee}; COMMIT")).await
    }

    async fn stored(connection: &Client, client: i32) -> Result<i32, Error> {
        let audit = "SELECT sum(balance)::int, (sum(balance - 1000) FILTER (WHERE id >= 50))::int,
                            (SELECT count(*)::int FROM ledger) FROM accounts";
        let [total, moved, recorded] = numbers(connection, audit).await?;
        assert_eq!((total, moved), (100_000, recorded));
        let own = format!("SELECT count(*)::int, coalesce(max(number), 0) FROM ledger WHERE client = {client}");
        let [count, last] = numbers(connection, &own).await?;
        assert_eq!(count, last, "the ledger has a gap");
        Ok(count)
    }
}

async fn kills_among_transfers_keep_the_total() -> Outcome {
    survives_kills::<Transfers>().await
}

struct Loads;

impl Loads {
    const ROWS: i32 = 5_000;
}

impl Workload for Loads {
    const SCHEMA: &str = "CREATE TABLE loads (number INT, line INT, padding TEXT, PRIMARY KEY (number, line))";

    async fn commit(connection: &Client, _: i32, number: i32) -> Result<(), Error> {
        let mut sink = pin!(connection.copy_in("COPY loads FROM STDIN").await?);
        for line in 0..Self::ROWS {
            sink.feed(Bytes::from(format!("{number}\t{line}\t{line:0100}\n"))).await?;
        }
        sink.finish().await.map(drop)
    }

    async fn stored(connection: &Client, _: i32) -> Result<i32, Error> {
        let [rows, last] =
            numbers(connection, "SELECT count(padding)::int, coalesce(max(number), 0) FROM loads").await?;
        assert_eq!(rows, last * Self::ROWS, "a load is stored in part");
        Ok(last)
    }
}

async fn kills_in_copy_leave_whole_loads() -> Outcome {
    survives_kills::<Loads>().await
}

/// Each commit replaces a table with a new one of the same name.
struct Definitions;

impl Workload for Definitions {
    const SCHEMA: &str = "CREATE TABLE kept (number INT PRIMARY KEY, doubled INT); INSERT INTO kept VALUES (0, 0)";

    async fn commit(connection: &Client, _: i32, number: i32) -> Result<(), Error> {
        let replace = format!(
            "CREATE TABLE fresh (number INT, CONSTRAINT key_{number} PRIMARY KEY (number));
             INSERT INTO fresh VALUES ({number});
             ALTER TABLE fresh ADD COLUMN doubled INT DEFAULT {number} * 2;
             DROP TABLE kept;
             ALTER TABLE fresh RENAME TO kept"
        );
        connection.batch_execute(&replace).await
    }

    async fn stored(connection: &Client, _: i32) -> Result<i32, Error> {
        let tables = "SELECT count(*)::int FROM information_schema.tables WHERE table_schema = 'public'";
        assert_eq!(numbers(connection, tables).await?, [1]);
        let [number, doubled] = numbers(connection, "SELECT * FROM kept").await?;
        assert_eq!(doubled, number * 2);
        Ok(number)
    }
}

async fn kills_in_ddl_leave_one_whole_table() -> Outcome {
    survives_kills::<Definitions>().await
}

/// Each commit moves a window of 100 keys by one, and the store is flushed or compacted before it.
struct Window;

impl Workload for Window {
    const SCHEMA: &str = "
        CREATE TABLE sliding (key INT PRIMARY KEY, number INT) LOOKBACK = 0;
        INSERT INTO sliding SELECT key, 0 FROM generate_series(0, 99) AS key";

    async fn commit(connection: &Client, _: i32, number: i32) -> Result<(), Error> {
        connection.batch_execute(if number % 3 == 0 { "VACUUM sliding" } else { "CHECKPOINT" }).await?;
        let slide = format!(
            "UPSERT INTO sliding SELECT key + 1, {number} FROM sliding; DELETE FROM sliding WHERE key < {number}"
        );
        connection.batch_execute(&slide).await
    }

    async fn stored(connection: &Client, _: i32) -> Result<i32, Error> {
        let window = "SELECT number, min(key), count(*)::int FROM sliding GROUP BY number";
        let [number, first, count] = numbers(connection, window).await?;
        assert_eq!((first, count), (number, 100));
        Ok(number)
    }
}

async fn kills_in_flushes_and_compactions_bring_no_row_back() -> Outcome {
    survives_kills::<Window>().await
}

/// The first round kills the very first start, while the folder is being made.
async fn kills_in_start_up_lose_nothing() -> Outcome {
    let folder = TempDir::new()?;
    for round in 0..2 {
        for delay_ms in [2, 5, 10, 15, 20, 30, 45, 70, 100, 150] {
            let mut starting = serve(&folder).spawn()?;
            sleep(Duration::from_millis(delay_ms)).await;
            assert_eq!(starting.try_wait()?, None, "the server refused what the last kill left");
            starting.kill().await?;
        }
        let server = Server::start(&mut serve(&folder)).await?;
        let connection = server.connect().await?;
        connection
            .batch_execute("CREATE TABLE IF NOT EXISTS starts (number INT); INSERT INTO starts VALUES (1)")
            .await?;
        assert_eq!(numbers(&connection, "SELECT count(*)::int FROM starts").await?, [round + 1]);
        server.stop("KILL").await?;
    }
    Ok(())
}

async fn a_signal_stops_the_server_cleanly_with_a_transaction_open() -> Outcome {
    for signal in ["TERM", "INT"] {
        let folder = TempDir::new()?;
        let server = Server::start(&mut serve(&folder)).await?;
        let (holder, waiter) = (server.connect().await?, server.connect().await?);
        holder.batch_execute("SET synchronous_commit = off; CREATE TABLE t (k INT PRIMARY KEY)").await?;
        holder.batch_execute("INSERT INTO t VALUES (1)").await?;
        holder.batch_execute("BEGIN; INSERT INTO t VALUES (2)").await?;

        let (waited, status) =
            tokio::join!(waiter.batch_execute("BEGIN; INSERT INTO t VALUES (2), (1)"), server.stop(signal));
        assert!(waited.is_err());
        assert_eq!(status?.code(), Some(0));
        let keys = Finished::run(bennu("sql", &folder).args(["--format=csv", "-c", "SELECT k FROM t"]), b"").await?;
        assert_eq!(keys.output(), "k\n1\n");
    }
    Ok(())
}

async fn a_second_process_on_the_folder_is_refused() -> Outcome {
    let folder = TempDir::new()?;
    let server = Server::start(&mut serve(&folder)).await?;
    let others = [serve(&folder), bennu("sql", &folder), bennu("verify", &folder)];
    for finished in join_all(others.map(async |mut command| Finished::run(&mut command, b"").await)).await {
        let complaint = finished?.complaint();
        assert!(complaint.contains("another process"), "{complaint}");
    }
    Ok(server.connect().await?.batch_execute("CREATE TABLE still_served (k INT)").await?)
}
