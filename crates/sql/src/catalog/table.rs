//! A table: its columns and families, its rowkey, and the indexes and constraints that belong to it.
//!
//! Invariant: every table has a rowkey. One declared without a key has a hidden row id as its first column.

use std::sync::Arc;

use arrow::datatypes::Field;
use bennu_pg::{Result, Type, error};
use bennu_store::{ColumnId, TableId};
use serde::{Deserialize, Serialize};

use super::{Constraint, Expression, FamilyOptions, ForeignKey, Header, Index, Lifetime, Oid, Rule, TableOptions};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub header: Header,
    /// The store's table that holds the rows.
    pub storage: TableId,
    /// Every stored column in table order, key columns included. `_ts` is not among them.
    pub columns: Vec<Column>,
    /// The greatest column id ever given out, dropped columns included.
    pub last_column: ColumnId,
    pub key: Vec<KeyPart>,
    /// The default family comes first. Families are never removed or reordered.
    pub families: Vec<Family>,
    pub options: TableOptions,
    pub indexes: Vec<Arc<Index>>,
    pub constraints: Vec<Constraint>,
    /// The comment on the index that the catalogs show for the primary key.
    pub key_index_comment: Option<String>,
    /// Present if the table is temporary.
    pub on_commit: Option<OnCommit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    /// Also the column's `attnum`. The hidden row id has 0.
    pub id: ColumnId,
    /// The name within its family.
    pub name: String,
    /// A name that no other column of the table has, which `*` and the catalogs show: `name`, or `family.name`.
    pub label: String,
    /// A position in [`Table::families`]. Key columns have 0.
    pub family: usize,
    pub ty: Type,
    pub nullable: bool,
    pub default: Option<ColumnDefault>,
    /// Present for an identity column, whose default is then [`ColumnDefault::Sequence`].
    pub identity: Option<Identity>,
    /// The view that added it, and alone shows it.
    pub view: Option<Oid>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnDefault {
    /// Needs an assignment cast to the column's type.
    Expression(Expression),
    /// The next value of a serial or identity column's sequence.
    Sequence(Oid),
    /// A fresh bigint from `Store::unique_ids`.
    RowId,
    /// `GENERATED ALWAYS AS (..) STORED`: computed from the row's other columns at every write.
    Generated(Expression),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Identity {
    Always,
    ByDefault,
}

/// One column of the rowkey. Whether it may be NULL is [`Column::nullable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyPart {
    pub column: ColumnId,
    pub descending: bool,
    pub row_timestamp: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Family {
    pub name: String,
    /// How long a version outlives its timestamp.
    pub ttl: Lifetime,
    pub options: FamilyOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnCommit {
    PreserveRows,
    DeleteRows,
    Drop,
}

impl Identity {
    pub fn words(self) -> &'static str {
        if self == Self::Always { "ALWAYS" } else { "BY DEFAULT" }
    }
}

impl Family {
    pub const DEFAULT_NAME: &str = "0";

    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ttl: Lifetime::Forever, options: FamilyOptions::default() }
    }
}

impl Column {
    /// A nullable column of the default family, with no default.
    pub fn new(id: ColumnId, name: impl Into<String>, ty: Type) -> Self {
        let name = name.into();
        let label = name.clone();
        Self {
            id,
            name,
            label,
            family: 0,
            ty,
            nullable: true,
            default: None,
            identity: None,
            view: None,
            comment: None,
        }
    }

    /// The key of a table that declares none. PostgreSQL reserves the name too, so no user's column has it.
    fn row_id() -> Self {
        Self { nullable: false, default: Some(ColumnDefault::RowId), ..Self::new(ColumnId(0), "ctid", Type::Int8) }
    }

    /// Whether `*`, the catalogs and a write with no column list leave it out.
    pub fn is_hidden(&self) -> bool {
        self.is_row_id() || self.view.is_some()
    }

    pub fn is_row_id(&self) -> bool {
        self.id == ColumnId(0)
    }

    /// The expression that computes it, if it is a generated column.
    pub fn generated(&self) -> Option<&Expression> {
        if let Some(ColumnDefault::Generated(expression)) = &self.default { Some(expression) } else { None }
    }

    /// The column's `attnum`.
    pub fn number(&self) -> i16 {
        i16::try_from(self.id.0).unwrap_or(i16::MAX)
    }

    pub fn field(&self) -> Field {
        Field::new(&self.label, self.ty.arrow_type(), self.nullable)
    }
}

impl KeyPart {
    pub fn ascending(column: ColumnId) -> Self {
        Self { column, descending: false, row_timestamp: false }
    }
}

