//! The names that a FROM clause gives to expressions.
//!
//! Invariant: every name stands for a plain column of the plan that the scope was made for.

use std::sync::Arc;

use bennu_pg::{Result, Type, Typed, bail, error};
use bennu_store::ColumnId;
use datafusion::common::Column;
use datafusion::logical_expr::Expr;
use sqlparser::ast;

use super::{Origin, Target, at_span};
use crate::catalog::{self, Extent, Oid, Table};
use crate::syntax::words::fold;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// What a qualified name can mean.
    pub(super) items: Vec<Arc<Item>>,
    /// What a bare name can mean, in the order of `*`. A join with USING shows each shared column once.
    pub(super) columns: Vec<Arc<ScopeColumn>>,
}

/// One named thing in FROM.
#[derive(Clone, Debug)]
pub(super) struct Item {
    pub name: String,
    /// Its schema, if it is a relation that goes by its own name.
    pub schema: Option<Oid>,
    pub columns: Vec<Arc<ScopeColumn>>,
    pub kind: ItemKind,
    /// An outer join may put NULLs in place of its row.
    pub nullable: bool,
}

#[derive(Clone, Debug)]
pub(super) enum ItemKind {
    /// A table's present rows. The item's columns begin with the table's, in order, and then `_ts`.
    Table(Arc<Table>),
    /// A function that gives one column, which the item's name stands for too.
    ScalarFunction,
    /// Rows that come from no table as it is now: a function's, a CTE's, a system table's.
    Computed,
    /// A recursive CTE, within its own recursive term.
    Recurring,
    /// A subquery, a view or a named join.
    Query,
}

#[derive(Clone, Debug)]
pub struct ScopeColumn {
    /// Its name within its family.
    pub name: String,
    /// What `*` calls it.
    pub label: String,
    pub family: Option<String>,
    /// Whether `*` leaves it out.
    pub hidden: bool,
    pub column: Column,
    pub ty: Type,
    pub origin: Option<Origin>,
    /// What naming it reads directly, and not through a subquery.
    pub(super) reads: Option<(Oid, Extent)>,
}

impl ScopeColumn {
    pub fn new(name: impl Into<String>, ty: Type, column: Column) -> Self {
        let name = name.into();
        Self { label: name.clone(), name, family: None, hidden: false, column, ty, origin: None, reads: None }
    }

    pub(super) fn stored(relation: Oid, stored: &catalog::Column, column: Column) -> Self {
        Self {
            label: stored.label.clone(),
            hidden: stored.is_hidden(),
            origin: (!stored.is_hidden()).then(|| Origin { relation, column: stored.number() }),
            reads: Some((relation, if stored.is_row_id() { Extent::AnyColumn } else { Extent::Column(stored.id) })),
            ..Self::new(&stored.name, stored.ty.clone(), column)
        }
    }

    pub fn stored_in(self, relation: Oid, column: i16) -> Self {
        let reads = Some((relation, Extent::Column(ColumnId(column.unsigned_abs().into()))));
        Self { origin: Some(Origin { relation, column }), reads, ..self }
    }

    pub fn of_view(shown: &catalog::ViewColumn, ty: Type, column: Column) -> Self {
        Self {
            label: shown.name.clone(),
            family: shown.family.clone(),
            ..Self::new(shown.name_in_family(), ty, column)
        }
    }

    pub(super) fn of_table(table: &Table, stored: &catalog::Column, column: Column) -> Self {
        let family = (!table.is_key(stored.id)).then(|| table.family_of(stored).name.clone());
        Self { family, ..Self::stored(table.oid(), stored, column) }
    }

    pub(super) fn target(&self) -> Target {
        Target { name: self.label.clone(), value: self.value(), origin: self.origin }
    }

    pub fn value(&self) -> Typed {
        Typed::new(Expr::Column(self.column.clone()), self.ty.clone())
    }
}

impl Scope {
    pub fn empty() -> Self {
        Self::default()
    }

    /// One item called `name`.
    pub fn of_columns(name: impl Into<String>, columns: Vec<ScopeColumn>) -> Self {
        Self::of_item(name.into(), None, columns, ItemKind::Computed)
    }

    /// One row of a table, called `name`. `place` says where in the plan each of its columns is.
    pub fn of_table(table: &Table, name: &str, mut place: impl FnMut(&catalog::Column) -> Column) -> Self {
        let columns = table.columns.iter().map(|column| ScopeColumn::of_table(table, column, place(column))).collect();
        let schema = (name == table.name()).then_some(table.header.schema);
        Self::of_item(name.to_owned(), schema, columns, ItemKind::Computed)
    }

    /// Leaves out of `*` the name that stands for a plan column.
    pub fn hiding(self, column: &Column) -> Self {
        let hide = |own: &Arc<ScopeColumn>| match own.column == *column {
            true => Arc::new(ScopeColumn { hidden: true, ..ScopeColumn::clone(own) }),
            false => own.clone(),
        };
        let item =
            |item: &Arc<Item>| Arc::new(Item { columns: item.columns.iter().map(hide).collect(), ..Item::clone(item) });
        Self { items: self.items.iter().map(item).collect(), columns: self.columns.iter().map(hide).collect() }
    }

