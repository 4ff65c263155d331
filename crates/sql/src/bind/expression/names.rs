//! What a name means in an expression: a column, or the whole row of an item in FROM.
//!
//! The nearest query that knows the name wins. Within one, `a.b` is first an item's column and then a family's.

use std::sync::Arc;

use bennu_pg::{Result, Typed, bail, error};
use datafusion::logical_expr::Expr;
use sqlparser::ast;

use crate::bind::plan::{disjunction, when};
use crate::bind::scope::{Item, ItemKind, STAMP, find};
use crate::bind::{Binder, Clause, Scope, ScopeColumn, Target};
use crate::syntax::words::fold;

/// What PostgreSQL's rows have and Bennu's do not.
const SYSTEM_COLUMNS: [&str; 6] = ["ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"];

/// Something found in the scope of the current query, or of one around it.
struct Found<T> {
    what: T,
    is_outer: bool,
}

impl Binder {
    pub(in crate::bind) fn reference(&mut self, parts: &[ast::Ident]) -> Result<Target> {
        let names: Vec<String> = parts.iter().map(fold).collect();
        let (name, qualifiers) = names.split_last().expect("a name has a part");
        if name == "default" && parts.len() == 1 && parts[0].quote_style.is_none() {
            bail!(SyntaxError, "DEFAULT is not allowed in this context");
        }
        if self.level().clause == Clause::Default {
            bail!(FeatureNotSupported, "cannot use column reference in DEFAULT expression");
        }
        if let Some(found) = self.search(|scope| self.column_in(scope, qualifiers, name))? {
            return Ok(self.target(&found.what, found.is_outer));
        }
        if let Some(found) = self.search(|scope| self.item_in(scope, &names))? {
            return Ok(Target { name: name.clone(), value: self.whole_row(found)?, origin: None });
        }
        match qualifiers {
            [] if SYSTEM_COLUMNS.contains(&name.as_str()) => Err(missing_system_column(name)),
            [] => bail!(UndefinedColumn, "column \"{name}\" does not exist"),
            [.., last] if !self.is_family(last) => Err(missing_item(last)),
            _ => bail!(UndefinedColumn, "column {} does not exist", names.join(".")),
        }
    }

    /// `*`, `item.*`, `family.*` or `item.family.*`.
    pub(in crate::bind) fn wildcard(&mut self, prefix: Option<&ast::ObjectName>) -> Result<Vec<Target>> {
        let names = prefix.map_or_else(Vec::new, folded);
        let found = match names.last() {
            None if self.level().scope.items.is_empty() => {
                bail!(SyntaxError, "SELECT * with no tables specified is not valid")
            }
            None => Found { what: self.level().scope.columns.clone(), is_outer: false },
            Some(last) => self.search(|scope| self.columns_in(scope, &names))?.ok_or_else(|| missing_item(last))?,
        };
        Ok(self.visible(&found.what, found.is_outer))
    }

    pub(super) fn whole_row_named(&mut self, name: &ast::ObjectName) -> Result<Typed> {
        let names = folded(name);
        let found = self.search(|scope| self.item_in(scope, &names))?;
        self.whole_row(found.ok_or_else(|| missing_item(&names.join(".")))?)
    }

    fn whole_row(&mut self, Found { what: item, is_outer }: Found<Arc<Item>>) -> Result<Typed> {
        let mut fields = self.visible(&item.columns, is_outer);
        if let (ItemKind::ScalarFunction, 1) = (&item.kind, fields.len()) {
            return Ok(fields.remove(0).value);
        }
        let row = self.typing.record(fields.into_iter().map(|field| (field.name, field.value)).collect())?;
        if !item.nullable {
            return Ok(row);
        }
        // An outer join gives NULL, not a row of NULLs. A table's key tells the two apart.
        let witnesses = item.columns.iter().filter(|column| column.name != STAMP);
        let present = disjunction(witnesses.map(|column| value_of(column, is_outer).expr.is_not_null()).collect());
        Ok(Typed::new(when(present, row.expr, None), row.ty))
    }

