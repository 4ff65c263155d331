//! The statement that is looking at the catalog. What it is shown depends on its role and its search path.

use std::ops::Deref;

use bennu_pg::{Call, Result};

use crate::catalog::{Oid, SearchPath};
use crate::connection::Session;
use crate::execute::Execution;

pub(super) struct Viewer {
    execution: Execution,
    pub path: SearchPath,
}

impl Viewer {
    pub fn new(execution: Execution) -> Self {
        Self { path: execution.session.search_path(), execution }
    }

    pub fn of(call: &Call) -> Result<Self> {
        call.session_as::<Session>()?.execution().map(Self::new)
    }

    pub fn role(&self) -> Oid {
        self.session.current_role()
    }
}

impl Deref for Viewer {
    type Target = Execution;

    fn deref(&self) -> &Execution {
        &self.execution
    }
}
