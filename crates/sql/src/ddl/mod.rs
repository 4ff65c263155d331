//! Running DDL: PostgreSQL's rules for what may be created, changed and dropped, over the catalog's editor.
//!
//! ```text
//! change                                       the statement in progress: permission, names and notices
//! alter, drop, comment, lock                   statements that serve several kinds of object
//! table, view, sequence, namespace, access     each kind's own rules
//! expression, rows                             what those share: stored expressions, and work on a table's rows
//! ```
//!
//! Invariant: a statement changes nothing but its transaction, so it may fail at any step and leave nothing behind.

mod access;
mod alter;
mod change;
mod comment;
mod drop;
mod expression;
mod lock;
mod namespace;
mod rows;
mod sequence;
mod table;
mod view;

use bennu_pg::Result;

use self::change::CatalogChange;
pub use self::namespace::{before_commit, drop_temporary};
use crate::connection::Tag;
use crate::execute::Execution;
use crate::syntax::ddl::Ddl;

pub async fn run(statement: &Ddl, execution: &Execution) -> Result<Tag> {
    let mut change = CatalogChange::new(execution);
    let tag = carry_out(statement, &mut change).await?;
    change.show_to_session();
    Ok(tag)
}

async fn carry_out(statement: &Ddl, change: &mut CatalogChange<'_>) -> Result<Tag> {
    match statement {
        Ddl::CreateTable(table) => {
            if let Some(rows) = change.create_table(table).await? {
                return Ok(Tag::Counted("SELECT", rows));
            }
        }
        Ddl::CreateIndex(index) => change.create_index(index).await?,
        Ddl::CreateView(view) => change.create_view(view).await?,
        Ddl::CreateSequence(sequence) => change.create_sequence(sequence).await?,
        Ddl::CreateSchema { name, owner, if_not_exists } => {
            change.create_schema(name.as_deref(), owner.as_ref(), *if_not_exists).await?;
        }
        Ddl::CreateDatabase { name, options } => change.create_database(name, options).await?,
        Ddl::Alter { kind, name, if_exists, alterations } => change.alter(*kind, name, *if_exists, alterations).await?,
        Ddl::Drop { kind, names, if_exists, cascade } => change.drop_named(*kind, names, *if_exists, *cascade).await?,
        Ddl::DropIndexOn { index, table, if_exists } => change.drop_index_on(index, table, *if_exists).await?,
        Ddl::Truncate { tables, restart_identity, cascade } => {
            change.truncate(tables, *restart_identity, *cascade).await?
        }
        Ddl::Comment { target, text } => change.comment(target, text.clone()).await?,
        Ddl::Lock { tables, strength, nowait } => change.lock(tables, *strength, *nowait).await?,
        Ddl::Reindex(name) => change.reindex(name).await?,
        Ddl::CreateRole { name, options } => change.create_role(name, options).await?,
        Ddl::AlterRole { role, options } => change.alter_role(role, options).await?,
        Ddl::Grant(grants) => change.grant(grants).await?,
        Ddl::Owned { roles, heir, cascade } => change.release_owned(roles, heir.as_ref(), *cascade).await?,
    }
    Ok(Tag::Command(statement.tag()))
}
