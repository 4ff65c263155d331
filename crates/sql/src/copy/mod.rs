//! COPY to and from the client, in PostgreSQL's text, CSV and binary formats.
//!
//! ```text
//! in    bytes -> segments of whole records -> Arrow arrays, on other threads -> the row writer, in order
//! out   a query's batches -> chunks of whole rows
//! ```
//!
//! Invariant: data goes only to and from the client. No statement can name a file or a program on the server.

mod binary;
mod decode;
mod encoding;
mod load;
mod options;
mod records;
mod segments;
mod unload;

use bennu_pg::{Result, bail, error};
use futures::{StreamExt, TryStreamExt, stream};
use sqlparser::ast;

use self::decode::Decoder;
pub use self::load::Loader;
use self::options::{Direction, Format, Options};
pub use self::unload::{Chunk, Unloader};
use crate::bind::{Binder, BoundQuery, OutputColumn};
use crate::catalog::Relation;
use crate::execute::{Execution, Query};
use crate::syntax::QualifiedName;
use crate::syntax::copy::{Endpoint, Statement, Transfer};
use crate::write::{self, CopyTarget, from_item, project};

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
            return copy_in(statement, target, condition.as_deref(), execution).await;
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

async fn copy_in(
    statement: &Statement,
    target: CopyTarget,
    condition: Option<&ast::Expr>,
    execution: &Execution,
) -> Result<Copy> {
    let (table, names) = (target.table_name().to_owned(), target.column_names());
    let Options { format, upsert } = Options::new(&statement.options, Direction::In, &names)?;
    let types = target.column_types(upsert && !matches!(format, Format::Binary));
    let load = target.start(upsert, condition, execution).await?;
    let decoder = Decoder { format, names, types, session: execution.session.as_pg() };
    Ok(Copy::In(Box::new(Loader::new(load, &table, decoder))))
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

/// The listed columns of a table, or else all that COPY FROM would read.
fn whole_table(name: &ast::ObjectName, listed: &[ast::ObjectName], binder: &mut Binder) -> Result<BoundQuery> {
    let table = match binder.catalog.resolve(&binder.session.search_path(), &QualifiedName::from_ast(name)?)? {
        Relation::Table(table) => Some(table),
        Relation::System(_) => None,
        other => {
            return Err(error!(WrongObjectType, "cannot copy from {} \"{}\"", other.kind(), other.name())
                .with_hint("Try the COPY (SELECT ...) TO variant."));
        }
    };
    let item = |name: &ast::ObjectName| {
        let parts: Vec<ast::Ident> = name.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
        ast::SelectItem::UnnamedExpr(match parts.as_slice() {
            [only] => ast::Expr::Identifier(only.clone()),
            _ => ast::Expr::CompoundIdentifier(parts),
        })
    };
    let items = if listed.is_empty() {
        vec![ast::SelectItem::Wildcard(Default::default())]
    } else {
        listed.iter().map(item).collect()
    };
    let rows = binder.from(None, &[from_item(name, None, None)])?;
    let mut targets = binder.select_list(&items, &rows.scope)?;
    if let Some(table) = table.filter(|_| listed.is_empty()) {
        targets.retain(|target| !table.columns.iter().any(|it| it.label == target.name && it.generated().is_some()));
    }
    let columns = targets.iter().map(|target| target.column()).collect();
    Ok(BoundQuery { plan: project(binder, rows.plan, targets.into_iter().map(|target| target.value.expr))?, columns })
}