    fn search<T>(&self, look: impl Fn(&Scope) -> Result<Option<T>>) -> Result<Option<Found<T>>> {
        for (distance, level) in self.levels.iter().rev().enumerate() {
            if let Some(what) = look(&level.scope)? {
                return Ok(Some(Found { what, is_outer: distance > 0 }));
            }
        }
        Ok(None)
    }

    fn column_in(&self, scope: &Scope, qualifiers: &[String], name: &str) -> Result<Option<Arc<ScopeColumn>>> {
        let Some((family, item)) = qualifiers.split_last() else {
            return Ok(find(&scope.columns, None, name)?.cloned());
        };
        if let Some(item) = self.item_in(scope, qualifiers)? {
            let missing = || match item.kind {
                ItemKind::Table(_) if SYSTEM_COLUMNS.contains(&name) => missing_system_column(name),
                _ => error!(UndefinedColumn, "column {}.{name} does not exist", item.name),
            };
            return find(&item.columns, None, name)?.cloned().ok_or_else(missing).map(Some);
        }
        Ok(find(&self.families_of(scope, item)?, Some(family), name)?.cloned())
    }

    fn columns_in(&self, scope: &Scope, names: &[String]) -> Result<Option<Vec<Arc<ScopeColumn>>>> {
        if let Some(item) = self.item_in(scope, names)? {
            return Ok(Some(item.columns.clone()));
        }
        let Some((family, item)) = names.split_last() else { return Ok(None) };
        let mut columns = self.families_of(scope, item)?;
        columns.retain(|column| column.family.as_ref() == Some(family));
        Ok((!columns.is_empty()).then_some(columns))
    }

    /// The columns among which a family's name is looked for, after these other qualifiers.
    fn families_of(&self, scope: &Scope, item: &[String]) -> Result<Vec<Arc<ScopeColumn>>> {
        if item.is_empty() {
            return Ok(scope.columns.clone());
        }
        Ok(self.item_in(scope, item)?.map_or_else(Vec::new, |item| item.columns.clone()))
    }

    /// The item that `name`, `schema.name` or `database.schema.name` means.
    fn item_in(&self, scope: &Scope, names: &[String]) -> Result<Option<Arc<Item>>> {
        let (schema, name) = match names {
            [name] => return Ok(scope.item(name, None)?.cloned()),
            [schema, name] => (schema, name),
            [database, schema, name] if *database == self.catalog.database().name => (schema, name),
            _ => return Ok(None),
        };
        let Some(schema) = self.catalog.find_schema(&self.session.search_path(), schema) else { return Ok(None) };
        Ok(scope.item(name, Some(schema.oid))?.cloned())
    }

    fn is_family(&self, name: &str) -> bool {
        self.levels.iter().flat_map(|level| level.scope.columns()).any(|column| column.family.as_deref() == Some(name))
    }

    fn visible(&mut self, columns: &[Arc<ScopeColumn>], is_outer: bool) -> Vec<Target> {
        let visible = columns.iter().filter(|column| !column.hidden);
        visible.map(|column| self.target(column, is_outer)).collect()
    }

    pub(in crate::bind) fn target(&mut self, column: &ScopeColumn, is_outer: bool) -> Target {
        if let Some((relation, extent)) = column.reads {
            self.depend(relation, extent);
        }
        Target { name: column.label.clone(), value: value_of(column, is_outer), origin: column.origin }
    }
}

fn value_of(column: &ScopeColumn, is_outer: bool) -> Typed {
    if !is_outer {
        return column.value();
    }
    Typed::new(Expr::OuterReferenceColumn(column.ty.field(""), column.column.clone()), column.ty.clone())
}

fn folded(name: &ast::ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| part.as_ident()).map(fold).collect()
}

fn missing_system_column(name: &str) -> bennu_pg::Error {
    bennu_pg::Error::unsupported(format_args!("the system column {name}"))
}

fn missing_item(name: &str) -> bennu_pg::Error {
    error!(UndefinedTable, "missing FROM-clause entry for table \"{name}\"")
}
