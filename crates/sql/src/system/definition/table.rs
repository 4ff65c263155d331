//! A table as one CREATE TABLE in Bennu's own SQL, families and options included, and then its other indexes.

use std::sync::Arc;

use bennu_pg::Result;
use bennu_pg::text::{quote_identifier, quote_literal};

use super::{Style, options, type_name, when};
use crate::catalog::{Column, ColumnDefault, Relation, SequenceOptions, Table};
use crate::system::viewer::Viewer;

impl Viewer {
    pub fn table_definition(&self, table: &Arc<Table>) -> Result<String> {
        let relation = Relation::Table(table.clone());
        let columns = table.visible_columns().map(|column| self.column_definition(table, column));
        let constraints = table.constraints.iter().map(|constraint| {
            let definition = self.constraint_definition(table, constraint, Style::Pretty)?;
            Ok(format!("CONSTRAINT {} {definition}", quote_identifier(&constraint.name)))
        });
        let elements = columns.chain(constraints).collect::<Result<Vec<_>>>()?.join(",\n    ");
        let name = self.catalog.shortest_name(&self.path, &relation);
        let mut text = format!("CREATE {}TABLE {name} (\n    {elements}\n)", when(table.on_commit.is_some(), "TEMP "));

        let options: Vec<String> = options(&relation).iter().filter_map(|option| option_definition(option)).collect();
        if !options.is_empty() {
            text += &format!(" {}", options.join(", "));
        }
        for index in &table.indexes {
            if table.constraint_of_index(index.oid).is_none() {
                text += &format!(";\n{}", self.index_definition(table, index, Style::Pretty)?);
            }
        }
        Ok(text)
    }

    fn column_definition(&self, table: &Table, column: &Column) -> Result<String> {
        let family = (column.family != 0).then(|| format!("{}.", quote_identifier(&table.family_of(column).name)));
        let name = format!("{}{}", family.unwrap_or_default(), quote_identifier(&column.name));
        let nulls = if column.nullable { when(table.is_key(column.id), " NULL") } else { " NOT NULL" };
        let own_sequence = match column.default {
            Some(ColumnDefault::Sequence(oid)) => self.catalog.sequence(oid),
            _ => None,
        };
        let own_sequence = own_sequence.filter(|sequence| sequence.owned_by == Some((table.oid(), column.id)));
        let default = match (own_sequence, column.identity, self.default_of(table, column)?) {
            (Some(_), None, _) => return Ok(format!("{name} serial{}", column.ty.length())),
            (Some(sequence), Some(identity), _) => {
                let SequenceOptions { start, increment, min, max, cycle, .. } = sequence.options;
                let (who, cycle) = (identity.words(), when(cycle, " CYCLE"));
                let counting = format!("START {start} INCREMENT {increment} MINVALUE {min} MAXVALUE {max}{cycle}");
                format!(" GENERATED {who} AS IDENTITY ({counting})")
            }
            (None, _, Some(value)) if column.generated().is_some() => format!(" GENERATED ALWAYS AS ({value}) STORED"),
            (None, _, value) => value.map(|value| format!(" DEFAULT {value}")).unwrap_or_default(),
        };
        Ok(format!("{name} {}{nulls}{default}", type_name(&column.ty)))
    }
}

/// `family.name=value`, as `reloptions` has it, in SQL. The columns name their own families here.
fn option_definition(option: &str) -> Option<String> {
    if option.contains(".columns=") && !option.ends_with(".columns=") {
        return None;
    }
    let (name, value) = match option.strip_prefix("default_column_family=") {
        Some(family) => ("default_column_family", family),
        None => option.rsplit_once('=')?,
    };
    let name = match name.rsplit_once('.') {
        Some((family, name)) => format!("{}.{}", quote_identifier(family), name.to_uppercase()),
        None => name.to_uppercase(),
    };
    let is_bare = value.parse::<u64>().is_ok() || value == "true";
    Some(format!("{name} = {}", if is_bare { value.to_owned() } else { quote_literal(value) }))
}
