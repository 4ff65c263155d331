//! Pushdown from the expressions that DataFusion's own SQL makes, in an embedder's plain `SessionContext`.

use bennu_sql::EmbeddedRead;
use datafusion::prelude::SessionContext;

use super::{Database, lines_of};

async fn rows(context: &SessionContext, sql: &str) -> Vec<String> {
    let batches = context.sql(sql).await.unwrap().collect().await.unwrap();
    batches.iter().flat_map(lines_of).collect()
}

async fn readings() -> (Database, SessionContext) {
    let mut database = Database::open(true).await;
    database
        .run(
            "CREATE TABLE t (host text, n int, at timestamp, v int, PRIMARY KEY (host, n)) VERSIONS = 2;
             UPSERT INTO t (host, n, at, v, _ts)
             SELECT 'h' || g / 10, g % 10, TIMESTAMP '2020-01-01' + g * INTERVAL '1 day', g, '1970-01-01 00:00:01+00'
             FROM generate_series(0, 29) g;
             CHECKPOINT",
        )
        .await;
    let context = SessionContext::new();
    let early = EmbeddedRead::TimeRange(None, Some(2_000_000));
    for (name, read) in [("t", EmbeddedRead::Present), ("early", early), ("history", EmbeddedRead::Versions)] {
        context.register_table(name, database.connection.provider("t", read).await.unwrap()).unwrap();
    }
    (database, context)
}

#[tokio::test]
async fn plain_expressions_narrow_and_order_the_scan() {
    let (_database, context) = readings().await;
    for (tail, scan, expected) in [
        ("host = 'h1' AND n = 2", "POINT LOOKUP OVER t (host = 'h1' AND n = 2)", "12"),
        ("host LIKE 'h2%' AND v < 22", "RANGE SCAN OVER t (host >= 'h2' AND host < 'h3')", "20 21"),
        ("host = 'h0' AND n > 7.5", "RANGE SCAN OVER t (host = 'h0' AND n > 7)", "8 9"),
        ("n IN (1, 20, 30, 40)", "SKIP SCAN OVER t (n IN (1, 20, 30, 40))", "1 11 21"),
        ("host = 'h1' ORDER BY n DESC LIMIT 2", "RANGE SCAN OVER t (host = 'h1') REVERSE", "19 18"),
        ("at > '2020-01-29'", "FULL SCAN OVER t", "29"),
    ] {
        let query = format!("SELECT v FROM t WHERE {tail}");
        assert_eq!(rows(&context, &query).await.join(" "), expected, "{query}");
        let plan = rows(&context, &format!("EXPLAIN {query}")).await.join("\n");
        assert!(plan.contains(scan) && !plan.contains("SortExec"), "{query}\n{plan}");
    }
}

#[tokio::test]
async fn each_scan_takes_its_own_snapshot() {
    let (mut database, context) = readings().await;
    database.run("UPDATE t SET v = -1 WHERE host = 'h0' AND n = 5").await;
    let of_row = "WHERE host = 'h0' AND n = 5";
    assert_eq!(rows(&context, &format!("SELECT v FROM t {of_row}")).await, ["-1"]);
    assert_eq!(rows(&context, &format!("SELECT v FROM early {of_row}")).await, ["5"]);
    let history = format!("SELECT _version, v, _written FROM history {of_row} ORDER BY _version");
    assert_eq!(rows(&context, &history).await, ["1|-1|[v]", "2|5|[at, v]"]);
}
