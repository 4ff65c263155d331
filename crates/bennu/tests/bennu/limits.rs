//! The limits that an operator sets: `--memory` and `--max-transaction`.

use tempfile::TempDir;
use tokio_postgres::error::SqlState;

use crate::process::{Desk, Server, serve};
use crate::{Outcome, trials};

trials![
    a_window_past_the_memory_is_refused,
    long_statements_share_the_memory_while_they_are_kept,
    a_transaction_past_its_limit_writes_nothing,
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
    let insert = async |rows: u32| {
        let sql = format!("INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, {rows}) AS n");
        desk.run(&["sql", "--memory=16MB", "--max-transaction=1MB", "-c", &sql]).await
    };
    let complaint = insert(200_000).await?.complaint();
    assert!(complaint.contains("54000") && complaint.contains("limit of 1048576 bytes"), "{complaint}");
    insert(20_000).await?.output();
    assert_eq!(desk.sql("SELECT count(*) FROM t").await?, "count\n20000\n");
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
