//! Running DDL: PostgreSQL's rules for what may be created, changed and dropped, over the catalog's [`Editor`].
//!
//! Invariant: a statement changes nothing but its transaction, so it may fail at any step and leave nothing behind.

mod alter;
mod alter_column;
mod change;
mod column;
mod comment;
mod constraint;
mod create_table;
mod drop;
mod expression;
mod grant;
mod index;
mod namespace;
mod options;
mod retype;
mod rewrite;
mod role;
mod rows;
mod sequence;
mod soundness;
mod temporary;
mod times;
mod truncate;
mod view;
mod view_names;

use bennu_pg::Result;
pub use temporary::{before_commit, drop_temporary};

use self::change::Change;
use crate::connection::Tag;
use crate::execute::Execution;
use crate::syntax::ddl::Ddl;

pub async fn run(statement: &Ddl, execution: &Execution) -> Result<Tag> {
    let mut change = Change::new(execution);
    let tag = carry_out(statement, &mut change).await?;
    change.show_to_session();
    Ok(tag)
}

async fn carry_out(statement: &Ddl, change: &mut Change<'_>) -> Result<Tag> {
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
