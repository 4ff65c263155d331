//! Sends statements straight to the engine.

use std::sync::Arc;

use bennu_sql::pg::{self, ColumnEncoder, Format};
use bennu_sql::{Connection, Outcome, Rows, Tag};

use super::reply::{Column, Reply};

pub async fn send(connection: &mut Connection, sql: &str, copy_data: &str) -> Reply {
    let mut reply = Reply::default();
    if let Err(error) = run(connection, sql, copy_data, &mut reply).await {
        connection.fail();
        reply.error = Some(error.into());
    }
    let notices = connection.take_notices().into_iter();
    reply.notices = notices.map(|notice| (notice.severity.as_str().to_owned(), notice.report.into())).collect();
    reply
}

async fn run(connection: &mut Connection, sql: &str, copy_data: &str, reply: &mut Reply) -> pg::Result<()> {
    let session: Arc<dyn pg::Session> = connection.session().clone();
    for statement in connection.parse(sql)? {
        let tag = match connection.run(statement).await? {
            Outcome::Empty => continue,
            Outcome::Done(tag) => tag,
            Outcome::Rows(rows) => collect(rows, &session, reply).await?,
            Outcome::CopyIn(mut copy) => {
                copy.write(copy_data.to_owned().into()).await?;
                copy.finish().await?
            }
            Outcome::CopyOut(mut copy) => {
                reply.begin_copy();
                while let Some(chunk) = copy.next().await? {
                    chunk.messages().for_each(|row| reply.push_copy_row(&row));
                }
                copy.tag()
            }
        };
        reply.tag = tag.to_string();
    }
    connection.sync().await
}

async fn collect(mut rows: Rows, session: &Arc<dyn pg::Session>, reply: &mut Reply) -> pg::Result<Tag> {
    let columns = Arc::clone(rows.columns());
    let described = columns.iter().map(|column| Column {
        name: column.name.clone(),
        type_oid: column.ty.oid(),
        typmod: column.ty.typmod(),
    });
    reply.begin_rows(described.collect());
    while let Some(batch) = rows.next().await? {
        let encoders = columns.iter().zip(batch.columns());
        let encoders = encoders.map(|(column, array)| ColumnEncoder::new(&column.ty, array, Format::Text, session));
        let encoders = encoders.collect::<pg::Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            reply.rows.push(encoders.iter().map(|encoder| encoder.text(row)).collect::<pg::Result<_>>()?);
        }
    }
    Ok(rows.tag(reply.rows.len() as u64))
}
