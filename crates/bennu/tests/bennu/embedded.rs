//! The public Rust API, and the programs under `examples/`.

#[path = "../../examples/datafusion_context.rs"]
mod datafusion_context;
#[path = "../../examples/embedded.rs"]
mod first_steps;
#[path = "../../examples/history.rs"]
mod history;
#[path = "../../examples/transactions.rs"]
mod transactions;

use std::time::{Duration, UNIX_EPOCH};

use bennu::arrow::array::AsArray;
use bennu::arrow::datatypes::DataType;
use bennu::datafusion::prelude::SessionContext;
use bennu::{Connection, Database, Options, ScalarValue, TableRead};
use futures::TryStreamExt;
use tempfile::TempDir;

use crate::process::Desk;
use crate::{Outcome, trials};

trials![
    the_examples_run,
    parameters_take_their_own_type_or_that_of_their_place,
    parameters_name_a_table_and_bound_its_history,
    a_result_has_its_schema_even_without_rows,
    a_transaction_with_a_failed_statement_does_not_commit,
    an_abandoned_call_leaves_nothing_behind,
    a_registered_table_sees_later_commits_and_pushes_keys_down,
    a_closed_folder_opens_again_with_its_rows,
    nanoseconds_are_never_cut_off,
    options_set_the_limits,
    an_open_folder_backs_itself_up,
];

/// A new database that has the table `t (k, v)`.
async fn fixture() -> Outcome<(TempDir, Database, Connection)> {
    let folder = TempDir::new()?;
    let database = Database::open(&folder).await?;
    let mut connection = database.connect().await?;
    connection.execute_script("CREATE TABLE t (k INT PRIMARY KEY, v TEXT)").await?;
    Ok((folder, database, connection))
}

async fn text(connection: &mut Connection, expression: &str, parameters: &[ScalarValue]) -> bennu::Result<String> {
    let batches = connection.query(&format!("SELECT ({expression})::text"), parameters).await?;
    Ok(batches[0].column(0).as_string_view().iter().flatten().collect())
}

async fn keys(connection: &mut Connection) -> bennu::Result<String> {
    text(connection, "SELECT string_agg(k::text, ',' ORDER BY k) FROM t", &[]).await
}

async fn the_examples_run() -> Outcome {
    for main in [first_steps::main, transactions::main, datafusion_context::main, history::main] {
        // Each starts a runtime of its own.
        std::thread::spawn(move || main().map_err(|error| error.to_string())).join().map_err(|_| "it panicked")??;
    }
    Ok(())
}

async fn parameters_take_their_own_type_or_that_of_their_place() -> Outcome {
    let (_folder, _database, mut connection) = fixture().await?;
    let list = ScalarValue::List(ScalarValue::new_list_nullable(&[1.into(), 2.into()], &DataType::Int32));
    let cases = [
        ("pg_typeof($1)", 7_i64.into(), "bigint"),
        ("$1 + 1", 255_u8.into(), "256"),
        ("$1 * 2", ScalarValue::Decimal128(Some(1050), 6, 2), "21.00"),
        ("date '2024-03-01' - $1", "2024-02-01".into(), "29"),
        ("$1 || ''", "'; DROP TABLE t; --".into(), "'; DROP TABLE t; --"),
        ("coalesce($1, 5)", ScalarValue::Null, "5"),
        ("2 = ANY($1)", list, "true"),
        ("$1", ScalarValue::TimestampSecond(Some(86_400), Some("+02:00".into())), "1970-01-02 00:00:00+00"),
    ];
    for (expression, parameter, expected) in cases {
        assert_eq!(text(&mut connection, expression, &[parameter]).await?, expected, "{expression}");
    }
    assert_eq!(text(&mut connection, "$1 + 1", &["one".into()]).await.unwrap_err().sqlstate(), "22P02");
    assert_eq!(text(&mut connection, "$1 + $2", &[1.into()]).await.unwrap_err().sqlstate(), "42P02");
    Ok(())
}

