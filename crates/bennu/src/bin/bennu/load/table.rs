//! The table that a file goes into: its name, its making, and which of its columns each of the file's is.
//!
//! Invariant: a name from a file or a flag enters SQL only in quotes.

use bennu_sql::pg::text::{quote_identifier, quote_literal};
use bennu_sql::pg::{Error, Result, Type, bail, error};
use bennu_wire::Client;

use super::source::{HEADER_HINT, Opened, at_line};

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub ty: Type,
}

/// Reads `name` or `schema.name` as SQL would, and quotes it.
pub fn quoted_name(given: &str) -> String {
    let mut parts = vec![String::new()];
    for (index, piece) in given.split('"').enumerate() {
        let is_quoted = index % 2 == 1;
        let mut pieces =
            if is_quoted { vec![piece.to_owned()] } else { piece.split('.').map(str::to_ascii_lowercase).collect() };
        parts.last_mut().expect("there is always a part").push_str(&pieces.remove(0));
        parts.extend(pieces);
    }
    parts.iter().map(|part| quote_identifier(part)).collect::<Vec<_>>().join(".")
}

/// A name that needs no quotes, or few: `Unit Price ($)` becomes `unit_price`.
pub fn plain_name(name: &str) -> String {
    let words = name.split(|character: char| !character.is_alphanumeric() && character != '_');
    let plain = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase();
    if plain.is_empty() { name.to_owned() } else { plain }
}

/// The table's columns, `_ts` among them; `None` if there is no such table.
pub async fn describe(client: &mut Client, table: &str) -> Result<Option<Vec<Column>>> {
    if client.ask(&format!("SELECT to_regclass({})", quote_literal(table))).await?.is_none() {
        return Ok(None);
    }
    let columns = client.describe(&format!("SELECT * FROM {table}")).await?;
    let columns = columns.into_iter().map(|column| Column { name: column.name, ty: column.ty });
    Ok(Some(columns.chain([Column { name: "_ts".to_owned(), ty: Type::Timestamptz }]).collect()))
}

/// Whether any of these columns is NOT NULL.
pub async fn needs_a_value(client: &mut Client, table: &str, columns: &[Column]) -> Result<bool> {
    let names: Vec<_> = columns.iter().map(|column| quote_literal(&column.name)).collect();
    let (table, names) = (quote_literal(table), names.join(", "));
    let sql = format!(
        "SELECT 1 FROM pg_catalog.pg_attribute WHERE attrelid = {table}::regclass AND attnotnull AND attname IN ({names})"
    );
    Ok(client.ask(&sql).await?.is_some())
}

/// The columns of a new table for the file.
pub fn new_columns(file: &Opened, types: Vec<Type>) -> Result<Vec<Column>> {
    if let Some((line, number)) = file.header_line.zip(file.names.iter().find(|name| looks_like_data(name))) {
        let doubt = error!(BadCopyFileFormat, "the header has \"{number}\", which looks like a value and not a name");
        return Err(at_line(doubt.with_hint(HEADER_HINT), line));
    }
    Ok(file.names.iter().zip(types).map(|(name, ty)| Column { name: plain_name(name), ty }).collect())
}

fn looks_like_data(name: &str) -> bool {
    name.contains(|character: char| character.is_ascii_digit()) && !name.contains(char::is_alphabetic)
}

pub fn create_statement(table: &str, columns: &[Column], key: &[String]) -> Result<String> {
    let stored = columns.iter().filter(|column| column.name != "_ts");
    let mut items: Vec<_> = stored.map(|column| format!("{} {}", quote_identifier(&column.name), column.ty)).collect();
    let key = key.iter().map(|part| {
        let (name, direction) = match part.trim().rsplit_once(' ') {
            Some((name, direction)) if direction.eq_ignore_ascii_case("desc") => (name, " DESC"),
            _ => (part.as_str(), ""),
        };
        let column = find(columns, name)?.ok_or_else(|| {
            error!(UndefinedColumn, "--key names \"{name}\", which the file does not have").with_detail(listed(columns))
        })?;
        Ok(format!("{}{direction}", quote_identifier(&column.name)))
    });
    let key = key.collect::<Result<Vec<_>>>()?;
    if !key.is_empty() {
        items.push(format!("PRIMARY KEY ({})", key.join(", ")));
    }
    Ok(format!("CREATE TABLE {table} (\n    {}\n)", items.join(",\n    ")))
}

/// The table's column for each of the file's.
pub fn matched(file: &Opened, table: &str, columns: &[Column]) -> Result<Vec<Column>> {
    let in_header = |error: Error| match file.header_line {
        Some(line) => at_line(error.with_hint(HEADER_HINT), line),
        None => error,
    };
    let column = |name: &String| {
        let unknown = || error!(UndefinedColumn, "table {table} has no column \"{name}\"").with_detail(listed(columns));
        find(columns, name)?.cloned().ok_or_else(|| in_header(unknown()))
    };
    file.names.iter().map(column).collect()
}

/// The column of exactly this name, or else the one that differs only in letter case, spacing and punctuation.
fn find<'a>(columns: &'a [Column], name: &str) -> Result<Option<&'a Column>> {
    let exact =
        [name, &plain_name(name)].into_iter().find_map(|name| columns.iter().find(|column| column.name == name));
    if exact.is_some() {
        return Ok(exact);
    }
    let letters = |name: &str| name.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "");
    // A column called `ts` must not be taken for the cells' stamp.
    let mut alike = columns.iter().filter(|column| column.name != "_ts" && letters(&column.name) == letters(name));
    match (alike.next(), alike.next()) {
        (Some(one), Some(other)) => {
            bail!(AmbiguousColumn, "\"{name}\" could be \"{}\" or \"{}\"", one.name, other.name)
        }
        (only, _) => Ok(only),
    }
}

fn listed(columns: &[Column]) -> String {
    let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).filter(|name| *name != "_ts").collect();
    format!("The columns are {}.", names.join(", "))
}
