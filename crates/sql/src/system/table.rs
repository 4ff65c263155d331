//! A system table's declaration, in which each column's name, type and value stand together.

use std::fmt;

use bennu_pg::{Result, Type, TypeEntry};
use bennu_store::ColumnId;

use super::rows::Rows;
use super::viewer::Viewer;
use crate::catalog::{Column, Oid, oids};

pub(super) type Fill = fn(&Viewer, &mut Rows) -> Result<()>;

pub struct SystemTable {
    pub oid: Oid,
    pub schema: Oid,
    pub name: &'static str,
    /// The last is the hidden `tableoid`.
    pub(super) columns: Vec<Column>,
    pub(super) fill: Fill,
}

/// PostgreSQL fixes the OIDs of its catalog tables. Those of its views come from here on.
const FIRST_VIEW: Oid = 12_000;

impl SystemTable {
    /// Each column is a name and a `typname`. The OID's range gives the schema.
    pub(super) fn new<'a>(
        oid: Oid,
        name: &'static str,
        columns: impl IntoIterator<Item = (&'a str, &'a str)>,
        fill: Fill,
    ) -> Self {
        let schema = if oid > oids::INFORMATION_SCHEMA { oids::INFORMATION_SCHEMA } else { oids::PG_CATALOG };
        Self { oid, schema, name, columns: declare(columns), fill }
    }

    /// The same rows under a second name.
    pub(super) fn also_as(&self, oid: Oid, name: &'static str) -> Self {
        Self { oid, name, columns: self.columns.clone(), ..*self }
    }

    /// Whether it is a view in PostgreSQL, and so to clients.
    pub(super) fn is_view(&self) -> bool {
        self.oid >= FIRST_VIEW
    }
}

/// The columns with these names and `typname`s, and then `tableoid`.
pub(super) fn declare<'a>(columns: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Column> {
    let declared = (1..).zip(columns).map(|(id, (name, ty))| Column::new(ColumnId(id), name, type_named(ty)));
    declared.chain([Column::new(ColumnId(0), "tableoid", Type::Oid)]).collect()
}

fn type_named(name: &str) -> Type {
    if let Some(element) = name.strip_prefix('_') {
        return type_named(element).array();
    }
    let entry = TypeEntry::all().iter().find(|entry| entry.name == name);
    entry.expect("system tables are declared with built-in types").ty.clone()
}

impl fmt::Debug for SystemTable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

/// Declares a [`SystemTable`]. A value is computed only if the scan needs its column. A column without one is NULL.
///
/// ```text
/// system_table! { 2615 pg_namespace, |viewer| for schema in viewer.catalog.schemas() =>
///     oid oid = schema.oid, nspname name = schema.name, nspacl _aclitem,
/// }
/// ```
macro_rules! system_table {
    (@value) => { None::<bool> };
    (@value $value:expr) => { $value };
    (
        $oid:literal $name:ident, |$viewer:pat_param| for $row:pat in $source:expr =>
        $($column:ident $ty:ident $(= $value:expr)?),+ $(,)?
    ) => {{
        let columns = [$((stringify!($column), stringify!($ty))),+];
        $crate::system::SystemTable::new($oid, stringify!($name), columns, |$viewer, rows| {
            for $row in $source {
                rows.begin();
                $(if let Some(column) = rows.next_column() {
                    $crate::system::rows::Value::append_to(&system_table!(@value $($value)?), column)?;
                })+
            }
            Ok(())
        })
    }};
}

pub(super) use system_table;
