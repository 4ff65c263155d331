//! Binds the table and columns of COPY FROM.

use bennu_pg::{Result, Type, bail, error};
use sqlparser::ast;

use super::destination::Destination;
use super::insert::distinct_columns;
use crate::bind::{Binder, has_subquery};
use crate::catalog::{Privilege, Relation};
use crate::execute::Execution;
use crate::syntax::QualifiedName;
use crate::write::batch::Expressions;
use crate::write::load::Load;
use crate::write::operation::{Insertion, Proposal, WhenPresent};
use crate::write::rules::Rules;

pub struct CopyTarget {
    binder: Binder,
    destination: Destination,
    columns: Vec<usize>,
}

impl CopyTarget {
    pub fn bind(mut binder: Binder, table: &ast::ObjectName, listed: &[ast::ObjectName]) -> Result<Self> {
        let table = match binder.catalog.resolve(&binder.session.search_path(), &QualifiedName::from_ast(table)?)? {
            Relation::Table(table) => table,
            other => bail!(WrongObjectType, "cannot copy to {} \"{}\"", other.kind(), other.name()),
        };
        let destination = Destination::of_table(&mut binder, table.clone(), table.name().to_owned(), &[])?;
        let generated = |position: &usize| table.columns.get(*position).filter(|column| column.generated().is_some());
        let columns = if listed.is_empty() {
            destination
                .default_columns()
                .into_iter()
                .filter_map(|(_, at)| at)
                .filter(|at| generated(at).is_none())
                .collect()
        } else {
            distinct_columns(&destination, listed.iter().map(|name| destination.column(name)).collect::<Result<_>>()?)?
        };
        if let Some(column) = columns.iter().find_map(generated) {
            return Err(error!(InvalidColumnReference, "column \"{}\" is a generated column", column.label)
                .with_detail("Generated columns cannot be used in COPY."));
        }
        Ok(Self { binder, destination, columns })
    }

    pub fn table_name(&self) -> &str {
        self.destination.table.name()
    }

    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|&position| self.destination.describe(position).name).collect()
    }

    /// The types to read the columns as. Text that is upserted gets UPSERT's care with DATE keys.
    pub fn column_types(&self, upserts_text: bool) -> Vec<Type> {
        let describe = if upserts_text { Destination::describe_for_upsert } else { Destination::describe };
        self.columns.iter().map(|&position| describe(&self.destination, position).ty).collect()
    }

    pub async fn start(self, upsert: bool, condition: Option<&ast::Expr>, execution: &Execution) -> Result<Load> {
        let Self { mut binder, destination, columns } = self;
        let names = destination.names(&mut binder)?;
        let condition = condition.map(|condition| names.condition(&mut binder, condition)).transpose()?;
        if condition.as_ref().is_some_and(has_subquery) {
            bail!(FeatureNotSupported, "cannot use subquery in COPY FROM WHERE condition");
        }
        destination.require(&mut binder, Privilege::Insert, &columns);
        if upsert {
            destination.require(&mut binder, Privilege::Update, &columns);
        }
        execution.authorize(&binder.accesses()).await?;
        let rules = Rules::bind(&mut binder, &destination.table)?;
        let proposal = Proposal::bind(&mut binder, &rules, columns.into_iter().map(Some).collect())?;
        let when_present = if upsert { WhenPresent::Overwrite } else { WhenPresent::Refuse };
        let condition = Expressions::new(destination.row(), condition)?;
        Load::start(rules, Insertion { proposal, when_present, view: None }, condition, execution).await
    }
}
