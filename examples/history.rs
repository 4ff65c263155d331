//! Reads a table's past through DataFusion: as of a commit time, within a range of cell time, and version by version.
//!
//! Run with `cargo run --example history`.

use std::time::{Duration, UNIX_EPOCH};

use bennu::arrow::array::AsArray;
use bennu::arrow::datatypes::{Int32Type, TimestampMicrosecondType};
use bennu::datafusion::prelude::SessionContext;
use bennu::{Connection, Database, TableRead};

async fn prices(connection: &mut Connection, read: TableRead) -> bennu::Result<Vec<i32>> {
    let table = SessionContext::new().read_table(connection.table("prices", read).await?)?;
    let batches = table.select_columns(&["cents"])?.collect().await?;
    let mut cents: Vec<_> =
        batches.iter().flat_map(|batch| batch["cents"].as_primitive::<Int32Type>()).flatten().collect();
    cents.sort();
    println!("{read:?}: {cents:?}");
    Ok(cents)
}

#[tokio::main]
pub async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let database = Database::open(&folder).await?;
    let mut connection = database.connect().await?;
    connection.execute_script("CREATE TABLE prices (item TEXT PRIMARY KEY, cents INT) VERSIONS = 10").await?;

    let set_price = "UPSERT INTO prices (item, cents, _ts) VALUES ('tea', $1, $2)";
    connection.execute(set_price, &[150.into(), "1995-01-01".into()]).await?;
    connection.execute(set_price, &[250.into(), "2010-01-01".into()]).await?;
    let clock = connection.query("SELECT clock_timestamp()", &[]).await?;
    let micros = clock[0].column(0).as_primitive::<TimestampMicrosecondType>().value(0);
    let before_the_rise = UNIX_EPOCH + Duration::from_micros(micros.try_into()?);
    connection.execute(set_price, &[400.into(), "2024-01-01".into()]).await?;

    let year_2000 = UNIX_EPOCH + Duration::from_secs(946_684_800);
    assert_eq!(prices(&mut connection, TableRead::Present).await?, [400]);
    assert_eq!(prices(&mut connection, TableRead::AsOf(before_the_rise)).await?, [250]);
    assert_eq!(prices(&mut connection, TableRead::TimeRange { from: None, to: Some(year_2000) }).await?, [150]);
    assert_eq!(prices(&mut connection, TableRead::Versions).await?, [150, 250, 400]);

    Ok(database.close().await?)
}
