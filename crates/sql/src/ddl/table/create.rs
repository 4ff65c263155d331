//! CREATE TABLE: from definitions, LIKE another table, or AS a query.

use std::collections::HashSet;
use std::sync::Arc;

use bennu_pg::{Result, SqlState, bail, error};
use bennu_store::{ColumnId, TableId};
use sqlparser::ast;

use super::constraint::set_key;
use super::{column, options};
use crate::catalog::{
    Column, ColumnDefault, Constraint, Index, IndexTerm, OnCommit, Privilege, Relation, Rule, Sequence, Table,
};
use crate::ddl::change::CatalogChange;
use crate::ddl::expression::refuse_parameters;
use crate::syntax::ddl::{
    ColumnDefinition, ColumnName, ConstraintDefinition, CreateTable, Like, ObjectKind, RuleDefinition, TableContents,
    TableElement,
};

impl CatalogChange<'_> {
    /// Gives the number of rows, if a query filled the table.
    pub async fn create_table(&mut self, statement: &CreateTable) -> Result<Option<u64>> {
        let header =
            self.new_header(ObjectKind::Table, &statement.name, statement.temporary, statement.if_not_exists).await?;
        let Some(mut table) = header.map(Table::new) else { return Ok(None) };
        if self.catalog().is_temporary(table.header.schema) {
            table.on_commit = statement.on_commit.or(Some(OnCommit::PreserveRows));
        } else if statement.on_commit.is_some() {
            bail!(InvalidTableDefinition, "ON COMMIT can only be used on temporary tables");
        }
        options::name_default_family(&mut table, &statement.options)?;
        table.key_by_row_id();

        match &statement.contents {
            TableContents::Elements(elements) => {
                self.create_from_elements(table, elements, statement).await.map(|()| None)
            }
            TableContents::Query { names, query, with_data } => {
                self.create_from_query(table, names, query, statement, *with_data).await
            }
        }
    }

    async fn create_from_elements(
        &mut self,
        mut table: Table,
        elements: &[TableElement],
        statement: &CreateTable,
    ) -> Result<()> {
        let mut columns: Vec<(ColumnId, &ColumnDefinition)> = Vec::new();
        let mut constraints: Vec<&ConstraintDefinition> = Vec::new();
        let mut sequences: Vec<Sequence> = Vec::new();
        let listed = options::listed_families(&mut table, &statement.options)?;
        for element in elements {
            match element {
                TableElement::Column(definition) => {
                    let name = listed.get(&definition.name.to_string()).unwrap_or(&definition.name);
                    columns.push((column::declare(&mut table, name, definition).map_err(specified_twice)?, definition));
                    constraints.extend(&definition.constraints);
                }
                TableElement::Constraint(definition) => constraints.push(definition),
                TableElement::Like(like) => sequences.extend(self.copy_definition(&mut table, like)?),
            }
        }
        for (id, definition) in &columns {
            sequences.extend(self.define_default(&mut table, *id, definition)?);
        }

        // A foreign key may point at the table's own key, so it waits until the table is in the catalog.
        let (foreign_keys, others): (Vec<_>, Vec<_>) =
            constraints.into_iter().partition(|definition| matches!(definition.rule, RuleDefinition::ForeignKey(_)));
        for definition in without_repeats(&others) {
            self.define_constraint(&mut table, &ConstraintDefinition { not_valid: false, ..definition.clone() })?;
        }
        for (id, _) in columns.iter().filter(|(_, definition)| definition.nullable == Some(true)) {
            table.column_mut(*id)?.nullable = true;
        }
        self.apply_options(&mut table, &statement.options, true)?;
        self.check_not_tenant_of(&table)?;

        let oid = table.oid();
        self.put_table(table).await?;
        for sequence in sequences {
            self.editor.put(sequence).await?;
        }
        for definition in foreign_keys {
            let mut table = self.draft(oid)?;
            let constraint =
                self.define_constraint(&mut table, &ConstraintDefinition { not_valid: false, ..definition.clone() })?;
            self.put_table(table).await?;
            self.rebind_parent(&constraint).await?;
        }
        Ok(())
    }

    async fn create_from_query(
        &mut self,
        mut table: Table,
        names: &[String],
        query: &ast::Query,
        statement: &CreateTable,
        with_data: bool,
    ) -> Result<Option<u64>> {
        let mut binder = self.execution.binder();
        let bound = binder.query(query)?;
        refuse_parameters(&binder)?;
        self.execution.authorize(&binder.accesses()).await?;
        if names.len() > bound.columns.len() {
            bail!(SyntaxError, "too many column names were specified");
        }
        let mut ids = Vec::new();
        for (position, output) in bound.columns.iter().enumerate() {
            let name = ColumnName { family: None, name: names.get(position).unwrap_or(&output.name).clone() };
            ids.push(column::append(&mut table, &name, output.ty.for_column()).map_err(specified_twice)?);
        }
        self.apply_options(&mut table, &statement.options, true)?;
        let table = self.put_table(table).await?;
        if !with_data {
            return Ok(None);
        }
        let rows = self.converted_rows(self.execution, bound, &table, &ids).await?;
        crate::write::fill_table(&self.latest(), &table, &ids, false, rows).await.map(Some)
    }

    /// Appends what `LIKE` copies. Returns the sequences of the identity columns among it.
    fn copy_definition(&self, table: &mut Table, like: &Like) -> Result<Vec<Sequence>> {
        let relation = self.catalog().resolve(&self.path, &like.source)?;
        self.check_privilege(&relation, Privilege::Select)?;
        let source = if let Relation::Table(source) = &relation { Some(source) } else { None };
        let mut copies: Vec<(Column, ColumnId)> = Vec::new();
        for column in relation.columns() {
            let family = source.filter(|_| column.family != 0).map(|source| source.family_of(&column).name.clone());
            let id = column::append(table, &ColumnName { family, name: column.name.clone() }, column.ty.clone());
            copies.push((column, id.map_err(specified_twice)?));
        }
        let renumber = |ids: &mut [ColumnId]| {
            for id in ids {
                *id = copies.iter().find(|(column, _)| column.id == *id).map_or(*id, |(_, copy)| *copy);
            }
        };

        let mut sequences = Vec::new();
        for (column, id) in &copies {
            let copy = table.column_mut(*id)?;
            copy.nullable = column.nullable;
            copy.comment = column.comment.clone().filter(|_| like.includes("comments"));
            match column.default.clone() {
                Some(ColumnDefault::Sequence(original)) if column.identity.is_some() => {
                    if let Some(original) = self.catalog().sequence(original).filter(|_| like.includes("identity")) {
                        let sequence = self.count_by_sequence(table, *id, column.identity, &[])?;
                        sequences.push(Sequence { options: original.options.clone(), ..sequence });
                    }
                }
                Some(ColumnDefault::Generated(mut expression)) => {
                    renumber(&mut expression.columns);
                    copy.default = like.includes("generated").then_some(ColumnDefault::Generated(expression));
                }
                default => copy.default = default.filter(|_| like.includes("defaults")),
            }
        }

        let Some(source) = source else { return Ok(sequences) };
        for (check, condition) in source.checks().filter(|_| like.includes("constraints")) {
            let mut condition = condition.clone();
            renumber(&mut condition.columns);
            table.constraints.push(Constraint::new(self.editor.new_oid()?, check.name.clone(), Rule::Check(condition)));
        }
        if like.includes("indexes") {
            self.copy_indexes(table, source, renumber)?;
        }
        Ok(sequences)
    }

    fn copy_indexes(&self, table: &mut Table, source: &Table, renumber: impl Fn(&mut [ColumnId])) -> Result<()> {
        if source.primary_key().is_some() {
            let mut key = source.key.clone();
            key.iter_mut().for_each(|part| renumber(std::slice::from_mut(&mut part.column)));
            set_key(table, key)?;
            let rule = Rule::PrimaryKey { index: self.editor.new_oid()? };
            table.constraints.push(Constraint::new(self.editor.new_oid()?, self.choose_name(table, &[], "pkey"), rule));
        }
        for original in &source.indexes {
            let oid = self.editor.new_oid()?;
            let mut index = Index { oid, storage: TableId(oid.into()), comment: None, ..Index::clone(original) };
            renumber(&mut index.include);
            index.predicate.iter_mut().for_each(|predicate| renumber(&mut predicate.columns));
            for key in &mut index.keys {
                match &mut key.term {
                    IndexTerm::Column(id) => renumber(std::slice::from_mut(id)),
                    IndexTerm::Expression(expression, _) => renumber(&mut expression.columns),
                }
            }
            let is_constraint = source.constraint_of_index(original.oid).is_some();
            index.name = self.choose_index_name(table, &index, if is_constraint { "key" } else { "idx" });
            if is_constraint {
                table.constraints.push(Constraint::new(
                    self.editor.new_oid()?,
                    index.name.clone(),
                    Rule::Unique { index: oid },
                ));
            }
            table.indexes.push(Arc::new(index));
        }
        Ok(())
    }
}

