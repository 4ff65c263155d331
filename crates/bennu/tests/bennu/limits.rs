//! The limits that an operator sets: `--memory` and `--max-transaction`.

use tempfile::TempDir;
use tokio_postgres::error::SqlState;

use crate::process::{Desk, Server, serve};
use crate::{Outcome, trials};

trials![
    a_window_past_the_memory_is_refused,
    long_statements_share_the_memory_while_they_are_kept,
    a_transaction_past_its_limit_writes_nothing,
    a_cursor_is_counted_and_a_finished_statement_is_not,
    an_unnamed_statement_is_counted_by_its_text,
    long_parameters_and_arrays_are_counted,
    a_refused_statement_is_never_held,
    a_list_of_100000_takes_about_what_is_counted,
    sorts_work_in_the_least_memory,
    a_bad_size_is_refused,
];

async fn a_window_past_the_memory_is_refused() -> Outcome {
    let query =
        "SELECT max(v) OVER () FROM (SELECT repeat('x', 1000) || n AS v FROM generate_series(1, 100000) AS n) AS s";
    assert!(Desk::new()?.run(&["sql", "--memory=64MB", "-c", query]).await?.complaint().contains("53200"));
    Ok(())
}

async fn long_statements_share_the_memory_while_they_are_kept() -> Outcome {
    let folder = TempDir::new()?;
    let server = Server::start(serve(&folder).arg("--memory=16MB")).await?;
    let (keeper, other) = (server.connect().await?, server.connect().await?);
    let list = |items| format!("SELECT 7 IN (0{})", ",7".repeat(items));
    let text = |bytes| format!("SELECT '{}' > ''", "x".repeat(bytes));
    // Each fitting statement takes over half of the room.
    for (fitting, too_long) in [(list(9_000), list(500_000)), (text(1_500_000), text(5_000_000))] {
        assert_eq!(other.batch_execute(&too_long).await.unwrap_err().code(), Some(&SqlState::OUT_OF_MEMORY));
        keeper.batch_execute(&format!("PREPARE kept AS {fitting}")).await?;
        assert_eq!(other.prepare(&fitting).await.unwrap_err().code(), Some(&SqlState::OUT_OF_MEMORY));
        assert!(other.query_one(&list(10), &[]).await?.get::<_, bool>(0));
        keeper.batch_execute("DEALLOCATE kept").await?;
        assert!(other.query_one(&fitting, &[]).await?.get::<_, bool>(0));
        // The driver closes a statement behind the query's back, and this waits for that.
        other.batch_execute("").await?;
    }
    Ok(())
}

async fn a_transaction_past_its_limit_writes_nothing() -> Outcome {
    let desk = Desk::new()?;
    desk.sql("CREATE TABLE t (k INT PRIMARY KEY, v TEXT)").await?;
    let insert = async |memory, rows: u32| {
        let sql = format!("INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, {rows}) AS n");
        desk.run(&["sql", memory, "--max-transaction=1MB", "-c", &sql]).await
    };
    // In the larger memory nothing spills until the commit.
    for memory in ["--memory=16MB", "--memory=1GB"] {
        let complaint = insert(memory, 100_000).await?.complaint();
        assert!(complaint.contains("54000") && complaint.contains("--max-transaction"), "{complaint}");
    }
    insert("--memory=16MB", 20_000).await?.output();
    assert_eq!(desk.sql("SELECT count(*) FROM t").await?, "count\n20000\n");
    Ok(())
}

async fn a_cursor_is_counted_and_a_finished_statement_is_not() -> Outcome {
    let folder = TempDir::new()?;
    let server = Server::start(serve(&folder).arg("--memory=16MB")).await?;
    let (first, second) = (server.connect().await?, server.connect().await?);
    let long = format!("SELECT '{}' > ''", "x".repeat(1_500_000));
    first.query_typed(&long, &[]).await?;
    second.query_typed(&format!("DECLARE c CURSOR WITH HOLD FOR {long}"), &[]).await?;
    assert_eq!(first.batch_execute(&long).await.unwrap_err().code(), Some(&SqlState::OUT_OF_MEMORY));
    second.batch_execute("CLOSE c").await?;
    Ok(first.batch_execute(&long).await?)
}

