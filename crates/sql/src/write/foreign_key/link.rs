//! A foreign key, as a way from a child's values to its parent's rowkey.
//!
//! A child holds a KEY SHARE lock on that rowkey, in the parent table or in its unique index. Only taking the rowkey
//! away conflicts with that lock, so children of one parent never wait for each other, nor for its other updates.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, new_null_array};
use arrow::compute::{concat, nullif};
use bennu_pg::{CastContext, Error, Result, Type, cast_array, comparable_array, error};
use bennu_store::{LockedRows, RowLock};
use futures::TryStreamExt;

use crate::catalog::{Catalog, Column, Constraint, ForeignKey, Oid, Table};
use crate::execute::Execution;
use crate::write::batch::{Rows, has_null, sameness};
use crate::write::index::no_tiebreaks;
use crate::write::rules::Violation;
use crate::write::storage::{Storage, all_rows, require_unchanged};

pub struct Link {
    /// The constraint's.
    pub oid: Oid,
    pub name: String,
    pub key: ForeignKey,
    pub child: Storage,
    pub parent: Arc<Table>,
    /// Where the paired columns are in a child's row and in a parent's.
    pub child_columns: Vec<usize>,
    pub parent_columns: Vec<usize>,
    /// The parent, or its unique index.
    pub referenced: Storage,
    /// Which pair gives each column of the referenced key.
    key_order: Vec<usize>,
}

impl Link {
    pub fn new(child: &Arc<Table>, constraint: &Constraint, key: &ForeignKey, catalog: &Catalog) -> Result<Self> {
        let name = &constraint.name;
        let lost = || Error::internal(format!("foreign key \"{name}\" refers to something that is gone"));
        let parent = if key.parent == child.oid() { child } else { catalog.table(key.parent).ok_or_else(lost)? };
        let positions = |table: &Table, ids: &[_]| ids.iter().map(|&id| table.position(id)).collect::<Option<Vec<_>>>();
        let (referenced, key_columns) = match key.parent_index {
            None => (parent.clone(), parent.key.iter().map(|part| part.column).collect()),
            Some(oid) => {
                let index = parent.index(oid).ok_or_else(lost)?;
                (Arc::new(index.layout(parent).entries), index.plain_columns().ok_or_else(lost)?)
            }
        };
        let pair_of = |id| key.parent_columns.iter().position(|paired| paired == id);
        Ok(Self {
            oid: constraint.oid,
            name: name.clone(),
            key: key.clone(),
            child_columns: positions(child, &key.columns).ok_or_else(lost)?,
            parent_columns: positions(parent, &key.parent_columns).ok_or_else(lost)?,
            key_order: key_columns.iter().map(pair_of).collect::<Option<_>>().ok_or_else(lost)?,
            child: Storage::new(child.clone())?,
            parent: parent.clone(),
            referenced: Storage::new(referenced)?,
        })
    }

    pub fn is_to_itself(&self) -> bool {
        self.parent.oid() == self.child.table.oid()
    }

    /// Whether rows that were kept for one can be tested by the other. DDL may have come between them.
    pub fn is_like(&self, other: &Self) -> bool {
        let alike = |one: &Table, other: &Table| {
            let [one_columns, other_columns] = [one, other].map(|table| table.columns.iter().map(|it| (it.id, &it.ty)));
            one.key == other.key && one_columns.eq(other_columns)
        };
        self.oid == other.oid && alike(&self.child.table, &other.child.table) && alike(&self.parent, &other.parent)
    }

    /// The child's column and the parent's, of each pair.
    pub fn pairs(&self) -> impl Iterator<Item = (&Column, &Column)> {
        let pair =
            |(&child, &parent): (&usize, &usize)| (&self.child.table.columns[child], &self.parent.columns[parent]);
        self.child_columns.iter().zip(&self.parent_columns).map(pair)
    }

    /// The referenced key's columns, from parents' values that hold no NULL.
    pub fn referenced_key(&self, values: &Rows) -> Vec<ArrayRef> {
        let mut key = values.pick(&self.key_order);
        key.extend(self.key.parent_index.map(|_| no_tiebreaks(values.len())));
        key
    }

    /// The values that the children's parents must have. Children that can have no parent are left out, and the
    /// position of each of the others is its index in `children`.
    pub fn wanted_values(&self, children: &Rows, execution: &Execution) -> Result<Rows> {
        let values = self.pairs().zip(children.pick(&self.child_columns));
        let values = values.map(|((child, parent), values)| equal_values(&values, &child.ty, &parent.ty, execution));
        let values = Rows::new(values.collect::<Result<_>>()?, children.numbers.clone());
        values.filter(|row| !has_null(&values.columns, row))
    }

