//! The statement that is looking at the catalog. What it is shown depends on its role and its search path.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use bennu_pg::{Argument, Arguments, Result};
use bennu_store::{TableId, TableStatistics};

use crate::catalog::{Constraint, Index, Oid, Privilege, Relation, SearchPath, Table};
use crate::error::IntoSql;
use crate::execute::Execution;
use crate::session::Session;

pub(super) struct Viewer {
    execution: Execution,
    pub path: SearchPath,
    /// The table that has each constraint.
    constrained: OnceCell<HashMap<Oid, Oid>>,
}

impl Viewer {
    pub fn new(execution: Execution) -> Self {
        Self { path: execution.session.search_path(), execution, constrained: OnceCell::new() }
    }

    pub fn role(&self) -> Oid {
        self.session.current_role()
    }

    pub fn is_others_temporary(&self, schema: Oid) -> bool {
        let backend = self.catalog.schema(schema).and_then(|schema| schema.temporary_for);
        backend.is_some_and(|backend| backend != self.path.backend)
    }

    /// Each role with each group that it was made a member of.
    pub fn memberships(&self) -> impl Iterator<Item = (Oid, Oid)> {
        self.catalog.roles().flat_map(|role| role.member_of.iter().map(|group| (role.oid, *group)))
    }

    /// Users' relations, and then the system's.
    pub fn relations(&self) -> impl Iterator<Item = Relation> {
        self.catalog.relations().cloned().chain(super::tables().iter().map(Relation::System))
    }

    /// Every index, those of primary keys included, with its table.
    pub fn indexes(&self) -> impl Iterator<Item = (&Arc<Table>, Arc<Index>)> {
        self.catalog
            .tables()
            .flat_map(|table| table.index_oids().filter_map(move |oid| Some((table, table.shown_index(oid)?))))
    }

    pub fn index(&self, oid: Oid) -> Option<(Arc<Table>, Arc<Index>)> {
        let Relation::Index { table, .. } = self.catalog.relation(oid)? else { return None };
        table.shown_index(oid).map(|index| (table, index))
    }

    pub fn constraints(&self) -> impl Iterator<Item = (&Arc<Table>, &Constraint)> {
        self.catalog.tables().flat_map(|table| table.constraints.iter().map(move |constraint| (table, constraint)))
    }

    pub fn constraint(&self, oid: Oid) -> Option<(&Arc<Table>, &Constraint)> {
        let owners = || self.constraints().map(|(table, constraint)| (constraint.oid, table.oid())).collect();
        let table = self.catalog.table(*self.constrained.get_or_init(owners).get(&oid)?)?;
        Some((table, table.constraints.iter().find(|constraint| constraint.oid == oid)?))
    }

    pub fn may_count(&self, table: &Arc<Table>) -> bool {
        self.catalog.may_on_any_column(self.role(), &Relation::Table(table.clone()), Privilege::Select)
    }

    /// `None` for a relation with no storage of its own, as a primary key's index is. As in PostgreSQL, any role may
    /// know a size. But a tenant learns nothing of a table that holds others' rows, or that it may not read.
    pub fn statistics(&self, relation: &Relation) -> Result<Option<TableStatistics>> {
        let storage: Option<TableId> = match relation {
            Relation::Table(table) | Relation::Index { table, .. }
                if self.session.tenant().is_some() && (table.options.multi_tenant || !self.may_count(table)) =>
            {
                None
            }
            Relation::Table(table) => Some(table.storage),
            Relation::Index { table, oid } => table.index(*oid).map(|index| index.storage),
            Relation::View(_) | Relation::Sequence(_) | Relation::System(_) => None,
        };
        storage.map(|storage| self.view.statistics(storage).sql()).transpose()
    }

    /// What a relation takes on disk and in the memstores, history included.
    pub fn bytes(&self, relation: &Relation) -> Result<i64> {
        let bytes = self.statistics(relation)?.map_or(0, |it| it.stored_bytes + it.memory_bytes);
        Ok(bytes.try_into().unwrap_or(i64::MAX))
    }
}

impl Deref for Viewer {
    type Target = Execution;

    fn deref(&self) -> &Execution {
        &self.execution
    }
}

/// A function's closure may take the viewer, which stands for no argument.
impl Argument for &Viewer {
    type Value<'a> = &'a Viewer;
    type Reader = Viewer;

    fn reader(arguments: &mut Arguments) -> Result<Viewer> {
        arguments.call.session_as::<Session>()?.execution().map(Viewer::new)
    }

    fn read(viewer: &Viewer, _: usize) -> Option<&Viewer> {
        Some(viewer)
    }
}
