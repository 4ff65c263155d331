//! Where a new relation goes, and what it is called if the statement does not say.

use std::collections::HashSet;

use bennu_pg::{Result, bail, error};

use super::CatalogChange;
use crate::catalog::{Catalog, Header, Oid, Privilege, Table};
use crate::syntax::QualifiedName;
use crate::syntax::ddl::ObjectKind;
use crate::syntax::words::NAME_BYTES_MAX;

impl CatalogChange<'_> {
    /// The header of a new relation, or `None` if the name is taken and the statement allows that.
    pub async fn new_header(
        &mut self,
        kind: ObjectKind,
        name: &QualifiedName,
        temporary: bool,
        if_not_exists: bool,
    ) -> Result<Option<Header>> {
        let schema = self.creation_schema(name, temporary).await?;
        if self.is_taken(schema, &name.name, if_not_exists)? {
            return Ok(None);
        }
        self.header(schema, name.name.clone(), self.role, kind == ObjectKind::Sequence).map(Some)
    }

    /// A taken name is an error, or with `if_not_exists` a notice.
    pub fn is_taken(&self, schema: Oid, name: &str, if_not_exists: bool) -> Result<bool> {
        if self.catalog().relation_in(schema, name).is_none() {
            return Ok(false);
        }
        self.skip_or_fail(if_not_exists, error!(DuplicateTable, "relation \"{name}\" already exists")).map(|()| true)
    }

    /// The schema that a new relation of this name goes in.
    pub async fn creation_schema(&mut self, name: &QualifiedName, temporary: bool) -> Result<Oid> {
        self.catalog().check_database(name)?;
        let exists = |name: &&String| *name == "pg_temp" || self.catalog().find_schema(&self.path, name).is_some();
        let chosen = match &name.schema {
            None if temporary => Some("pg_temp"),
            named => named.as_ref().or_else(|| self.path.schemas.iter().find(exists)).map(String::as_str),
        };
        let schema = match chosen {
            None => bail!(InvalidSchemaName, "no schema has been selected to create in"),
            Some("pg_temp") => return self.temporary_schema().await,
            Some(name) => self.catalog().schema_named(&self.path, name)?,
        };
        match schema.temporary_for {
            Some(backend) if backend == self.path.backend => return Ok(schema.oid),
            Some(_) => bail!(InvalidTableDefinition, "cannot create relations in temporary schemas of other sessions"),
            None if temporary => {
                bail!(InvalidTableDefinition, "cannot create temporary relation in non-temporary schema")
            }
            None => {}
        }
        if Catalog::is_system_schema(schema.oid) || !self.catalog().may_use_schema(self.role, schema, Privilege::Create)
        {
            bail!(InsufficientPrivilege, "permission denied for schema {}", schema.name);
        }
        Ok(schema.oid)
    }

    /// A name as PostgreSQL makes one up, `table_columns_label`, that neither a relation nor a constraint has.
    pub fn choose_name(&self, table: &Table, columns: &[&str], label: &str) -> String {
        let constraints = table.constraints.iter().map(|constraint| &constraint.name);
        let own: HashSet<&String> = constraints.chain(table.indexes.iter().map(|index| &index.name)).collect();
        let is_free =
            |name: &String| !own.contains(name) && self.catalog().relation_in(table.header.schema, name).is_none();
        let labels = std::iter::once(label.to_owned()).chain((1u64..).map(|attempt| format!("{label}{attempt}")));
        labels.map(|label| joined_name(table.name(), &columns.join("_"), &label)).find(is_free).unwrap_or_default()
    }
}

/// Shortens the longer of the first two parts until the whole fits.
fn joined_name(mut table: &str, mut columns: &str, label: &str) -> String {
    let overhead = label.len() + 1 + usize::from(!columns.is_empty());
    while table.len() + columns.len() + overhead > NAME_BYTES_MAX {
        if table.len() > columns.len() {
            table = &table[..table.floor_char_boundary(table.len() - 1)];
        } else {
            columns = &columns[..columns.floor_char_boundary(columns.len() - 1)];
        }
    }
    if columns.is_empty() { format!("{table}_{label}") } else { format!("{table}_{columns}_{label}") }
}
