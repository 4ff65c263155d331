//! Which messages answer which, in the simple and the extended protocol.

use crate::peer::*;

#[tokio::test]
async fn a_simple_query_answers_each_statement_and_is_one_transaction() {
    let (_served, mut peer) = Served::start().await;
    assert_eq!(peer.ask(" ; -- nothing").await, "I Z:I");
    assert_eq!(peer.ask("INSERT INTO t VALUES (1); SELECT * FROM t").await, "C:INSERT 0 1 T D:1,NULL C:SELECT 1 Z:I");
    assert_eq!(peer.ask("DELETE FROM t; SELECT * FROM nowhere; SELECT 1").await, "C:DELETE 1 E:42P01 Z:I");
    assert_eq!(peer.ask("SELECT k FROM t").await, "T D:1 C:SELECT 1 Z:I");
}

#[tokio::test]
async fn readiness_tells_the_transaction_status_and_changed_settings() {
    let (_served, mut peer) = Served::start().await;
    assert_eq!(peer.ask("BEGIN; SET application_name = 'x'").await, "C:BEGIN C:SET S:application_name=x Z:T");
    assert_eq!(peer.ask("ROLLBACK; BEGIN").await, "C:ROLLBACK C:BEGIN S:application_name= Z:T");
    assert_eq!(peer.ask("SELEC").await, "E:42601 Z:E");
    assert_eq!(peer.ask("COMMIT; DROP TABLE IF EXISTS nowhere").await, "C:ROLLBACK N:00000 C:DROP TABLE Z:I");
}

#[tokio::test]
async fn an_error_skips_to_sync_and_undoes_its_pipeline() {
    let (_served, mut peer) = Served::start().await;
    let insert = run("INSERT INTO t VALUES (1)");
    let pipeline = [insert.clone(), insert.clone(), query("SELECT 1"), run("SELECT 2"), sync(), insert, sync()];
    assert_eq!(peer.exchange(&pipeline).await, "1 2 C:INSERT 0 1 1 2 E:23505 Z:I");
    assert_eq!(peer.until(b'Z').await, "1 2 C:INSERT 0 1 Z:I");
}

#[tokio::test]
async fn flush_gives_replies_and_errors_without_ending_the_transaction() {
    let (_served, mut peer) = Served::start().await;
    let flush = message(b'H', []);
    assert_eq!(
        peer.send(&[run("INSERT INTO t VALUES (1)"), flush.clone()]).await.until(b'C').await,
        "1 2 C:INSERT 0 1"
    );
    assert_eq!(peer.send(&[run("SELEC"), flush]).await.until(b'E').await, "E:42601");
    assert_eq!(peer.exchange(&[sync()]).await, "Z:I");
    assert_eq!(peer.ask("SELECT k FROM t").await, "T C:SELECT 0 Z:I");
}

#[tokio::test]
async fn statements_are_described_kept_and_closed() {
    let (_served, mut peer) = Served::start().await;
    let describe = message(b'D', "Sput\0");
    let put = parse("put", "INSERT INTO t VALUES ($1, $2)");
    assert_eq!(peer.exchange(&[put.clone(), describe.clone(), sync()]).await, "1 t:23,25 n Z:I");
    assert_eq!(peer.exchange(&[put, sync()]).await, "E:42P05 Z:I");
    assert_eq!(peer.ask("EXECUTE put (1, 'a')").await, "C:INSERT 0 1 Z:I");
    assert_eq!(
        peer.exchange(&[message(b'C', "Sput\0"), message(b'C', "Sput\0"), describe, sync()]).await,
        "3 3 E:26000 Z:I"
    );
    let empty = [parse("", ""), bind("", "", &[]), message(b'D', "P\0"), execute("", 0), sync()];
    assert_eq!(peer.exchange(&empty).await, "1 2 n I Z:I");
}

#[tokio::test]
async fn each_parameter_and_column_has_its_own_format() {
    let (_served, mut peer) = Served::start().await;
    let select = parse("", "SELECT $1::int2, $2::int2");
    let mixed = bind_formats("", "", &[0, 1], &[b"1", &[0, 2]], &[1, 0]);
    assert_eq!(peer.exchange(&[select, mixed, execute("", 0), sync()]).await, r"1 2 D:\x00\x01,2 C:SELECT 1 Z:I");
}

