//! CREATE INDEX and REINDEX. Writers wait while an index is filled, so it is complete when the statement returns.

use std::sync::Arc;

use bennu_pg::{Result, SqlState, Typed, bail, error};
use datafusion::logical_expr::Volatility;
use sqlparser::ast;

use super::soundness::check_index_width;
use crate::bind::Clause;
use crate::catalog::{Index, IndexKey, IndexTerm, Relation, Table};
use crate::ddl::change::CatalogChange;
use crate::ddl::expression::{refuse_stamp_in_index, volatility};
use crate::syntax::QualifiedName;
use crate::syntax::ddl::{CreateIndex, IndexElement, ObjectKind};
use crate::syntax::without_parentheses;

impl CatalogChange<'_> {
    pub async fn create_index(&mut self, statement: &CreateIndex) -> Result<()> {
        let table = self.owned_table(&statement.table).map_err(|error| match error.state {
            SqlState::WrongObjectType => error.with_hint("For a view, index its table, with the view's WHERE."),
            _ => error,
        });
        let mut table = Arc::unwrap_or_clone(table?);
        if let Some(name) = &statement.name
            && self.is_taken(table.header.schema, name, statement.if_not_exists)?
        {
            return Ok(());
        }
        check_index_width(statement.elements.len() + statement.include.len())?;
        let keys = statement.elements.iter().map(|element| self.index_key(&table, element)).collect::<Result<_>>()?;
        let mut index = Index::new(self.editor.new_oid()?, String::new(), keys);
        (index.unique, index.nulls_equal) = (statement.unique, statement.nulls_equal);
        refuse_stamp_in_index(statement.include.iter().map(|column| &column.name))?;
        for name in &statement.include {
            index.include.push(table.column_named(name.family.as_deref(), &name.name)?.id);
        }
        if let Some(written) = &statement.predicate {
            let (predicate, value) = self.condition(&table, written, Clause::IndexPredicate, "WHERE")?;
            check_immutable(&value, "predicate")?;
            index.predicate = Some(predicate);
        }
        for option in &statement.options {
            match option.name.as_str() {
                "salt_buckets" => index.salt_buckets = option.salt_buckets()?,
                "compression" => self.note_no_effect("COMPRESSION on an index"),
                _ => self.accept_tuning(option)?,
            }
        }
        statement.ineffective.iter().for_each(|words| self.note_no_effect(words));
        index.name = statement.name.clone().unwrap_or_else(|| self.choose_index_name(&table, &index, "idx"));

        table.indexes.push(Arc::new(index));
        let table = self.put_table(table).await?;
        self.fill_index(&table, &table.indexes[table.indexes.len() - 1]).await
    }

    pub fn choose_index_name(&self, table: &Table, index: &Index, label: &str) -> String {
        let mut names: Vec<String> = Vec::new();
        for column in index.columns(table) {
            let numbered = (1..).map(|number| format!("{}{number}", column.name));
            let name = std::iter::once(column.name.clone()).chain(numbered).find(|name| !names.contains(name));
            names.extend(name);
        }
        self.choose_name(table, &names.iter().map(String::as_str).collect::<Vec<_>>(), label)
    }

    pub fn index_term(&self, table: &Table, written: &ast::Expr) -> Result<IndexTerm> {
        let (expression, value) = self.row_expression(table, written, Clause::IndexExpression)?;
        check_immutable(&value, "expression")?;
        let mut bare = without_parentheses(written);
        if let ast::Expr::Collate { expr, .. } = bare {
            bare = expr;
        }
        Ok(match (bare, expression.columns.as_slice()) {
            (ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_), &[column]) => IndexTerm::Column(column),
            _ => IndexTerm::Expression(expression, value.ty.for_column()),
        })
    }

    fn index_key(&self, table: &Table, element: &IndexElement) -> Result<IndexKey> {
        let term = self.index_term(table, &element.expression)?;
        Ok(IndexKey { term, descending: element.descending, nulls_first: element.nulls_first })
    }

    pub async fn drop_index_on(&mut self, index: &QualifiedName, table: &QualifiedName, if_exists: bool) -> Result<()> {
        let owner = self.catalog().resolve_table(&self.path, table)?;
        match self.catalog().find_relation(&self.path, index)? {
            Some(Relation::Index { table, .. }) if table.oid() == owner.oid() => {
                self.drop_named(ObjectKind::Index, std::slice::from_ref(index), if_exists, false).await
            }
            _ => self.skip_or_fail(
                if_exists,
                error!(UndefinedObject, "index \"{}\" on \"{table}\" does not exist", index.name),
            ),
        }
    }

    /// Fills an index, or all of a table's, again from the rows.
    pub async fn reindex(&mut self, name: &QualifiedName) -> Result<()> {
        let relation = self.catalog().resolve(&self.path, name)?;
        self.check_owns(&relation)?;
        let (table, only) = match relation {
            Relation::Index { table, oid } => (table, Some(oid)),
            other => (other.into_table()?, None),
        };
        self.editor.put_table(table.clone(), None).await?;
        for index in table.indexes.iter().filter(|index| only.is_none_or(|oid| oid == index.oid)) {
            self.refill(&table, index).await?;
        }
        Ok(())
    }

    pub async fn refill(&mut self, table: &Arc<Table>, index: &Index) -> Result<()> {
        self.editor.empty(&index.layout(table).entries).await?;
        self.fill_index(table, index).await
    }
}

fn check_immutable(value: &Typed, part: &str) -> Result<()> {
    if volatility(value) != Volatility::Immutable {
        bail!(InvalidObjectDefinition, "functions in index {part} must be marked IMMUTABLE");
    }
    Ok(())
}