/// Leaves out each unnamed UNIQUE that the primary key, or an earlier UNIQUE, already says.
fn without_repeats<'a>(constraints: &[&'a ConstraintDefinition]) -> Vec<&'a ConstraintDefinition> {
    let unique_columns = |definition: &ConstraintDefinition| match &definition.rule {
        RuleDefinition::PrimaryKey(key) => Some(key.iter().map(|part| part.name.clone()).collect()),
        RuleDefinition::Unique { columns, include, nulls_equal: false } if include.is_empty() => Some(columns.clone()),
        _ => None,
    };
    let is_key = |definition: &ConstraintDefinition| matches!(definition.rule, RuleDefinition::PrimaryKey(_));
    let mut said: HashSet<Vec<ColumnName>> =
        constraints.iter().filter(|it| is_key(it)).filter_map(|it| unique_columns(it)).collect();
    let mut kept = constraints.to_vec();
    kept.retain(|it| unique_columns(it).is_none_or(|columns| said.insert(columns)) || is_key(it) || it.name.is_some());
    kept
}

/// A new table has no columns "already", so PostgreSQL words the clash differently.
fn specified_twice(error: bennu_pg::Error) -> bennu_pg::Error {
    match error.message.split_once(" of relation ") {
        Some((column, _)) if error.state == SqlState::DuplicateColumn => {
            error!(DuplicateColumn, "{column} specified more than once")
        }
        _ => error,
    }
}
