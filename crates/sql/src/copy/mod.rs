//! COPY to and from the client, in PostgreSQL's text, CSV and binary formats.
//!
//! ```text
//! in    bytes -> segments of whole records -> Arrow arrays, on other threads -> the row writer, in order
//! out   a query's batches -> chunks of whole rows
//! ```
//!
//! Invariant: data goes only to and from the client. No statement can name a file or a program on the server.

mod format;
mod load;
mod unload;

use bennu_pg::{Result, bail, error};
use futures::{StreamExt, TryStreamExt, stream};

use self::format::{Direction, Format, Options};
pub use self::load::Loader;
use self::unload::whole_table;
pub use self::unload::{Chunk, Unloader};
use crate::bind::OutputColumn;
use crate::execute::{Execution, Query};
use crate::syntax::copy::{Endpoint, Statement, Transfer};
use crate::write::{self, CopyTarget};

pub enum Copy {
    In(Box<Loader>),
    Out(Unloader),
}

pub async fn start(statement: &Statement, execution: &Execution) -> Result<Copy> {
    if statement.endpoint != Endpoint::Client {
        let endpoint = if statement.endpoint == Endpoint::File { "file" } else { "program" };
        return Err(error!(InsufficientPrivilege, "COPY cannot use a {endpoint} on the server")
            .with_hint("Anyone can COPY to stdout or from stdin. psql's \\copy command also works for anyone."));
    }
    let mut binder = execution.binder();
    let query = match &statement.transfer {
        Transfer::IntoTable { table, columns, condition } => {
            let target = CopyTarget::bind(binder, table, columns)?;
            let loader = Loader::start(target, &statement.options, condition.as_deref(), execution).await?;
            return Ok(Copy::In(Box::new(loader)));
        }
        Transfer::OutOfWrite(write) => return copy_returned(statement, write, execution).await,
        Transfer::OutOfTable { table, columns } => whole_table(table, columns, &mut binder)?,
        Transfer::OutOfQuery(query) => binder.query(query)?,
    };
    execution.authorize(&binder.accesses()).await?;
    let format = output_format(statement, &query.columns)?;
    let batches = Query::new(query.plan).run(execution).await?.err_into().boxed();
    Ok(Copy::Out(Unloader::new(batches, format, &query.columns, execution.session.as_pg())?))
}

async fn copy_returned(
    statement: &Statement,
    write: &crate::syntax::write::Statement,
    execution: &Execution,
) -> Result<Copy> {
    let mut binder = execution.binder();
    let write = write::bind(&mut binder, write)?;
    execution.authorize(&binder.accesses()).await?;
    let Some(columns) = write.columns() else { bail!(FeatureNotSupported, "COPY query must have a RETURNING clause") };
    let format = output_format(statement, columns)?;
    let batches = stream::iter(write.run(execution).await?.returned).map(Ok).boxed();
    Ok(Copy::Out(Unloader::new(batches, format, columns, execution.session.as_pg())?))
}

fn output_format(statement: &Statement, columns: &[OutputColumn]) -> Result<Format> {
    let names: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
    Ok(Options::new(&statement.options, Direction::Out, &names)?.format)
}
