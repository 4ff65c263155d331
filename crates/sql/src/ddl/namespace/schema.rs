//! CREATE SCHEMA.

use bennu_pg::{Result, error};

use crate::catalog::{Privilege, Schema};
use crate::ddl::change::CatalogChange;
use crate::syntax::ddl::RoleName;

impl CatalogChange<'_> {
    pub async fn create_schema(
        &mut self,
        name: Option<&str>,
        owner: Option<&RoleName>,
        if_not_exists: bool,
    ) -> Result<()> {
        let owner = owner.map_or(Ok(self.role), |owner| self.new_owner(owner))?;
        let name = name.unwrap_or(self.catalog().role_name(owner)).to_owned();
        self.check_database_privilege(Privilege::Create)?;
        check_schema_name(&name)?;
        if self.catalog().find_schema(&self.path, &name).is_some() {
            return self.skip_or_fail(if_not_exists, error!(DuplicateSchema, "schema \"{name}\" already exists"));
        }
        let oid = self.editor.new_oid()?;
        self.editor.put(Schema::new(oid, name, owner)).await
    }
}

pub(super) fn check_schema_name(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        let error = error!(ReservedName, "unacceptable schema name \"{name}\"");
        return Err(error.with_detail("The prefix \"pg_\" is reserved for system schemas."));
    }
    Ok(())
}
