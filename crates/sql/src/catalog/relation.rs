//! Everything that shares a schema's one namespace and has a row in `pg_class`.

use std::sync::Arc;

use bennu_store::ColumnId;
use serde::{Deserialize, Serialize};

use super::{Column, Grant, Oid, Sequence, Table, View, oids};
use crate::system::{self, SystemTable};

/// What tables, views and sequences have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    pub owner: Oid,
    pub comment: Option<String>,
    pub grants: Vec<Grant>,
}

impl Header {
    pub fn new(oid: Oid, schema: Oid, name: String, owner: Oid) -> Self {
        Self { oid, schema, name, owner, comment: None, grants: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub enum Relation {
    Table(Arc<Table>),
    View(Arc<View>),
    Sequence(Arc<Sequence>),
    /// A secondary index of the table, or the index that the catalogs show for its primary key.
    Index {
        table: Arc<Table>,
        oid: Oid,
    },
    System(&'static SystemTable),
}

impl Relation {
    /// `None` for an index, which follows its table, and for a system table.
    pub fn header(&self) -> Option<&Header> {
        match self {
            Self::Table(table) => Some(&table.header),
            Self::View(view) => Some(&view.header),
            Self::Sequence(sequence) => Some(&sequence.header),
            Self::Index { .. } | Self::System(_) => None,
        }
    }

    pub fn oid(&self) -> Oid {
        match self {
            Self::Table(table) => table.header.oid,
            Self::View(view) => view.header.oid,
            Self::Sequence(sequence) => sequence.header.oid,
            Self::Index { oid, .. } => *oid,
            Self::System(table) => table.oid,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Table(table) => &table.header.name,
            Self::View(view) => &view.header.name,
            Self::Sequence(sequence) => &sequence.header.name,
            Self::Index { table, oid } => match table.index(*oid) {
                Some(index) => &index.name,
                None => table.primary_key().map_or("", |key| &key.name),
            },
            Self::System(table) => table.name,
        }
    }

    pub fn schema(&self) -> Oid {
        match self {
            Self::Table(table) | Self::Index { table, .. } => table.header.schema,
            Self::View(view) => view.header.schema,
            Self::Sequence(sequence) => sequence.header.schema,
            Self::System(table) => table.schema,
        }
    }

    pub fn owner(&self) -> Oid {
        match self {
            Self::Index { table, .. } => table.header.owner,
            _ => self.header().map_or(oids::SUPERUSER, |header| header.owner),
        }
    }

    /// The columns that `*` and the catalogs show. An index has its terms, and then what it includes.
    pub fn columns(&self) -> Vec<Column> {
        match self {
            Self::Table(table) => table.visible_columns().cloned().collect(),
            Self::View(view) => (1..).zip(&view.columns).map(|(id, column)| column.as_column(ColumnId(id))).collect(),
            Self::Index { table, oid } => table.shown_index(*oid).map(|index| index.columns(table)).unwrap_or_default(),
            Self::Sequence(_) | Self::System(_) => {
                system::columns(self).iter().filter(|column| !column.is_hidden()).cloned().collect()
            }
        }
    }

    pub fn grants(&self) -> &[Grant] {
        self.header().map_or(&[], |header| &header.grants)
    }

    /// The grants that name a column, or its family.
    pub fn grants_on<'a>(&'a self, column: &'a Column) -> impl Iterator<Item = &'a Grant> {
        let family = match self {
            Self::Table(table) if !table.is_key(column.id) => Some(&table.family_of(column).name),
            _ => None,
        };
        let covers = move |grant: &&Grant| {
            grant.column == Some(column.id) || (family.is_some() && grant.family.as_ref() == family)
        };
        self.grants().iter().filter(covers)
    }

    /// What messages call it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Table(_) | Self::System(_) => "table",
            Self::View(_) => "view",
            Self::Sequence(_) => "sequence",
            Self::Index { .. } => "index",
        }
    }
}
