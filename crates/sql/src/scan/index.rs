//! What the planner knows of a table's indexes: what their entries hold, and which rows have one.
//!
//! An index on an expression adds a column to those that pushdown knows, one that no scan can hand out. A condition
//! on `lower(name)` is then a condition on a column like any other.

use std::sync::Arc;

use bennu_pg::{Result, Type};
use bennu_store::{ColumnId, TableId};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::split_conjunction_owned;

use super::SourceColumn;
use super::filter::Check;
use super::pushdown::{Condition, KeyTree, Narrowing, Predicates, ValueSet};
use super::shape::Origin;
use crate::bind::{Clause, Scope};
use crate::catalog::{Expression, Index, IndexField, Table};
use crate::execute::{Compiled, Execution};
use crate::optimize::logical::simplify;

pub(super) struct Indexes {
    /// The source's columns, then the indexes' expressions.
    pub columns: Arc<[SourceColumn]>,
    pub usable: Vec<Arc<IndexEntries>>,
}

pub(super) struct IndexEntries {
    pub name: String,
    pub storage: TableId,
    /// Whether the key ends in a part that is empty unless another part is NULL.
    pub has_tiebreak: bool,
    /// The ids in an entry of the table's key columns.
    pub table_key: Vec<ColumnId>,
    /// Whether an entry may outlive values that a family's TTL takes from its row, and so stands for no row by itself.
    pub goes_stale: bool,
    /// The parts of the key that such an entry must be checked in.
    pub expiring: Vec<ExpiringPart>,
    /// The columns that an entry holds, each with its id in the entry.
    held: Vec<(usize, ColumnId)>,
    /// Only rows that meet them all have an entry.
    requirements: Vec<Requirement>,
}

pub(super) struct ExpiringPart {
    /// Its place in the index's key.
    pub level: usize,
    pub in_table: ColumnId,
    column: usize,
}

/// An expression as it is bound, and as DataFusion's optimizer leaves it: a filter may come in either spelling.
pub(super) type Spellings = [Expr; 2];

/// One conjunct of a partial index's WHERE.
struct Requirement {
    spellings: Spellings,
    /// Holds for the rows that do not meet it.
    failure: Condition,
    columns: Vec<Option<usize>>,
}

impl Indexes {
    /// With no `execution` there is nothing to bind expressions with, and the indexes that have any are left out.
    pub fn new(
        table: &Table,
        indexes: &[Arc<Index>],
        source: &[SourceColumn],
        execution: Option<&Execution>,
    ) -> Result<Self> {
        let (mut columns, mut usable) = (source.to_vec(), Vec::new());
        for index in indexes {
            let is_plain = index.predicate.is_none() && index.plain_columns().is_some();
            if is_plain || execution.is_some() {
                let binding = execution.filter(|_| !is_plain).map(|it| Binding::new(table, it));
                usable.push(Arc::new(IndexEntries::new(table, index, &mut columns, binding)?));
            }
        }
        Ok(Self { columns: columns.into(), usable })
    }
}

impl IndexEntries {
    fn new(table: &Table, index: &Index, columns: &mut Vec<SourceColumn>, binding: Option<Binding>) -> Result<Self> {
        let layout = index.layout(table);
        let fields = || layout.fields.iter().zip(&layout.entries.columns);
        let mut held = Vec::new();
        for (field, copy) in fields() {
            let position = match (field, &binding) {
                (IndexField::Column(id), _) => columns.iter().position(|column| column.id == Some(*id)),
                (IndexField::Expression(term), Some(binding)) => Some(binding.term(term, &copy.ty, columns)?),
                _ => None,
            };
            held.extend(position.map(|position| (position, copy.id)));
        }
        let copy_of = |id| fields().find(|(field, _)| **field == IndexField::Column(id)).map(|(_, copy)| copy.id);
        let requirements =
            binding.zip(index.predicate.as_ref()).map(|(it, condition)| it.requirements(condition, columns));
        let expiring = index.expiring_terms(table).filter_map(|(level, id)| {
            let column = columns.iter().position(|column| column.id == Some(id))?;
            Some(ExpiringPart { level, in_table: id, column })
        });
        Ok(Self {
            goes_stale: index.goes_stale(table),
            expiring: expiring.collect(),
            name: index.name.clone(),
            storage: index.storage,
            has_tiebreak: index.unique,
            table_key: table.key.iter().filter_map(|part| copy_of(part.column)).collect(),
            held,
            requirements: requirements.transpose()?.unwrap_or_default(),
        })
    }

