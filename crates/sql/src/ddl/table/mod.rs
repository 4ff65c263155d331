//! Tables, and their parts: columns, constraints, indexes and options.
//!
//! A statement changes a draft of the definition, puts that in the catalog, and only then does what the rows need.

mod alter;
mod alter_column;
pub mod column;
mod constraint;
mod create;
mod index;
mod options;
mod retype;
mod soundness;

use std::sync::Arc;

use bennu_pg::Result;

pub use self::constraint::constraint_mut;
pub use self::soundness::check_table;
use super::change::CatalogChange;
use crate::catalog::Table;

impl CatalogChange<'_> {
    /// Checks a definition as a whole, and puts it in the catalog.
    pub async fn put_table(&mut self, mut table: Table) -> Result<Arc<Table>> {
        table.confine_indexes_to_tenants();
        check_table(self.catalog(), &table)?;
        let table = Arc::new(table);
        self.editor.put_table(table.clone(), None).await?;
        Ok(table)
    }
}
