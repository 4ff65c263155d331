//! Binds a writing statement: the query that feeds it, and what it does with each row.
//!
//! Invariant: what it gives holds no snapshot and no parameter values, and every privilege that running it needs has
//! been noted in the binder.

mod assignments;
mod change;
mod conflict;
mod copy;
mod destination;
mod history;
mod insert;
mod merge;

use std::collections::HashSet;
use std::sync::Arc;

use bennu_pg::{Result, bail};
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use sqlparser::ast;

pub use self::copy::CopyTarget;
pub use self::destination::is_updatable;
use self::destination::{Destination, Names};
use super::batch::{Formula, Slot};
use super::operation::Step;
use super::statement::{BoundWrite, Main};
use crate::bind::{Binder, OutputColumn};
use crate::execute::Query;
use crate::syntax::words::fold;
use crate::syntax::write::{Action, Body, CommonTable, Statement, Write};

pub fn bind(binder: &mut Binder, statement: &Statement) -> Result<BoundWrite> {
    let (mut common, mut names) = (Vec::new(), HashSet::new());
    for table in &statement.with {
        if let Some(name) = table.name().map(fold).filter(|name| !names.insert(name.clone())) {
            bail!(DuplicateAlias, "WITH query name \"{name}\" specified more than once");
        }
        match table {
            CommonTable::Query(with) => binder.with(with)?,
            CommonTable::Write { name, columns, statement } => {
                common.push(common_write(binder, fold(name), columns, statement)?);
            }
        }
    }
    let (main, columns) = match &statement.body {
        Body::Write(write) => {
            let (step, columns) = step(binder, write)?;
            (Main::Write(Box::new(step)), columns)
        }
        Body::Query(query) => {
            let query = binder.query(query)?;
            (Main::Query(Box::new(Query::new(query.plan))), Some(query.columns))
        }
    };
    Ok(BoundWrite { common, main, columns: columns.map(Arc::from) })
}

/// Binds a write in a WITH clause, and makes what it returns known under its name.
fn common_write(
    binder: &mut Binder,
    name: String,
    column_names: &[ast::Ident],
    statement: &Statement,
) -> Result<(Step, Arc<Slot>)> {
    let nested = binder.in_own_with_scope(|binder| bind(binder, statement))?;
    let (true, Main::Write(step)) = (nested.common.is_empty(), nested.main) else {
        bail!(FeatureNotSupported, "WITH clause containing a data-modifying statement must be at the top level");
    };
    let mut columns = nested.columns.as_deref().unwrap_or_default().to_vec();
    if column_names.len() > columns.len() {
        let (available, given) = (columns.len(), column_names.len());
        bail!(
            InvalidColumnReference,
            "WITH query \"{name}\" has {available} columns available but {given} columns specified"
        );
    }
    for (column, name) in columns.iter_mut().zip(column_names) {
        column.name = fold(name);
    }
    let fields = columns.iter().map(|column| (None, column.ty.field(binder.fresh(&column.name).name))).collect();
    let (slot, plan) = Slot::new(&DFSchema::new_with_metadata(fields, Default::default())?)?;
    match nested.columns {
        Some(_) => binder.define_cte(name, plan, columns),
        None => binder.define_silent_cte(name),
    }
    Ok((*step, slot))
}

/// A write, and the columns that it returns.
type BoundStep = (Step, Option<Vec<OutputColumn>>);

fn step(binder: &mut Binder, write: &Write) -> Result<BoundStep> {
    if write.target.argument.is_some() {
        return history::bind(binder, write);
    }
    let destination = Destination::open(binder, write)?;
    match &write.action {
        Action::Insert(insert) => insert::bind(binder, &destination, insert, write.returning.as_deref()),
        Action::Update(update) => change::update(binder, &destination, update, write.returning.as_deref()),
        Action::Merge(statement) => Ok((merge::bind(binder, &destination, statement)?, None)),
        Action::Delete(delete) => change::delete(binder, &destination, delete, write.returning.as_deref()),
    }
}

/// A RETURNING clause, or the lack of one.
struct Returning {
    values: Vec<Expr>,
    columns: Option<Vec<OutputColumn>>,
}

impl Returning {
    fn bind(binder: &mut Binder, items: Option<&[ast::SelectItem]>, names: &Names) -> Result<Self> {
        let Some(items) = items else { return Ok(Self { values: Vec::new(), columns: None }) };
        let targets = binder.select_list(items, &names.scope)?;
        let columns = Some(targets.iter().map(|target| target.column()).collect());
        let values = targets.into_iter().map(|target| names.resolve(target.value.expr)).collect::<Result<_>>()?;
        Ok(Self { values, columns })
    }

    fn formula(&self, binder: &mut Binder, input: &DFSchema) -> Result<Option<Arc<Formula>>> {
        self.columns.as_ref().map(|_| Formula::new(binder, input, None, self.values.clone()).map(Arc::new)).transpose()
    }
}
