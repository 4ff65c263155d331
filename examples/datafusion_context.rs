//! Joins a Bennu table with other data, in a DataFusion context of your own.
//!
//! Run with `cargo run --example datafusion_context`.

use std::sync::Arc;

use bennu::Database;
use bennu::arrow::array::{ArrayRef, RecordBatch, StringArray};
use bennu::arrow::util::pretty::pretty_format_batches;
use bennu::datafusion::assert_batches_eq;
use bennu::datafusion::prelude::SessionContext;

#[tokio::main]
pub async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let database = Database::open(&folder).await?;
    let mut connection = database.connect().await?;
    connection
        .execute_script(
            "CREATE TABLE requests (day INT, host TEXT, served BIGINT, PRIMARY KEY (day, host));
             UPSERT INTO requests VALUES (1, 'web1', 5), (2, 'web1', 10), (2, 'web2', 20), (2, 'web3', 40)",
        )
        .await?;

    let context = SessionContext::new();
    connection.register_tables(&context).await?;
    let hosts: ArrayRef = Arc::new(StringArray::from(vec!["web1", "web2", "web3"]));
    let sites: ArrayRef = Arc::new(StringArray::from(vec!["Oslo", "Oslo", "Lima"]));
    context.register_batch("sites", RecordBatch::try_from_iter([("host", hosts), ("site", sites)])?)?;

    // `day = 2` reaches Bennu's scan as a range of keys.
    let sql =
        "SELECT site, sum(served) AS served FROM requests JOIN sites USING (host) WHERE day = 2 GROUP BY 1 ORDER BY 1";
    let batches = context.sql(sql).await?.collect().await?;
    println!("{}", pretty_format_batches(&batches)?);
    #[rustfmt::skip]
    let expected = [
        "+------+--------+",
        "| site | served |",
        "+------+--------+",
        "| Lima | 40     |",
        "| Oslo | 30     |",
        "+------+--------+",
    ];
    assert_batches_eq!(expected, &batches);

    Ok(database.close().await?)
}