    pub async fn lock_parents(&self, values: &Rows, execution: &Execution) -> Result<LockedRows> {
        self.referenced.lock_keys(&self.referenced_key(values), RowLock::KeyShare, execution).await
    }

    /// Locks the children's parents against going away, and gives the children that lack one.
    pub async fn orphans(&self, children: &Rows, execution: &Execution) -> Result<Rows> {
        let own = children.pick(&self.child_columns);
        let is_exempt = |row| match self.key.match_full {
            true => own.iter().all(|column| column.is_null(row)),
            false => has_null(&own, row),
        };
        let mut is_orphan: Vec<bool> = (0..children.len()).map(|row| !is_exempt(row)).collect();
        let wanted = self.wanted_values(children, execution)?;
        if !wanted.is_empty() {
            let parents = self.lock_parents(&wanted, execution).await?;
            for (parent, &child) in wanted.positions.iter().enumerate() {
                let state = parents.state(parent);
                is_orphan[child] = !state.present;
                if !state.present {
                    require_unchanged(state, execution)?;
                }
            }
        }
        children.filter(|row| is_orphan[row])
    }

    /// Fails unless each of the children has a parent.
    pub async fn require_parents(&self, children: &Rows, execution: &Execution) -> Result<()> {
        let orphans = self.orphans(children, execution).await?;
        if orphans.is_empty() { Ok(()) } else { Err(self.no_parent(&orphans, execution)) }
    }

    /// Tests every row of the child table.
    pub async fn validate(&self, execution: &Execution) -> Result<()> {
        let mut children = all_rows(&self.child.table, execution).await?;
        while let Some(batch) = children.try_next().await? {
            self.require_parents(&Rows::of(batch), execution).await?;
        }
        Ok(())
    }

    /// The error for the first of the `orphans`.
    pub fn no_parent(&self, orphans: &Rows, execution: &Execution) -> Error {
        let violation = Violation { table: &self.child.table, rows: orphans, row: 0, execution };
        let values = orphans.pick(&self.child_columns);
        let detail = if has_null(&values, 0) {
            "MATCH FULL does not allow mixing of null and nonnull key values.".to_owned()
        } else {
            let key = violation.key(&self.child.table, self.pairs().map(|(child, _)| child), &values);
            format!("{key} is not present in table \"{}\".", self.parent.name())
        };
        let (child, name) = (self.child.table.name(), &self.name);
        let error = error!(
            ForeignKeyViolation,
            "insert or update on table \"{child}\" violates foreign key constraint \"{name}\""
        );
        violation.raise(error.with_detail(detail).with_constraint(name))
    }

    /// The error for a parent with the `row`th of these values, which a child still needs.
    pub fn still_referenced(&self, values: &Rows, row: usize, execution: &Execution) -> Error {
        let violation = Violation { table: &self.child.table, rows: values, row, execution };
        let key = violation.key(&self.parent, self.pairs().map(|(_, parent)| parent), &values.columns);
        let (child, parent, name) = (self.child.table.name(), self.parent.name(), &self.name);
        let error = error!(
            ForeignKeyViolation,
            "update or delete on table \"{parent}\" violates foreign key constraint \"{name}\" on table \"{child}\""
        );
        violation.raise(
            error.with_detail(format!("{key} is still referenced from table \"{child}\".")).with_constraint(name),
        )
    }
}

/// For each value, the one of another type that equals it, or NULL if that type has none.
pub(super) fn equal_values(values: &ArrayRef, from: &Type, to: &Type, execution: &Execution) -> Result<ArrayRef> {
    if from == to || values.is_empty() && values.data_type() == &to.arrow_type() {
        return Ok(values.clone());
    }
    let session = execution.session.as_pg();
    let cast = |values: &ArrayRef, from, to| cast_array(values, from, to, CastContext::Explicit, &session);
    let there_and_back = cast(values, from, to).and_then(|there| Ok((cast(&there, to, from)?, there)));
    match there_and_back {
        Ok((back, there)) => {
            let same = sameness(&[comparable_array(from, values)?], &[comparable_array(from, &back)?])?;
            let differs: BooleanArray = (0..values.len()).map(|row| Some(!same(row, row))).collect();
            Ok(nullif(&there, &differs)?)
        }
        Err(error) if !error.state.code().starts_with("22") => Err(error),
        Err(_) if values.len() <= 1 => Ok(new_null_array(&to.arrow_type(), values.len())),
        // Some value is out of the other type's range. Halving finds it.
        Err(_) => {
            let half = values.len() / 2;
            let first = equal_values(&values.slice(0, half), from, to, execution)?;
            let second = equal_values(&values.slice(half, values.len() - half), from, to, execution)?;
            Ok(concat(&[&first, &second])?)
        }
    }
}
