//! An index's entries. Their layout is worked out from the definitions at each use, so it is part of the stored format.
//!
//! ```text
//! plain    key (terms.., the table's other key columns)    values (INCLUDE..)
//! unique   key (terms.., tiebreak)                         values (the table's other key columns, INCLUDE..)
//! ```
//!
//! Invariant: two rows have the same entry key only if they violate the index's uniqueness, so locking an entry's
//! key is all that enforcing it takes. An entry is stamped with its row's `_ts`, and so expires with it.

use bennu_pg::Type;
use bennu_store::ColumnId;

use super::{Index, IndexTerm};
use crate::catalog::{Column, Expression, Header, KeyPart, Lifetime, Table, TableOptions};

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

impl Index {
    /// The layout of this index of `table`.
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

    /// How long an entry outlives its stamp. No cell is newer than its row, so by then the row or a term has expired.
    fn lifetime(&self, table: &Table) -> Lifetime {
        let columns = self.expiring_terms(table).filter_map(|(_, id)| table.column(id));
        let unspared = columns.filter(|it| table.family_spec(it.family, table.family_of(it)).min_versions == 0);
        let lifetimes = unspared.map(|column| table.family_of(column).ttl).chain([table.options.ttl]);
        lifetimes.min().unwrap_or(Lifetime::Forever)
    }
}
