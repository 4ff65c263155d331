//! The functions that read the catalog. As in PostgreSQL, most give NULL for an OID that names nothing.

mod definitions;
mod lookups;
mod privileges;
mod sizes;

use bennu_pg::{Reg, Routines, Type};

const REGCLASS: Type = Type::Reg(Reg::Class);

pub fn register(routines: &mut Routines) {
    definitions::register(routines);
    lookups::register(routines);
    privileges::register(routines);
    sizes::register(routines);
    super::information_schema::register(routines);
}
