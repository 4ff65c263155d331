//! Many writers at once. Whatever the order in which they run, the result is the same.

use bennu_sql::pg;
use futures::future::try_join_all;

use super::{Client, Database};
use crate::{Outcome, trials};

trials![transfers_keep_the_total_at_every_level, upserts_count_every_writer, get_or_create_never_deadlocks];

const CLIENTS: usize = 4;
const ROUNDS: usize = 20;

/// Runs each client's statements, one for each round, retrying on the given SQLSTATEs alone.
async fn race(database: &Database, retried: &'static [&str], sql: impl Fn(usize, usize) -> String) -> Outcome {
    let mut tasks = Vec::new();
    for number in 0..CLIENTS {
        let statements = (0..ROUNDS).map(|round| sql(number, round)).collect();
        tasks.push(tokio::spawn(persist(database.connect().await?, statements, retried)));
    }
    Ok(try_join_all(tasks).await?.into_iter().collect::<pg::Result<()>>()?)
}

async fn persist(mut client: Client, statements: Vec<String>, retried: &[&str]) -> pg::Result<()> {
    for sql in statements {
        while let Err(error) = client.run(&sql).await {
            if !retried.contains(&error.state.code()) {
                return Err(error);
            }
            client.run("ROLLBACK").await?;
        }
    }
    Ok(())
}

async fn transfers_keep_the_total_at_every_level() -> Outcome {
    let database = Database::open().await?;
    let mut client = database.connect().await?;
    client.run("CREATE TABLE t (k INT PRIMARY KEY, v INT, moves INT); CREATE INDEX ON t (v)").await?;
    let levels: [(_, &[_]); 3] = [
        ("READ COMMITTED", &["40P01"]),
        ("REPEATABLE READ", &["40P01", "40001"]),
        ("SERIALIZABLE", &["40P01", "40001"]),
    ];
    for (level, retried) in levels {
        client.run("UPSERT INTO t SELECT k, 100, 0 FROM generate_series(0, 4) AS k").await?;
        race(&database, retried, |number, round| {
            let leg =
                |sign, k: usize| format!("UPDATE t SET v = v {sign} {round}, moves = moves + 1 WHERE k = {}", k % 5);
            format!("BEGIN ISOLATION LEVEL {level}; {}; {}; COMMIT", leg('-', number + round), leg('+', round * round))
        })
        .await?;
        let totals = client.run("SELECT sum(v), sum(moves) FROM t").await?;
        assert_eq!(totals, [format!("500|{}", 2 * CLIENTS * ROUNDS)], "{level}");
    }
    Ok(())
}

async fn upserts_count_every_writer() -> Outcome {
    let database = Database::open().await?;
    let mut client = database.connect().await?;
    client.run("CREATE TABLE t (k INT PRIMARY KEY, u INT UNIQUE, n INT)").await?;
    race(&database, &[], |_, k| format!("UPSERT INTO t VALUES ({k}, {k}, 1) ON DUPLICATE KEY UPDATE n = n + 1"))
        .await?;
    race(&database, &[], |number, round| {
        let (k, u) = (ROUNDS * (number + 1) + round, ROUNDS + round);
        format!("INSERT INTO t VALUES ({k}, {u}, 1) ON CONFLICT (u) DO UPDATE SET n = t.n + 1")
    })
    .await?;
    assert_eq!(client.run("SELECT n, count(*) FROM t GROUP BY n").await?, [format!("{CLIENTS}|{}", 2 * ROUNDS)]);
    Ok(())
}

async fn get_or_create_never_deadlocks() -> Outcome {
    let database = Database::open().await?;
    let mut client = database.connect().await?;
    client.run("CREATE TABLE t (k INT PRIMARY KEY, u INT UNIQUE, n INT)").await?;
    race(&database, &[], |_, round| {
        let k = round / 2;
        format!(
            "INSERT INTO t VALUES ({k}, {k}, 0) ON CONFLICT DO NOTHING;
             SELECT FROM t WHERE k = {k} FOR UPDATE; UPDATE t SET n = n + 1 WHERE k = {k}"
        )
    })
    .await?;
    assert_eq!(client.run("SELECT DISTINCT n FROM t").await?, [(2 * CLIENTS).to_string()]);
    Ok(())
}
