//! The tables of what Bennu does not have, such as triggers. Clients read them all the same, and find them empty.

use super::SystemTable;
use crate::syntax::QualifiedName;

/// `oid name: column type, ..;` for each.
const DECLARATIONS: &str = include_str!("absent.txt");

/// The tables and views that would have rows, which Bennu does not compute. Only those of `pg_catalog` start with `pg_`.
const UNSUPPORTED: &str = include_str!("unsupported.txt");

/// Whether PostgreSQL has a system table of this name that Bennu lacks, so that reading it is no slip.
pub fn is_unsupported(QualifiedName { schema, name, .. }: &QualifiedName) -> bool {
    let home = if name.starts_with("pg_") { "pg_catalog" } else { "information_schema" };
    schema.as_deref().unwrap_or("pg_catalog") == home && UNSUPPORTED.split_whitespace().any(|known| known == name)
}

pub(super) fn tables() -> impl Iterator<Item = SystemTable> {
    let table = |declaration: &'static str| {
        let (heading, columns) = declaration.trim().split_once(':')?;
        let (oid, name) = heading.split_once(' ')?;
        let columns = columns.split(',').map(|column| column.trim().split_once(' ')).collect::<Option<Vec<_>>>()?;
        Some(SystemTable::new(oid.parse().ok()?, name, columns, |_, _| Ok(())))
    };
    DECLARATIONS.trim().split_terminator(';').map(move |text| table(text).expect("the declarations are well formed"))
}
