//! Views: a stored query, and what its names meant when the view was made.
//!
//! [`View::query`] puts today's names in, so renaming a table or a column rewrites no view.
//!
//! Invariant: whatever is renamed, added or dropped in its sources, a view's query reads the same columns.

mod query;

use std::sync::Arc;

use bennu_pg::Type;
use bennu_store::ColumnId;
use serde::{Deserialize, Serialize};
use sqlparser::ast::{self, Ident};

use super::{Catalog, Column, Header, Oid, Relation, Table};

/// The schema under which a view's text names relations by OID.
const BY_OID: &str = "$oid";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub header: Header,
    /// The query's outputs, in order, under the names that the view gives them.
    pub columns: Vec<ViewColumn>,
    pub text: String,
    pub sources: Vec<ViewSource>,
    /// A tenant made it, so a `*` in its query leaves the tenant column out.
    pub hides_tenant: bool,
    pub check_option: Option<CheckOption>,
}

/// Which conditions a row that is written through a view must meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckOption {
    Local,
    /// Those of the views under it too.
    Cascaded,
}

impl CheckOption {
    pub fn word(self) -> &'static str {
        if self == Self::Local { "local" } else { "cascaded" }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ViewColumn {
    pub name: String,
    /// That of the table's column which it shows unchanged.
    pub family: Option<String>,
    pub ty: Type,
    pub comment: Option<String>,
}

/// A relation that a view's query names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ViewSource {
    pub oid: Oid,
    /// Every column that it had when the view was made, by its name then.
    pub columns: Vec<(ColumnId, String)>,
    /// Those that `*` left out.
    pub hidden: Vec<ColumnId>,
    /// Those that the view needs, which so cannot be dropped or retyped.
    pub used: Vec<ColumnId>,
}

impl ViewColumn {
    /// Its name without the family that `*` puts before a name that two families have.
    pub fn name_in_family(&self) -> &str {
        let bare = self.family.as_ref().and_then(|family| self.name.strip_prefix(family)?.strip_prefix('.'));
        bare.unwrap_or(&self.name)
    }

    pub(super) fn as_column(&self, id: ColumnId) -> Column {
        Column { comment: self.comment.clone(), ..Column::new(id, &self.name, self.ty.clone()) }
    }
}

impl ViewSource {
    pub fn new(relation: &Relation) -> Self {
        let all = if let Relation::Table(table) = relation { table.columns.clone() } else { relation.columns() };
        let all = all.iter().filter(|column| !column.is_row_id());
        let hidden = all.clone().filter(|column| column.is_hidden()).map(|column| column.id).collect();
        let columns = all.map(|column| (column.id, column.label.clone())).collect();
        Self { oid: relation.oid(), columns, hidden, used: Vec::new() }
    }

    /// How a view's text names it.
    pub fn stored_name(&self) -> ast::ObjectName {
        vec![Ident::with_quote('"', BY_OID), Ident::with_quote('"', self.oid.to_string())].into()
    }
}

impl View {
    pub fn find_column(&self, family: Option<&str>, name: &str) -> Option<&ViewColumn> {
        self.columns.iter().find(|column| match family {
            Some(_) => column.family.as_deref() == family && column.name_in_family() == name,
            None => column.name == name,
        })
    }

    /// The table at the end of a chain of views that each read one relation.
    pub fn only_table<'a>(&self, catalog: &'a Catalog) -> Option<&'a Arc<Table>> {
        let only_source = |view: &Self| if let [only] = &view.sources[..] { Some(only.oid) } else { None };
        let mut oid = only_source(self)?;
        while let Some(Relation::View(inner)) = catalog.relation(oid) {
            oid = only_source(&inner)?;
        }
        catalog.table(oid)
    }
}
