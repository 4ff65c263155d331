//! The one table of operators and functions, and those of its entries that need a session.

mod advisory;
mod sequences;
mod session;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bennu_pg::{Call, Error, Result, Routines};

pub use sequences::CurrentValues;

use crate::execute::holding_thread;
use crate::session::Session;

/// How often a function that waits looks at what it waits for, and for a cancel.
const WAIT_STEP: Duration = Duration::from_millis(5);

/// The one value of the type `void`.
const VOID: &str = "";

/// Every operator and function: PostgreSQL's own, and those that need a catalog or a session.
pub fn routines() -> &'static Routines {
    static ROUTINES: LazyLock<Routines> = LazyLock::new(|| {
        let mut routines = Routines::builtin();
        session::register(&mut routines);
        advisory::register(&mut routines);
        sequences::register(&mut routines);
        crate::system::register(&mut routines);
        routines
    });
    &ROUTINES
}

fn session(call: &Call) -> Result<Arc<Session>> {
    let session: Arc<dyn std::any::Any + Send + Sync> = call.session().clone();
    session.downcast().map_err(|_| Error::unsupported("calling this function outside a connection"))
}

fn wait_until(call: &Call, mut done: impl FnMut() -> Result<bool>) -> Result<&'static str> {
    holding_thread(|| {
        while !done()? {
            call.session().check_cancelled()?;
            std::thread::sleep(WAIT_STEP);
        }
        Ok(VOID)
    })
}