    pub fn column_in(&self, copy: ColumnId) -> Option<usize> {
        self.held.iter().find(|(_, id)| *id == copy).map(|(column, _)| *column)
    }

    pub fn copy_of(&self, column: usize) -> Option<ColumnId> {
        self.held.iter().find(|(held, _)| *held == column).map(|(_, id)| *id)
    }

    pub fn is_partial(&self) -> bool {
        !self.requirements.is_empty()
    }

    /// Whether every row with an entry passes `filter`.
    pub fn guarantees(&self, filter: &Check) -> bool {
        self.requirements.iter().any(|requirement| requirement.spellings.contains(&filter.expr))
    }

    /// Whether every row that passes the filters has an entry: each requirement is a filter, or cannot fail with them.
    /// And no row passes with an expiring part NULL, since its entry may still lie under the value that it had.
    pub fn has_all_that_pass(&self, filters: &[Arc<Check>], conditions: &[Condition]) -> bool {
        let rules_out = |failure: &Condition, columns: &[Option<usize>]| {
            matches!(Narrowing::new(conditions.iter().chain([failure]), columns).tree, KeyTree::Nothing)
        };
        let is_met = |Requirement { spellings, failure, columns }: &Requirement| {
            filters.iter().any(|filter| spellings.contains(&filter.expr)) || rules_out(failure, columns)
        };
        let has_value = |&ExpiringPart { column, .. }: &ExpiringPart| {
            rules_out(&Condition::In { column, values: ValueSet::null() }, &[Some(column)])
        };
        self.requirements.iter().all(is_met) && self.expiring.iter().all(has_value)
    }
}

/// Binds an index's expressions over the source's columns.
struct Binding<'a> {
    execution: &'a Execution,
    scope: Scope,
}

impl<'a> Binding<'a> {
    fn new(table: &Table, execution: &'a Execution) -> Self {
        let scope = Scope::of_table(table, table.name(), |column| Column::new_unqualified(&column.label));
        Self { execution, scope }
    }

    /// The position of an expression among `columns`, to which it is added if it is new.
    fn term(&self, term: &Expression, ty: &Type, columns: &mut Vec<SourceColumn>) -> Result<usize> {
        let bound = self.execution.binder().expression(&term.parse()?, &self.scope, Clause::IndexExpression)?;
        let origin = Origin::Term(Arc::new(spellings(bound.expr)?));
        Ok(columns.iter().position(|column| column.origin == origin).unwrap_or_else(|| {
            columns.push(SourceColumn::computed(&term.text, ty.clone(), origin));
            columns.len() - 1
        }))
    }

    fn requirements(&self, condition: &Expression, columns: &[SourceColumn]) -> Result<Vec<Requirement>> {
        let bound = self.execution.binder().condition(&condition.parse()?, &self.scope, Clause::IndexPredicate)?;
        let is_read = |at: &usize| columns[*at].id.is_none_or(|id| condition.columns.contains(&id));
        let requirement = |conjunct: Expr| {
            let predicates = Predicates::new(&[conjunct.clone().is_not_true()], columns);
            let value = |constant: &Expr| Compiled::new(constant.clone(), &DFSchema::empty())?.value(self.execution);
            let constants = predicates.constants().iter().map(value).collect::<Result<Vec<_>>>()?;
            Ok(Requirement {
                spellings: spellings(conjunct)?,
                failure: Condition::All(predicates.conditions(&constants, columns)),
                columns: (0..columns.len()).filter(is_read).map(Some).collect(),
            })
        };
        split_conjunction_owned(bound).into_iter().map(requirement).collect()
    }
}

fn spellings(expr: Expr) -> Result<Spellings> {
    Ok([simplify(expr.clone())?.data, expr])
}
