//! The clients that are logged in: how many there may be, and how a cancel request or a shutdown reaches each.
//!
//! Invariant: once the server is stopping nobody is admitted, so no connection escapes being told.

use std::collections::HashMap;
use std::sync::Arc;

use bennu_sql::pg::{Result, bail};
use bennu_sql::{Connection, Interrupt};
use parking_lot::Mutex;

/// What a client must quote, on a new socket, to cancel its own statement.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CancelKey {
    pub process_id: i32,
    pub secret: i32,
}

pub struct Admissions {
    limit: usize,
    /// `None` once the server is stopping.
    admitted: Mutex<Option<HashMap<CancelKey, Interrupt>>>,
}

/// One client's place, given up when dropped.
pub struct Admission {
    admissions: Arc<Admissions>,
    pub key: CancelKey,
}

impl Admissions {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, admitted: Mutex::new(Some(HashMap::new())) })
    }

    pub fn admit(self: &Arc<Self>, connection: &Connection) -> Result<Admission> {
        let mut admitted = self.admitted.lock();
        let Some(admitted) = admitted.as_mut() else {
            bail!(CannotConnectNow, "the database system is shutting down");
        };
        if admitted.len() >= self.limit {
            bail!(TooManyConnections, "sorry, too many clients already (the limit is {})", self.limit);
        }
        let key = CancelKey { process_id: connection.session().process_id(), secret: rand::random() };
        admitted.insert(key, connection.interrupt());
        Ok(Admission { admissions: Arc::clone(self), key })
    }

    /// A wrong key does nothing, and its sender is not told.
    pub fn cancel(&self, key: CancelKey) {
        if let Some(interrupt) = self.admitted.lock().as_ref().and_then(|admitted| admitted.get(&key)) {
            interrupt.cancel();
        }
    }

    /// Ends every conversation, and admits no more.
    pub fn terminate_all(&self) {
        let admitted = self.admitted.lock().take();
        admitted.iter().flat_map(HashMap::values).for_each(Interrupt::terminate);
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        if let Some(admitted) = self.admissions.admitted.lock().as_mut() {
            admitted.remove(&self.key);
        }
    }
}
