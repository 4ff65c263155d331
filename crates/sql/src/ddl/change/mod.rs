//! One DDL statement in progress. Each kind of object adds its own steps to [`CatalogChange`], which holds what they
//! share.
//!
//! Invariant: each step sees the catalog as the steps before it left it.

mod naming;
mod permission;

use std::fmt;
use std::sync::Arc;

use bennu_pg::{Error, Result, SqlState, bail};

use crate::bind::Binder;
use crate::catalog::{Catalog, Editor, Oid, Relation, SearchPath, Table};
use crate::execute::Execution;
use crate::session::Severity;
use crate::syntax::ddl::ObjectKind;

pub(super) struct CatalogChange<'a> {
    pub execution: &'a Execution,
    pub editor: Editor<'a>,
    pub path: SearchPath,
    pub role: Oid,
}

impl<'a> CatalogChange<'a> {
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
}

impl ObjectKind {
    pub(in crate::ddl) fn word(self) -> &'static str {
        ["table", "view", "index", "sequence", "schema", "database", "role"][self as usize]
    }

    /// Refuses a relation of another kind.
    pub(in crate::ddl) fn check(self, relation: &Relation) -> Result<()> {
        if relation.kind() != self.word() {
            let article = if self == Self::Index { "an" } else { "a" };
            bail!(WrongObjectType, "\"{}\" is not {article} {}", relation.name(), self.word());
        }
        Ok(())
    }
}
