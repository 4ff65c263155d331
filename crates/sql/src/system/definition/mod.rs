//! Definitions as SQL text, in PostgreSQL's spelling: clients parse it, and pg_dump writes it into its dumps.
//!
//! Invariant: run under the viewer's search path, the text makes an object with the same meaning.

mod expression;
mod options;
mod table;

use std::sync::Arc;

use bennu_pg::text::quote_identifier;
use bennu_pg::{Result, Type};
use bennu_store::ColumnId;
pub(super) use expression::{Speller, Style};
pub(super) use options::options;

use super::viewer::Viewer;
use crate::catalog::{
    Column, ColumnDefault, Constraint, ForeignKey, Index, IndexKey, IndexTerm, ReferentialAction, Relation, Rule,
    Table, Timing, View, map_relation_names,
};

impl Viewer {
    /// `None` for an identity column too, whose default the catalogs do not show.
    pub fn default_of(&self, table: &Table, column: &Column) -> Result<Option<String>> {
        let mut speller = Speller::new(self, Some(table), Style::Plain);
        match column.default.as_ref().filter(|_| column.identity.is_none()) {
            Some(ColumnDefault::Expression(value) | ColumnDefault::Generated(value)) => {
                speller.assigned(&value.parse()?, &column.ty).map(Some)
            }
            Some(ColumnDefault::Sequence(oid)) => Ok(Some(format!("nextval({})", speller.regclass(&oid.to_string())))),
            Some(ColumnDefault::RowId) | None => Ok(None),
        }
    }

    pub fn constraint_definition(&self, table: &Table, constraint: &Constraint, style: Style) -> Result<String> {
        let definition = match &constraint.rule {
            Rule::PrimaryKey { .. } => {
                let parts = table.key_columns().map(|(part, column)| {
                    let (order, stamp) = (when(part.descending, " DESC"), when(part.row_timestamp, " ROW_TIMESTAMP"));
                    format!("{}{order}{stamp}", quote_identifier(&column.label))
                });
                format!("PRIMARY KEY ({})", parts.collect::<Vec<_>>().join(", "))
            }
            Rule::Unique { index } => {
                let index = table.index(*index);
                let nulls = when(index.is_some_and(|index| index.nulls_equal), " NULLS NOT DISTINCT");
                let include = index.map(|index| included(table, index)).unwrap_or_default();
                format!("UNIQUE{nulls} ({}){include}", column_list(table, &constraint.columns(table)))
            }
            Rule::Check(condition) => format!("CHECK ({})", Speller::new(self, Some(table), style).stored(condition)?),
            Rule::ForeignKey(key) => self.foreign_key(table, key),
        };
        Ok(definition + when(!constraint.validated, " NOT VALID"))
    }

    fn foreign_key(&self, table: &Table, key: &ForeignKey) -> String {
        let mut text = format!("FOREIGN KEY ({})", column_list(table, &key.columns));
        if let Some(parent) = self.catalog.table(key.parent) {
            let name = self.catalog.shortest_name(&self.path, &Relation::Table(parent.clone()));
            text += &format!(" REFERENCES {name}({})", column_list(parent, &key.parent_columns));
        }
        text += when(key.match_full, " MATCH FULL");
        for (event, action) in [("UPDATE", key.on_update), ("DELETE", key.on_delete)] {
            if action != ReferentialAction::NoAction {
                text += &format!(" ON {event} {}", action.words());
            }
        }
        text + when(key.timing != Timing::NotDeferrable, " DEFERRABLE")
            + when(key.timing == Timing::Deferred, " INITIALLY DEFERRED")
    }

    pub fn index_definition(&self, table: &Arc<Table>, index: &Index, style: Style) -> Result<String> {
        let relation = Relation::Table(table.clone());
        let on = match style {
            Style::Plain => self.catalog.full_name(&relation),
            Style::Pretty => self.catalog.shortest_name(&self.path, &relation),
        };
        let key = |key: &IndexKey| {
            let nulls = if key.nulls_first { " NULLS FIRST" } else { " NULLS LAST" };
            let (order, nulls) = (when(key.descending, " DESC"), when(key.nulls_first != key.descending, nulls));
            Ok(format!("{}{order}{nulls}", self.index_term(table, &key.term, style)?))
        };
        let keys = index.keys.iter().map(key).collect::<Result<Vec<_>>>()?.join(", ");
        let (unique, name) = (when(index.unique, "UNIQUE "), quote_identifier(&index.name));
        let mut text = format!("CREATE {unique}INDEX {name} ON {on} USING btree ({keys}){}", included(table, index));
        text += when(index.nulls_equal, " NULLS NOT DISTINCT");
        if let Some(buckets) = index.salt_buckets {
            text += &format!(" WITH (salt_buckets='{buckets}')");
        }
        if let Some(predicate) = &index.predicate {
            text += &format!(" WHERE {}", Speller::new(self, Some(table), style).stored(predicate)?);
        }
        Ok(text)
    }

    pub fn index_term(&self, table: &Table, term: &IndexTerm, style: Style) -> Result<String> {
        match term {
            IndexTerm::Column(id) => Ok(column_list(table, &[*id])),
            IndexTerm::Expression(expression, _) => {
                Speller::new(self, Some(table), style).index_term(&expression.parse()?)
            }
        }
    }

    /// The query as it was written, with today's names. Its outputs are named as the view's columns.
    pub fn view_definition(&self, view: &View) -> Result<String> {
        // A WITH query could capture a bare name.
        let has_with = view.text.contains("WITH ");
        let mut query = view.query_naming(&self.catalog, |it| has_with || !self.catalog.is_visible(&self.path, it))?;
        let outputs = self.binder().query(&query)?.columns;
        map_relation_names(&mut query, |oid| {
            Ok(self.catalog.shortest_name(&self.path, &self.catalog.resolve_text(&self.path, oid)?))
        })?;
        if outputs.iter().map(|output| &output.name).eq(view.columns.iter().map(|column| &column.name)) {
            return Ok(format!(" {query};"));
        }
        let names = view.columns.iter().map(|column| quote_identifier(&column.name)).collect::<Vec<_>>().join(", ");
        Ok(format!(" SELECT {names} FROM ({query}) AS {} ({names});", quote_identifier(&view.header.name)))
    }
}

/// A type's name, to be read back. A bare `character` would mean `character(1)`.
pub(super) fn type_name(ty: &Type) -> String {
    let name = ty.to_string();
    if ty.entry().ty == Type::Bpchar && ty.typmod() < 0 { name.replace("character", "bpchar") } else { name }
}

fn included(table: &Table, index: &Index) -> String {
    if index.include.is_empty() { String::new() } else { format!(" INCLUDE ({})", column_list(table, &index.include)) }
}

pub(super) fn column_list(table: &Table, columns: &[ColumnId]) -> String {
    let names = columns.iter().filter_map(|id| table.column(*id)).map(|column| quote_identifier(&column.label));
    names.collect::<Vec<_>>().join(", ")
}

fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}