    /// Gives the last item a hidden `_ts`.
    pub fn with_stamp(mut self, column: Column) -> Self {
        let table = self.items.last().and_then(|item| item.columns.first()?.reads);
        let reads = table.map(|(table, _)| (table, Extent::AnyColumn));
        let stamp = Arc::new(ScopeColumn { hidden: true, reads, ..ScopeColumn::new(STAMP, Type::Timestamptz, column) });
        if let Some(item) = self.items.last_mut() {
            Arc::make_mut(item).columns.push(stamp.clone());
        }
        self.columns.push(stamp);
        self
    }

    /// Both scopes' names at once.
    pub fn join(mut self, other: Self) -> Result<Self> {
        let clash = |a: &Item, b: &Item| {
            a.name == b.name && !a.name.is_empty() && (a.schema == b.schema || a.schema.and(b.schema).is_none())
        };
        if let Some(item) = other.items.iter().find(|new| self.items.iter().any(|old| clash(old, new))) {
            bail!(DuplicateAlias, "table name \"{}\" specified more than once", item.name);
        }
        self.items.extend(other.items);
        self.columns.extend(other.columns);
        Ok(self)
    }

    /// The columns that a bare name can mean, hidden ones included.
    pub fn columns(&self) -> impl Iterator<Item = &ScopeColumn> {
        self.columns.iter().map(Arc::as_ref)
    }

    pub(super) fn of_item(name: String, schema: Option<Oid>, columns: Vec<ScopeColumn>, kind: ItemKind) -> Self {
        let columns: Vec<_> = columns.into_iter().map(Arc::new).collect();
        Self { items: vec![Arc::new(Item { name, schema, columns: columns.clone(), kind, nullable: false })], columns }
    }

    /// Makes the scope one item, under the alias and its column names, if there is an alias.
    pub(super) fn aliased(self, alias: Option<&ast::TableAlias>) -> Result<Self> {
        let Some(alias) = alias else { return Ok(self) };
        let name = fold(&alias.name);
        let mut columns: Vec<ScopeColumn> = self.columns().cloned().collect();
        let (available, given) = (columns.iter().filter(|column| !column.hidden).count(), alias.columns.len());
        if given > available {
            let error = error!(
                InvalidColumnReference,
                "table \"{name}\" has {available} columns available but {given} columns specified"
            );
            return Err(at_span(error, alias.name.span));
        }
        for (column, renamed) in columns.iter_mut().filter(|column| !column.hidden).zip(&alias.columns) {
            if renamed.data_type.is_some() {
                bail!(SyntaxError, "a column definition list is only allowed for functions returning \"record\"");
            }
            (column.name, column.label) = (fold(&renamed.name), fold(&renamed.name));
        }
        let kind = if let [only] = self.items.as_slice() { only.kind.clone() } else { ItemKind::Query };
        Ok(Self::of_item(name, None, columns, kind))
    }

    pub(super) fn of_kind(mut self, kind: ItemKind) -> Self {
        self.items.iter_mut().for_each(|item| Arc::make_mut(item).kind = kind.clone());
        self
    }

    pub(super) fn in_schema(mut self, schema: Oid) -> Self {
        self.items.iter_mut().for_each(|item| Arc::make_mut(item).schema = Some(schema));
        self
    }

    pub(super) fn on_nullable_side(mut self) -> Self {
        self.items.iter_mut().for_each(|item| Arc::make_mut(item).nullable = true);
        self
    }

    pub(super) fn item(&self, name: &str, schema: Option<Oid>) -> Result<Option<&Arc<Item>>> {
        let mut named =
            self.items.iter().filter(|item| item.name == name && schema.is_none_or(|_| item.schema == schema));
        match (named.next(), named.next()) {
            (Some(_), Some(_)) => bail!(AmbiguousAlias, "table reference \"{name}\" is ambiguous"),
            (only, _) => Ok(only),
        }
    }

    /// What the scope knows of a plan column, if it is one of its own.
    pub(super) fn describe(&self, column: &Column) -> Option<(Option<&Item>, &ScopeColumn)> {
        let of_items =
            self.items.iter().flat_map(|item| item.columns.iter().map(|own| (Some(item.as_ref()), own.as_ref())));
        of_items.chain(self.columns().map(|own| (None, own))).find(|(_, own)| own.column == *column)
    }
}

/// The hidden column that holds a row's greatest timestamp.
pub const STAMP: &str = "_ts";

/// Finds `name` or `family.name`. Of several families' columns, a bare name means the one that `*` calls so.
pub(super) fn find<'a>(
    columns: &'a [Arc<ScopeColumn>],
    family: Option<&str>,
    name: &str,
) -> Result<Option<&'a Arc<ScopeColumn>>> {
    let only = |matches: &dyn Fn(&ScopeColumn) -> bool| {
        let mut found = columns.iter().filter(|column| matches(column));
        match (found.next(), found.next()) {
            (Some(_), Some(_)) => bail!(AmbiguousColumn, "column reference \"{name}\" is ambiguous"),
            (only, _) => Ok(only),
        }
    };
    if family.is_some() {
        return only(&|column| column.name == name && column.family.as_deref() == family);
    }
    match only(&|column| column.label == name)? {
        None => only(&|column| column.name == name),
        labelled => Ok(labelled),
    }
}