async fn an_unnamed_statement_is_counted_by_its_text() -> Outcome {
    let folder = TempDir::new()?;
    let server = Server::start(serve(&folder).arg("--memory=16MB")).await?;
    let clients = [server.connect().await?, server.connect().await?, server.connect().await?];
    let long = format!("SELECT '{}' > ''", "x".repeat(1_500_000));
    clients[0].query_typed(&long, &[]).await?;
    clients[1].query_typed(&long, &[]).await?;
    assert_eq!(clients[2].query_typed(&long, &[]).await.unwrap_err().code(), Some(&SqlState::OUT_OF_MEMORY));
    clients[0].batch_execute("SELECT 1").await?;
    clients[2].query_typed(&long, &[]).await?;
    Ok(())
}

async fn long_parameters_and_arrays_are_counted() -> Outcome {
    let folder = TempDir::new()?;
    let server = Server::start(serve(&folder).arg("--memory=16MB")).await?;
    let client = server.connect().await?;
    client.batch_execute("CREATE TABLE t AS SELECT n FROM generate_series(1, 100) AS n").await?;
    let length = async |bytes| client.query_one("SELECT length($1::text)", &[&"x".repeat(bytes)]).await;
    assert_eq!(length(4_000_000).await.unwrap_err().code(), Some(&SqlState::OUT_OF_MEMORY));
    assert_eq!(length(3_000_000).await?.get::<_, i32>(0), 3_000_000);
    // The first is a short read, and the second goes through the planner.
    for sql in ["SELECT n FROM t WHERE n = ANY($1)", "SELECT DISTINCT n FROM t WHERE n = ANY($1)"] {
        let among = async |last| client.query(sql, &[&Vec::from_iter(91..last)]).await;
        assert_eq!(among(100_000_i32).await.unwrap_err().code(), Some(&SqlState::OUT_OF_MEMORY));
        assert_eq!(among(10_000).await?.len(), 10);
    }
    Ok(())
}

async fn a_refused_statement_is_never_held() -> Outcome {
    let folder = TempDir::new()?;
    let server = Server::start(serve(&folder).arg("--memory=64MB")).await?;
    let (client, long) = (server.connect().await?, format!("SELECT '{}'", "x".repeat(60 << 20)));
    let growth = server.peak_growth_bytes(async {
        assert_eq!(client.batch_execute(&long).await.unwrap_err().code(), Some(&SqlState::OUT_OF_MEMORY));
        assert_eq!(client.prepare(&long).await.unwrap_err().code(), Some(&SqlState::OUT_OF_MEMORY));
        Ok(())
    });
    let growth = growth.await?;
    assert!(growth < 20 << 20, "{growth}");
    Ok(client.batch_execute("SELECT 1").await?)
}

async fn a_list_of_100000_takes_about_what_is_counted() -> Outcome {
    let folder = TempDir::new()?;
    let server = Server::start(serve(&folder).arg("--memory=256MB")).await?;
    let client = server.connect().await?;
    client.batch_execute("CREATE TABLE t (k INT PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 1000)").await?;
    let among = async |items: i32| -> Outcome<i64> {
        let list: Vec<_> = (0..items).map(|n| (2 * n).to_string()).collect();
        Ok(client.query_one(&format!("SELECT count(*) FROM t WHERE k IN ({})", list.join(", ")), &[]).await?.get(0))
    };
    assert_eq!(among(1_000).await?, 500);
    let growth = server.peak_growth_bytes(async {
        assert_eq!(among(100_000).await?, 500);
        Ok(())
    });
    let growth = growth.await?;
    assert!(growth < 150 << 20, "{growth}");
    Ok(())
}

async fn sorts_work_in_the_least_memory() -> Outcome {
    for rows in [3, 300_000] {
        let sorted = format!("SELECT md5(n::text) AS v FROM generate_series(1, {rows}) AS n ORDER BY v");
        let finished = Desk::new()?.run(&["sql", "--memory=16MB", "--format=csv", "-c", &sorted]).await?.output();
        let values: Vec<_> = finished.lines().skip(1).collect();
        assert!(values.len() == rows && values.is_sorted());
    }
    Ok(())
}

async fn a_bad_size_is_refused() -> Outcome {
    for (flag, cause) in [
        ("--memory=256", "a number and a unit"),
        ("--memory=2 apples", "a number and a unit"),
        ("--memory=1kB", "at least"),
        ("--max-transaction=-1GB", "a number and a unit"),
    ] {
        let refused = Desk::new()?.run(&["sql", flag]).await?;
        assert!(!refused.status.success() && refused.stderr.contains(cause), "{refused:?}");
    }
    Ok(())
}
