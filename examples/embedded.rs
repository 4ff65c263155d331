//! Opens a folder, runs SQL with parameters, and reads the answer as Arrow.
//!
//! Run with `cargo run --example embedded`.

use bennu::Database;
use bennu::arrow::array::AsArray;
use bennu::arrow::datatypes::Float64Type;
use bennu::arrow::util::pretty::pretty_format_batches;

#[tokio::main]
pub async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let database = Database::open(&folder).await?;
    let mut connection = database.connect().await?;

    connection
        .execute_script("CREATE TABLE metrics (host TEXT, at TIMESTAMP, m.cpu FLOAT, PRIMARY KEY (host, at DESC))")
        .await?;
    for (at, cpu) in [("2024-05-01 12:00", 0.25), ("2024-05-01 12:01", 0.75)] {
        connection.execute("UPSERT INTO metrics VALUES ($1, $2, $3)", &["web1".into(), at.into(), cpu.into()]).await?;
    }

    let newest = "SELECT at, cpu FROM metrics WHERE host = $1 ORDER BY at DESC LIMIT 1";
    let batches = connection.query(newest, &["web1".into()]).await?;
    println!("{}", pretty_format_batches(&batches)?);
    assert_eq!(batches[0]["cpu"].as_primitive::<Float64Type>().value(0), 0.75);

    Ok(database.close().await?)
}
