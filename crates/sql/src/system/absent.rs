//! The tables of what Bennu does not have, such as triggers. Clients read them all the same, and find them empty.

use super::SystemTable;

/// `oid name: column type, ..;` for each.
const DECLARATIONS: &str = include_str!("absent.txt");

pub(super) fn tables() -> impl Iterator<Item = SystemTable> {
    let table = |declaration: &'static str| {
        let (heading, columns) = declaration.trim().split_once(':')?;
        let (oid, name) = heading.split_once(' ')?;
        let columns = columns.split(',').map(|column| column.trim().split_once(' ')).collect::<Option<Vec<_>>>()?;
        Some(SystemTable::new(oid.parse().ok()?, name, columns, |_, _| Ok(())))
    };
    DECLARATIONS.trim().split_terminator(';').map(move |text| table(text).expect("the declarations are well formed"))
}
