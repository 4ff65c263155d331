//! Integration tests of `bennu-sql`.

mod access;
mod pushdown;
mod turns;

async fn run(connection: &mut bennu_sql::Connection, sql: &str) -> bennu_pg::Result<()> {
    for statement in connection.parse(sql)? {
        connection.run(statement).await?;
    }
    connection.sync().await
}