impl Table {
    /// A table with the default options that has yet to be given its columns and key.
    pub fn new(header: Header) -> Self {
        Self {
            storage: TableId(header.oid.into()),
            header,
            columns: Vec::new(),
            last_column: ColumnId(0),
            key: Vec::new(),
            families: vec![Family::new(Family::DEFAULT_NAME)],
            options: TableOptions::default(),
            indexes: Vec::new(),
            constraints: Vec::new(),
            key_index_comment: None,
            on_commit: None,
        }
    }

    pub fn oid(&self) -> Oid {
        self.header.oid
    }

    pub fn name(&self) -> &str {
        &self.header.name
    }

    pub fn visible_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.is_hidden())
    }

    /// Where the column stands in [`Table::columns`], which are in the order of their ids.
    pub fn position(&self, id: ColumnId) -> Option<usize> {
        self.columns.binary_search_by_key(&id.0, |column| column.id.0).ok()
    }

    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.position(id).map(|position| &self.columns[position])
    }

    pub fn column_mut(&mut self, id: ColumnId) -> Result<&mut Column> {
        let position = self.position(id).ok_or_else(|| bennu_pg::Error::internal("a table has lost a column"))?;
        Ok(&mut self.columns[position])
    }

    /// Replaces the key by a hidden row id.
    pub fn key_by_row_id(&mut self) {
        self.columns.insert(0, Column::row_id());
        self.key = vec![KeyPart::ascending(self.columns[0].id)];
    }

    /// Resolves `name` or `family.name`. A bare name that several families hold means the default family's column,
    /// and is ambiguous if that has none.
    pub fn find_column(&self, family: Option<&str>, name: &str) -> Result<Option<&Column>> {
        let mut named = self.visible_columns().filter(|column| column.name == name);
        if let Some(family) = family {
            return Ok(named.find(|column| self.family_of(column).name == family));
        }
        if let Some(column) = self.visible_columns().find(|column| column.label == name) {
            return Ok(Some(column));
        }
        match named.next() {
            None => Ok(None),
            Some(_) => Err(error!(AmbiguousColumn, "column reference \"{name}\" is ambiguous")
                .with_hint("Several families have a column of this name. Write family.column.")),
        }
    }

    /// As [`Table::find_column`], for a column that must exist.
    pub fn column_named(&self, family: Option<&str>, name: &str) -> Result<&Column> {
        self.find_column(family, name)?.ok_or_else(|| {
            let name = family.map_or_else(|| name.to_owned(), |family| format!("{family}.{name}"));
            error!(UndefinedColumn, "column \"{name}\" of relation \"{}\" does not exist", self.name())
        })
    }

    /// The position of a family in [`Table::families`].
    pub fn find_family(&self, name: &str) -> Option<usize> {
        self.families.iter().position(|family| family.name == name)
    }

    pub fn family_of(&self, column: &Column) -> &Family {
        &self.families[column.family]
    }

    /// The rowkey's columns, in key order.
    pub fn key_columns(&self) -> impl Iterator<Item = (&KeyPart, &Column)> {
        self.key.iter().filter_map(|part| Some((part, self.column(part.column)?)))
    }

    pub fn is_key(&self, id: ColumnId) -> bool {
        self.key.iter().any(|part| part.column == id)
    }

    /// Whether the column is under a family's TTL.
    pub fn expires(&self, id: ColumnId) -> bool {
        !self.is_key(id) && self.column(id).is_some_and(|column| self.family_of(column).ttl != Lifetime::Forever)
    }

    pub fn row_timestamp(&self) -> Option<&Column> {
        self.key_columns().find(|(part, _)| part.row_timestamp).map(|(_, column)| column)
    }

    /// The column that says whose a row is, if the table is multi-tenant.
    pub fn tenant_column(&self) -> Option<&Column> {
        self.key_columns().next().filter(|_| self.options.multi_tenant).map(|(_, column)| column)
    }

    /// `None` if the table is keyed by a hidden row id.
    pub fn primary_key(&self) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| matches!(constraint.rule, Rule::PrimaryKey { .. }))
    }

    pub fn constraint(&self, name: &str) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.name == name)
    }

    /// The primary key or unique constraint that an index goes with.
    pub fn constraint_of_index(&self, index: Oid) -> Option<&Constraint> {
        self.constraints.iter().find(|constraint| constraint.index() == Some(index))
    }

    pub fn checks(&self) -> impl Iterator<Item = (&Constraint, &Expression)> {
        self.constraints.iter().filter_map(|constraint| Some((constraint, constraint.check()?)))
    }

    /// The foreign keys from this table. `Catalog::references_to` gives those that point at it.
    pub fn foreign_keys(&self) -> impl Iterator<Item = (&Constraint, &ForeignKey)> {
        self.constraints.iter().filter_map(|constraint| Some((constraint, constraint.foreign_key()?)))
    }

    pub fn index(&self, oid: Oid) -> Option<&Arc<Index>> {
        self.indexes.iter().find(|index| index.oid == oid)
    }
}
