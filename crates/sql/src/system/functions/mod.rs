//! The functions that read the catalog. As in PostgreSQL, most give NULL for an OID that names nothing.

use bennu_pg::Type::{Bool, Oid};
use bennu_pg::{Call, Routines};

use super::viewer::Viewer;

pub fn register(routines: &mut Routines) {
    routines.function("pg_table_is_visible", [Oid], Bool).stable().rows(|call: &Call, oid: u32| {
        Viewer::of(call)
            .map(|viewer| viewer.catalog.relation(oid).map(|it| viewer.catalog.is_visible(&viewer.path, &it)))
    });
}
