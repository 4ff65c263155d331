//! Moves money in a transaction, which rolls back by itself if the function returns early.
//!
//! Run with `cargo run --example transactions`.

use bennu::arrow::array::AsArray;
use bennu::arrow::datatypes::Int32Type;
use bennu::{Connection, Database};

async fn transfer(connection: &mut Connection, from: &str, to: &str, amount: i32) -> bennu::Result<()> {
    let add = "UPDATE accounts SET balance = balance + $2 WHERE owner = $1";
    let mut transaction = connection.transaction().await?;
    transaction.execute(add, &[to.into(), amount.into()]).await?;
    transaction.execute(add, &[from.into(), (-amount).into()]).await?;
    transaction.commit().await
}

#[tokio::main]
pub async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let database = Database::open(&folder).await?;
    let mut connection = database.connect().await?;
    connection
        .execute_script(
            "CREATE TABLE accounts (owner TEXT PRIMARY KEY, balance INT CHECK (balance >= 0));
             INSERT INTO accounts VALUES ('ann', 100), ('bob', 0)",
        )
        .await?;

    transfer(&mut connection, "ann", "bob", 60).await?;
    let refusal = transfer(&mut connection, "ann", "bob", 60).await.expect_err("only 40 are left");
    println!("{refusal}");
    assert_eq!(refusal.constraint(), Some("accounts_balance_check"));

    let batches = connection.query("SELECT balance FROM accounts WHERE owner = 'bob'", &[]).await?;
    assert_eq!(batches[0]["balance"].as_primitive::<Int32Type>().value(0), 60);

    Ok(database.close().await?)
}