async fn parameters_name_a_table_and_bound_its_history() -> Outcome {
    let (_folder, _database, mut connection) = fixture().await?;
    let history = "ALTER TABLE t SET VERSIONS = 3; UPSERT INTO t (k, v, _ts) VALUES (1, 'a', '2020-01-01'), (1, 'b', '2021-01-01')";
    connection.execute_script(history).await?;
    let cases: [(_, &[ScalarValue], _); 3] = [
        ("SELECT v FROM versions($2) WHERE _version = $1", &["2".into(), "t".into()], "a"),
        ("SELECT v FROM time_range($1, $2, $3)", &["public.t".into(), ScalarValue::Null, "2020-06-01".into()], "a"),
        ("SELECT $1 || count(*) FROM cells($1::regclass)", &["t".into()], "t2"),
    ];
    for (query, parameters, expected) in cases {
        assert_eq!(text(&mut connection, query, parameters).await?, expected, "{query}");
    }
    for (name, state) in [("nothing".into(), "42P01"), (ScalarValue::Null, "22004")] {
        assert_eq!(text(&mut connection, "SELECT v FROM versions($1)", &[name]).await.unwrap_err().sqlstate(), state);
    }
    Ok(())
}

async fn a_result_has_its_schema_even_without_rows() -> Outcome {
    let (_folder, _database, mut connection) = fixture().await?;
    let [batch] = &connection.query("SELECT k, upper(v), k FROM t", &[]).await?[..] else { panic!("not one batch") };
    let fields: Vec<_> =
        batch.schema_ref().fields().iter().map(|field| (field.name().as_str(), field.data_type())).collect();
    assert_eq!(fields, [("k", &DataType::Int32), ("upper", &DataType::Utf8View), ("k", &DataType::Int32)]);
    Ok(())
}

async fn a_transaction_with_a_failed_statement_does_not_commit() -> Outcome {
    let (_folder, _database, mut connection) = fixture().await?;
    let mut transaction = connection.transaction().await?;
    assert_eq!(transaction.execute("INSERT INTO t VALUES (1), (2)", &[]).await?, 2);
    assert_eq!(transaction.transaction().await.unwrap_err().sqlstate(), "25001");
    assert_eq!(transaction.execute("INSERT INTO t VALUES (1)", &[]).await.unwrap_err().sqlstate(), "23505");
    assert_eq!(transaction.commit().await.unwrap_err().sqlstate(), "25P02");
    assert_eq!(keys(&mut connection).await?, "");
    Ok(())
}

async fn an_abandoned_call_leaves_nothing_behind() -> Outcome {
    let (_folder, database, mut connection) = fixture().await?;
    let mut holder = database.connect().await?;
    holder.execute_script("BEGIN; INSERT INTO t VALUES (9)").await?;
    drop(connection.stream("INSERT INTO t VALUES (1) RETURNING k", &[]).await?);
    let slow = connection.execute_script("INSERT INTO t VALUES (2); INSERT INTO t VALUES (9)");
    assert!(tokio::time::timeout(Duration::from_millis(300), slow).await.is_err());

    // Within a transaction, though, reading part of a result does no harm.
    let mut transaction = connection.transaction().await?;
    transaction.execute("INSERT INTO t VALUES (3)", &[]).await?;
    assert!(transaction.stream("SELECT * FROM generate_series(1, 100000)", &[]).await?.try_next().await?.is_some());
    transaction.commit().await?;
    assert_eq!(keys(&mut connection).await?, "3");
    Ok(())
}

