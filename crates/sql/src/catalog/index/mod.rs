//! Secondary indexes. As in Phoenix, an index is a table of its own, with one entry for each row that it covers.
//!
//! This is its definition, and `layout` says what an entry holds.

mod layout;

use std::sync::Arc;

use bennu_pg::Type;
use bennu_store::{ColumnId, TableId};
use serde::{Deserialize, Serialize};

pub use self::layout::IndexField;
use super::{Column, Expression, Oid, Table};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Index {
    pub oid: Oid,
    pub name: String,
    pub storage: TableId,
    pub keys: Vec<IndexKey>,
    pub unique: bool,
    /// `NULLS NOT DISTINCT`: two rows with NULL in the same place may still clash.
    pub nulls_equal: bool,
    pub include: Vec<ColumnId>,
    /// Only rows for which it is true have an entry.
    pub predicate: Option<Expression>,
    pub salt_buckets: Option<u16>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexKey {
    pub term: IndexTerm,
    pub descending: bool,
    /// As declared, for the catalogs. Entries always hold NULL as the greatest value.
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IndexTerm {
    Column(ColumnId),
    Expression(Expression, Type),
}

impl Table {
    /// An index as clients see it: a secondary one, or the rowkey in the guise of the primary key's.
    pub fn shown_index(&self, oid: Oid) -> Option<Arc<Index>> {
        let Some(key) = self.primary_key().filter(|key| key.index() == Some(oid)) else {
            return self.index(oid).cloned();
        };
        let keys = self.key.iter().map(|part| IndexKey::column(part.column, part.descending)).collect();
        Some(Arc::new(Index {
            storage: self.storage,
            unique: true,
            comment: self.key_index_comment.clone(),
            ..Index::new(oid, key.name.clone(), keys)
        }))
    }

    /// Puts the tenant first in each index, so that an index is unique within a tenant and sought within one.
    pub fn confine_indexes_to_tenants(&mut self) {
        let Some(tenant) = self.tenant_column().map(|column| IndexTerm::Column(column.id)) else { return };
        for index in self.indexes.iter_mut().filter(|index| index.keys[0].term != tenant).map(Arc::make_mut) {
            index.keys.retain(|key| key.term != tenant);
            index.keys.insert(0, IndexKey { term: tenant.clone(), descending: false, nulls_first: false });
        }
    }
}

impl IndexKey {
    pub fn column(column: ColumnId, descending: bool) -> Self {
        Self { term: IndexTerm::Column(column), descending, nulls_first: descending }
    }
}

impl Index {
    /// A plain index of every row.
    pub fn new(oid: Oid, name: String, keys: Vec<IndexKey>) -> Self {
        Self {
            oid,
            name,
            storage: TableId(oid.into()),
            keys,
            unique: false,
            nulls_equal: false,
            include: Vec::new(),
            predicate: None,
            salt_buckets: None,
            comment: None,
        }
    }

    /// The indexed columns, if every term is a plain column.
    pub fn plain_columns(&self) -> Option<Vec<ColumnId>> {
        let column = |key: &IndexKey| match key.term {
            IndexTerm::Column(id) => Some(id),
            IndexTerm::Expression(..) => None,
        };
        self.keys.iter().map(column).collect()
    }

    /// The columns that the terms, INCLUDE and WHERE read, perhaps with repeats.
    pub fn columns_read(&self) -> impl Iterator<Item = ColumnId> {
        self.columns_compared().chain(self.include.iter().copied())
    }

    /// The same, without INCLUDE.
    pub fn columns_compared(&self) -> impl Iterator<Item = ColumnId> {
        let terms = self.keys.iter().flat_map(|key| match &key.term {
            IndexTerm::Column(id) => std::slice::from_ref(id),
            IndexTerm::Expression(expression, _) => &expression.columns,
        });
        terms.chain(self.predicate.iter().flat_map(|predicate| &predicate.columns)).copied()
    }

    /// Whether it reads a column under a family's TTL. An entry outlives such a value, so it cannot be trusted alone.
    pub fn goes_stale(&self, table: &Table) -> bool {
        self.columns_read().any(|id| table.expires(id))
    }

    /// The terms that are columns under a family's TTL, each with its place in the key. Once such a value has expired
    /// its entry is left behind, so the index is never asked for a NULL in one of these places.
    pub fn expiring_terms(&self, table: &Table) -> impl Iterator<Item = (usize, ColumnId)> {
        self.keys.iter().enumerate().filter_map(move |(level, key)| match key.term {
            IndexTerm::Column(id) if table.expires(id) => Some((level, id)),
            _ => None,
        })
    }

    /// Its terms and then what it includes, numbered and named as `pg_attribute` shows them.
    pub fn columns(&self, table: &Table) -> Vec<Column> {
        let of_table = |id: &ColumnId| table.column(*id).map(|column| (column.label.as_str(), &column.ty));
        let terms = self.keys.iter().filter_map(|key| match &key.term {
            IndexTerm::Column(id) => of_table(id),
            IndexTerm::Expression(expression, ty) => Some((expression.title(), ty)),
        });
        let columns = terms.chain(self.include.iter().filter_map(of_table));
        (1..).zip(columns).map(|(id, (name, ty))| Column::new(ColumnId(id), name, ty.clone())).collect()
    }
}
