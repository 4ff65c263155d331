//! tokio-postgres, a real driver that uses only the extended protocol and binary forms.

use std::pin::pin;
use std::time::{Duration, UNIX_EPOCH};

use futures::TryStreamExt;
use tokio_postgres::binary_copy::{BinaryCopyInWriter, BinaryCopyOutStream};
use tokio_postgres::error::{ErrorPosition, SqlState};
use tokio_postgres::types::Type;

use crate::peer::Served;

#[tokio::test]
async fn values_go_in_and_come_back_in_binary() -> Result<(), tokio_postgres::Error> {
    let (served, _) = Served::start().await;
    let client = served.driver("").await?;
    client.batch_execute("CREATE TABLE samples (n INT8 PRIMARY KEY, at TIMESTAMPTZ, raw BYTEA, words TEXT[])").await?;
    let sent = (i64::MIN, UNIX_EPOCH - Duration::from_micros(1), vec![0_u8, 255], vec![Some("a"), None]);
    client.execute("INSERT INTO samples VALUES ($1, $2, $3, $4)", &[&sent.0, &sent.1, &sent.2, &sent.3]).await?;
    let row = client.query_one("SELECT * FROM samples WHERE n = ANY($1)", &[&vec![sent.0]]).await?;
    assert_eq!((row.get(0), row.get(1), row.get(2), row.get(3)), sent);
    Ok(())
}

#[tokio::test]
async fn a_column_names_its_table_and_an_error_its_place() -> Result<(), tokio_postgres::Error> {
    let (served, _) = Served::start().await;
    let client = served.driver("").await?;
    let table: u32 = client.query_one("SELECT 't'::regclass::oid", &[]).await?.get(0);
    let statement = client.prepare("SELECT v, k + 1 FROM t").await?;
    let origins: Vec<_> = statement.columns().iter().map(|column| (column.table_oid(), column.column_id())).collect();
    assert_eq!(origins, [(Some(table), Some(2)), (None, None)]);

    let error = client.prepare("SELECT 'é', nothing").await.unwrap_err();
    assert_eq!(error.code(), Some(&SqlState::UNDEFINED_COLUMN));
    assert_eq!(error.as_db_error().and_then(|error| error.position()), Some(&ErrorPosition::Original(13)));
    Ok(())
}

#[tokio::test]
async fn concurrent_calls_share_one_pipeline() -> Result<(), tokio_postgres::Error> {
    let (served, _) = Served::start().await;
    let client = &served.driver("").await?;
    let insert = &client.prepare("INSERT INTO t VALUES ($1 % 10)").await?;
    let outcomes = futures::future::join_all((0..20).map(async |key| client.execute(insert, &[&key]).await)).await;
    assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), [[true; 10], [false; 10]].concat());
    Ok(())
}

#[tokio::test]
async fn binary_copy_goes_both_ways() -> Result<(), tokio_postgres::Error> {
    let (served, _) = Served::start().await;
    let client = served.driver("").await?;
    let (types, rows) = ([Type::INT4, Type::TEXT], [(1, Some("one".to_owned())), (2, None)]);
    let mut writer = pin!(BinaryCopyInWriter::new(client.copy_in("COPY t FROM STDIN BINARY").await?, &types));
    for (key, value) in &rows {
        writer.as_mut().write(&[key, value]).await?;
    }
    assert_eq!(writer.finish().await?, 2);

    let stream = client.copy_out("COPY (SELECT * FROM t ORDER BY k) TO STDOUT (FORMAT binary)").await?;
    let read = BinaryCopyOutStream::new(stream, &types).map_ok(|row| (row.get::<i32>(0), row.get::<Option<String>>(1)));
    assert_eq!(read.try_collect::<Vec<_>>().await?, rows);
    Ok(())
}
