//! One DDL statement in progress, and what its steps share: names, ownership and notices.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use bennu_pg::{Error, Result, SqlState, bail, error};

use crate::bind::Binder;
use crate::catalog::{Access, Catalog, Editor, Extent, Header, Oid, Privilege, Relation, SearchPath, Table};
use crate::execute::Execution;
use crate::session::Severity;
use crate::syntax::QualifiedName;
use crate::syntax::ddl::{ObjectKind, RoleName};
use crate::syntax::words::NAME_BYTES_MAX;

pub(super) struct Change<'a> {
    pub execution: &'a Execution,
    pub editor: Editor<'a>,
    pub path: SearchPath,
    pub role: Oid,
}

impl<'a> Change<'a> {
    pub fn new(execution: &'a Execution) -> Self {
        let (engine, session) = (&execution.engine, &execution.session);
        let (catalog, wait) = (execution.catalog.clone(), session.settings().lock_wait());
        let editor = Editor::new(engine.catalogs(), engine.store(), &execution.transaction, catalog, wait);
        Self { execution, editor, path: session.search_path(), role: session.current_role() }
    }

    /// The catalog with the statement's changes so far.
    pub fn catalog(&self) -> &Arc<Catalog> {
        self.editor.catalog()
    }

    /// The statement as it is now, reading the newest rows whatever its isolation: an index or a constraint must
    /// cover them all.
    pub fn latest(&self) -> Execution {
        self.execution.latest().under(self.catalog().clone())
    }

    /// Lets the connection, and functions such as `nextval`, see the statement's changes so far.
    pub fn show_to_session(&self) {
        self.execution.session.set_execution(Some(self.execution.under(self.catalog().clone())));
    }

    pub fn binder(&self) -> Binder {
        self.latest().binder()
    }

    pub fn notice(&self, message: impl Into<String>) {
        self.report(Error::new(SqlState::SuccessfulCompletion, message));
    }

    pub fn report(&self, report: Error) {
        self.execution.session.notice(Severity::Notice, report);
    }

    pub fn note_no_effect(&self, what: impl fmt::Display) {
        self.notice(format!("{what} has no effect in Bennu"));
    }

    /// What `IF [NOT] EXISTS` makes of an error: a notice.
    pub fn skip_or_fail(&self, skip: bool, mut error: Error) -> Result<()> {
        if !skip {
            return Err(error);
        }
        if !error.message.ends_with("already exists") {
            error.state = SqlState::SuccessfulCompletion;
        }
        error.message.push_str(", skipping");
        self.report(error);
        Ok(())
    }

    /// A copy of a table's definition, to change and put back.
    pub fn draft(&self, table: Oid) -> Result<Table> {
        self.table(table).map(Arc::unwrap_or_clone)
    }

    pub fn table(&self, oid: Oid) -> Result<Arc<Table>> {
        self.catalog().table(oid).cloned().ok_or_else(|| Error::internal(format_args!("table {oid} has gone")))
    }

    /// A table that the role may change.
    pub fn owned_table(&self, name: &QualifiedName) -> Result<Arc<Table>> {
        let relation = self.catalog().resolve(&self.path, name)?;
        self.check_owns(&relation)?;
        relation.into_table()
    }

    pub fn check_owns(&self, relation: &Relation) -> Result<()> {
        match relation {
            Relation::System(_) => relation.clone().into_table().map(drop),
            _ => self.check_owner(relation.owner(), relation.kind(), relation.name()),
        }?;
        match relation {
            Relation::Table(table) | Relation::Index { table, .. } => self.check_not_tenant_of(table),
            _ => Ok(()),
        }
    }

    /// What changes a whole table would reach the rows of other tenants.
    pub fn check_not_tenant_of(&self, table: &Table) -> Result<()> {
        if table.options.multi_tenant && self.execution.session.tenant().is_some() {
            bail!(InsufficientPrivilege, "a tenant cannot change the multi-tenant table \"{}\"", table.name());
        }
        Ok(())
    }

    pub fn check_database_privilege(&self, privilege: Privilege) -> Result<()> {
        let database = self.catalog().database();
        if !self.catalog().may_use_database(self.role, database, privilege) {
            bail!(InsufficientPrivilege, "permission denied for database {}", database.name);
        }
        Ok(())
    }

    pub fn check_owner(&self, owner: Oid, kind: &str, name: &str) -> Result<()> {
        if !self.catalog().acts_as(self.role, owner) {
            bail!(InsufficientPrivilege, "must be owner of {kind} {name}");
        }
        Ok(())
    }

    pub fn check_privilege(&self, relation: &Relation, privilege: Privilege) -> Result<()> {
        let access = Access { relation: relation.oid(), privilege, extent: Extent::Whole, view: None };
        self.catalog().authorize(self.role, &[access], self.catalog())
    }

    pub fn role_named(&self, name: &RoleName) -> Result<Oid> {
        match name {
            RoleName::Current => Ok(self.role),
            RoleName::Named(name) if name == "pg_database_owner" => Ok(self.catalog().database().owner),
            RoleName::Named(name) => self.catalog().role_named(name).map(|role| role.oid),
        }
    }

    /// A role that the current one may give an object to.
    pub fn new_owner(&self, name: &RoleName) -> Result<Oid> {
        let owner = self.role_named(name)?;
        if !self.catalog().acts_as(self.role, owner) {
            bail!(InsufficientPrivilege, "must be member of role \"{}\"", self.catalog().role_name(owner));
        }
        Ok(owner)
    }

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

impl ObjectKind {
    pub(super) fn word(self) -> &'static str {
        ["table", "view", "index", "sequence", "schema", "database", "role"][self as usize]
    }

    /// Refuses a relation of another kind.
    pub(super) fn check(self, relation: &Relation) -> Result<()> {
        if relation.kind() != self.word() {
            let article = if self == Self::Index { "an" } else { "a" };
            bail!(WrongObjectType, "\"{}\" is not {article} {}", relation.name(), self.word());
        }
        Ok(())
    }
}
