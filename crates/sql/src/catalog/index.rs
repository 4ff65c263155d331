//! Secondary indexes. As in Phoenix, an index is a table of its own, with one entry for each row that it covers.
//!
//! ```text
//! plain    key (terms.., the table's other key columns)    values (INCLUDE..)
//! unique   key (terms.., tiebreak)                         values (the table's other key columns, INCLUDE..)
//! ```
//!
//! Invariant: two rows have the same entry key only if they violate the index's uniqueness, so locking an entry's
//! key is all that enforcing it takes. An entry is stamped with its row's `_ts`, and so expires with it.

use std::sync::Arc;

use bennu_pg::Type;
use bennu_store::{ColumnId, TableId};
use serde::{Deserialize, Serialize};

use super::{Column, Expression, Header, KeyPart, Lifetime, Oid, Table, TableOptions};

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

/// An index's entries, described as a table so that they are scanned and written as any table's rows are.
#[derive(Clone, Debug)]
pub struct IndexLayout {
    /// It has the index's name, OID and storage. Its key columns come first, in key order.
    pub entries: Table,
    /// What each of `entries.columns` holds.
    pub fields: Vec<IndexField>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum IndexField {
    /// A column of the indexed table.
    Column(ColumnId),
    Expression(Expression),
    /// A bytea that is empty, unless a term is NULL and NULLs are distinct: then it is the row's rowkey.
    Tiebreak,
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
        let (unique, nulls_equal, include, predicate, salt_buckets, comment) = Default::default();
        Self {
            oid,
            name,
            storage: TableId(oid.into()),
            keys,
            unique,
            nulls_equal,
            include,
            predicate,
            salt_buckets,
            comment,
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

    /// How long an entry outlives its stamp. No cell is newer than its row, so by then the row or a term has expired.
    fn lifetime(&self, table: &Table) -> Lifetime {
        let columns = self.expiring_terms(table).filter_map(|(_, id)| table.column(id));
        let unspared = columns.filter(|it| table.family_spec(it.family, table.family_of(it)).min_versions == 0);
        let lifetimes = unspared.map(|column| table.family_of(column).ttl).chain([table.options.ttl]);
        lifetimes.filter(|it| *it != Lifetime::Forever).min_by_key(|it| it.duration()).unwrap_or(Lifetime::Forever)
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

    /// The layout of this index of `table`. It is part of the stored format.
    pub fn layout(&self, table: &Table) -> IndexLayout {
        let mut fields: Vec<(IndexField, Type)> = Vec::new();
        let mut directions = Vec::new();
        let copy_of = |id: ColumnId| table.column(id).map(|column| (IndexField::Column(id), column.ty.clone()));
        let lacks =
            |fields: &[(IndexField, Type)], id| fields.iter().all(|(field, _)| *field != IndexField::Column(id));

        for key in &self.keys {
            fields.extend(match &key.term {
                IndexTerm::Column(id) => copy_of(*id),
                IndexTerm::Expression(expression, ty) => Some((IndexField::Expression(expression.clone()), ty.clone())),
            });
            directions.push(key.descending);
        }
        if self.unique {
            fields.push((IndexField::Tiebreak, Type::Bytea));
            directions.push(false);
        }
        for part in &table.key {
            if lacks(&fields, part.column) {
                fields.extend(copy_of(part.column));
                directions.extend((!self.unique).then_some(part.descending));
            }
        }
        for &id in &self.include {
            if lacks(&fields, id) {
                fields.extend(copy_of(id));
            }
        }

        let mut columns: Vec<Column> = Vec::new();
        for (id, (field, ty)) in (1..).zip(&fields) {
            let name = match field {
                IndexField::Column(source) => table.column(*source).map_or("", |column| &column.label),
                IndexField::Expression(expression) => &expression.text,
                IndexField::Tiebreak => "_tiebreak",
            };
            let mut column = Column::new(ColumnId(id), name, ty.clone());
            if columns.iter().any(|earlier| earlier.label == column.label) {
                column.label = format!("{name}:{id}");
            }
            columns.push(column);
        }
        let key_part =
            |(column, descending): (&Column, bool)| KeyPart { column: column.id, descending, row_timestamp: false };
        let entries = Table {
            key: columns.iter().zip(directions).map(key_part).collect(),
            columns,
            options: TableOptions {
                salt_buckets: self.salt_buckets,
                ttl: self.lifetime(table),
                // Reads of the past go to the table itself.
                lookback: Lifetime::Micros(0),
                ..TableOptions::default()
            },
            ..Table::new(Header::new(self.oid, table.header.schema, self.name.clone(), table.header.owner))
        };
        IndexLayout { entries, fields: fields.into_iter().map(|(field, _)| field).collect() }
    }
}