async fn a_registered_table_sees_later_commits_and_pushes_keys_down() -> Outcome {
    let (_folder, _database, mut connection) = fixture().await?;
    connection.execute_script(r#"CREATE SCHEMA "Odd.""s"; CREATE TABLE "Odd.""s"."T" AS SELECT 2 AS k"#).await?;
    let context = SessionContext::new();
    connection.register_tables(&context).await?;
    connection.execute_script("INSERT INTO t VALUES (1, 'a'), (2, 'b')").await?;

    assert_eq!(context.sql(r#"SELECT * FROM t JOIN "Odd.""s"."T" USING (k)"#).await?.count().await?, 1);
    let plan = context.sql("EXPLAIN SELECT v FROM t WHERE k = 2").await?.to_string().await?;
    assert!(plan.contains("POINT LOOKUP"), "{plan}");
    Ok(())
}

async fn a_closed_folder_opens_again_with_its_rows() -> Outcome {
    let (folder, database, mut connection) = fixture().await?;
    connection.execute_script("INSERT INTO t VALUES (1); COMMIT; BEGIN; INSERT INTO t VALUES (2)").await?;
    database.close().await?;
    assert!(connection.execute_script("COMMIT").await.is_err());

    // Dropping the last user releases the folder too.
    for _ in 0..2 {
        let mut connection = Database::open(&folder).await?.connect().await?;
        assert_eq!(tokio::spawn(async move { keys(&mut connection).await }).await??, "1");
    }
    Ok(())
}

async fn nanoseconds_are_never_cut_off() -> Outcome {
    let (_folder, _database, mut connection) = fixture().await?;
    let at = |nanoseconds| ScalarValue::TimestampNanosecond(Some(nanoseconds), None);
    assert_eq!(text(&mut connection, "$1", &[at(2000)]).await?, "1970-01-01 00:00:00.000002");
    let list = ScalarValue::List(ScalarValue::new_list_nullable(&[at(1000), at(1001)], &at(0).data_type()));
    for finer in [at(1001), list, ScalarValue::Time64Nanosecond(Some(1)), ScalarValue::new_interval_mdn(0, 0, 1)] {
        assert_eq!(text(&mut connection, "$1", &[finer]).await.unwrap_err().sqlstate(), "22007");
    }

    connection.execute_script("UPSERT INTO t (k, v, _ts) VALUES (1, 'a', '1970-01-01 00:00:00.000001')").await?;
    for (from, to, rows) in [(999, 1001, 1), (1000, 1001, 1), (1001, 3000, 0), (0, 1000, 0)] {
        let [from, to] = [from, to].map(|nanoseconds| Some(UNIX_EPOCH + Duration::from_nanos(nanoseconds)));
        let table = connection.table("t", TableRead::TimeRange { from, to }).await?;
        assert_eq!(SessionContext::new().read_table(table)?.count().await?, rows, "{from:?} {to:?}");
    }
    Ok(())
}

async fn options_set_the_limits() -> Outcome {
    let folder = TempDir::new()?;
    let refusal = Database::open_with(&folder, Options::default().with_memory_bytes(256)).await.unwrap_err();
    assert_eq!(refusal.sqlstate(), "22023");
    let options = Options::default().with_memory_bytes(Options::MEMORY_BYTES_MIN).with_transaction_bytes(1 << 20);
    let mut connection = Database::open_with(&folder, options).await?.connect().await?;
    let large = "CREATE TABLE t AS SELECT md5(n::text) FROM generate_series(1, 100000) AS n";
    assert_eq!(connection.execute_script(large).await.unwrap_err().sqlstate(), "54000");
    Ok(())
}

async fn an_open_folder_backs_itself_up() -> Outcome {
    let (_folder, database, mut connection) = fixture().await?;
    connection.execute_script("INSERT INTO t VALUES (1, 'kept'); COMMIT; BEGIN; INSERT INTO t VALUES (2)").await?;
    let backup = tokio::spawn(async move {
        let mut bytes = Vec::new();
        database.back_up(&mut bytes).await.map(|()| bytes)
    });
    let desk = Desk::new()?;
    desk.write("backup", backup.await??)?;
    desk.run(&["restore", "backup"]).await?.output();
    assert_eq!(desk.sql("TABLE t").await?, "k,v\n1,kept\n");
    Ok(())
}