#[tokio::test]
async fn portals_are_read_in_parts_and_end_with_their_transaction() {
    let (_served, mut peer) = Served::start().await;
    peer.ask("BEGIN").await;
    let open = [parse("", "SELECT * FROM generate_series(1, 3)"), bind("a", "", &[]), bind("b", "", &[])];
    peer.send(&open).await;
    assert_eq!(peer.exchange(&[execute("a", 2), execute("b", 1), sync()]).await, "1 2 2 D:1 D:2 s D:1 s Z:T");
    assert_eq!(peer.exchange(&[execute("a", 2), execute("a", 2), sync()]).await, "D:3 C:SELECT 1 C:SELECT 0 Z:T");
    assert_eq!(peer.exchange(&[run("COMMIT"), execute("b", -1), sync()]).await, "1 2 C:COMMIT E:34000 Z:I");
}

#[tokio::test]
async fn a_row_limit_holds_across_batches() {
    let (_served, mut peer) = Served::start().await;
    let open = [parse("", "SELECT FROM generate_series(1, 20000)"), bind("", "", &[])];
    let replies = peer.send(&open).await.exchange(&[execute("", 9000), execute("", i32::MAX), sync()]).await;
    assert_eq!(replies, format!("1 2 {}s {}C:SELECT 11000 Z:I", "D: ".repeat(9000), "D: ".repeat(11000)));
}

#[tokio::test]
async fn a_portal_writes_once() {
    let (_served, mut peer) = Served::start().await;
    let twice = [run("INSERT INTO t VALUES (1), (2) RETURNING k"), execute("", 0), sync()];
    assert_eq!(peer.exchange(&twice).await, "1 2 D:1 D:2 C:INSERT 0 2 C:INSERT 0 0 Z:I");
    let twice = [run("UPDATE t SET k = k + 10"), execute("", 0), sync()];
    assert_eq!(peer.exchange(&twice).await, "1 2 C:UPDATE 2 E:55000 Z:I");
}

#[tokio::test]
async fn copy_takes_data_cut_anywhere_and_gives_a_row_in_each_message() {
    let (_served, mut peer) = Served::start().await;
    let data = b"1\tcaf\xc3\xa9\n2\t\\N\n".map(|byte| message(b'd', [byte])).concat();
    let copy = [run("COPY t FROM STDIN"), sync(), data, message(b'c', []), sync()];
    assert_eq!(peer.exchange(&copy).await, "1 2 G C:COPY 2 Z:I");
    assert_eq!(peer.ask("COPY (TABLE t ORDER BY k) TO STDOUT").await, "H d:1\tcafé d:2\t\\N c C:COPY 2 Z:I");
}

#[tokio::test]
async fn a_copy_that_fails_or_is_given_up_loads_nothing() {
    let (_served, mut peer) = Served::start().await;
    let begin = [query("COPY t FROM STDIN"), message(b'd', "1\ta\n")].concat();
    assert_eq!(peer.exchange(&[begin.clone(), message(b'f', "no more\0")]).await, "G E:57014 Z:I");
    let bad_line = [begin, message(b'd', "x\tb\n"), message(b'd', "3\tc\n"), message(b'c', [])];
    assert_eq!(peer.exchange(&bad_line).await, "G E:22P02 Z:I");
    assert_eq!(peer.ask("SELECT k FROM t").await, "T C:SELECT 0 Z:I");
}

#[tokio::test]
async fn a_long_unnamed_statement_outlasts_a_sync() {
    let (served, mut peer) = Served::start().await;
    peer.ask("INSERT INTO t VALUES (1, 'a'), (2, 'b')").await;
    let long = format!("SELECT v FROM t WHERE k = $1 AND k IN (1{})", ", 2".repeat(5_000));
    assert_eq!(peer.exchange(&[parse("", &long), sync()]).await, "1 Z:I");
    assert_eq!(peer.exchange(&[message(b'D', "S\0"), sync()]).await, "t:23 T Z:I");
    let run = |key: &[u8]| [bind("", "", &[key]), execute("", 0), sync()];
    assert_eq!(peer.exchange(&run(b"1")).await, "2 D:a C:SELECT 1 Z:I");
    assert_eq!(peer.exchange(&run(b"2")).await, "2 D:b C:SELECT 1 Z:I");
    served.log_in().await.ask("ALTER TABLE t ALTER v TYPE INT USING k").await;
    assert_eq!(peer.exchange(&run(b"1")).await, "2 E:0A000 Z:I");
}
