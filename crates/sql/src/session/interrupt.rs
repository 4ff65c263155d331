//! Stopping a running statement: by cancel, by `statement_timeout`, or by ending its connection.
//!
//! A statement stops by having its future dropped, so all that it awaits must be safe to drop. Commits are not guarded.

use std::sync::Arc;
use std::time::Duration;

use bennu_pg::{Result, bail};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// A handle on one connection that any thread may hold.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    cancelled: bool,
    terminated: bool,
    deadline: Option<Instant>,
}

impl Interrupt {
    /// Fails the running statement with 57014. Does nothing to an idle connection.
    pub fn cancel(&self) {
        self.0.state.lock().cancelled = true;
        self.0.changed.notify_waiters();
    }

    /// Fails the running statement, and every later one, with 57P01.
    pub fn terminate(&self) {
        self.0.state.lock().terminated = true;
        self.0.changed.notify_waiters();
    }

    pub async fn terminated(&self) {
        loop {
            let changed = self.0.changed.notified();
            if self.0.state.lock().terminated {
                return;
            }
            changed.await;
        }
    }

    /// Forgets a cancel that came too late for the last statement, and starts the clock for the next.
    pub(crate) fn rearm(&self, timeout: Option<Duration>) {
        let mut state = self.0.state.lock();
        state.cancelled = false;
        state.deadline = timeout.map(|timeout| Instant::now() + timeout);
    }

    pub(crate) fn check(&self) -> Result<()> {
        let state = *self.0.state.lock();
        if state.terminated {
            bail!(AdminShutdown, "terminating connection due to administrator command");
        }
        if state.cancelled {
            bail!(QueryCanceled, "canceling statement due to user request");
        }
        if state.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            bail!(QueryCanceled, "canceling statement due to statement timeout");
        }
        Ok(())
    }

    /// Runs `work` until it ends or is interrupted. The caller pins it, since each move of a statement's future copies
    /// kilobytes.
    pub(crate) async fn guard<T>(&self, mut work: impl Future<Output = Result<T>> + Unpin) -> Result<T> {
        loop {
            let changed = self.0.changed.notified();
            self.check()?;
            let deadline = self.0.state.lock().deadline;
            let expired = async {
                match deadline {
                    Some(deadline) => tokio::time::sleep_until(deadline).await,
                    None => std::future::pending().await,
                }
            };
            // Busy work uses up the task's budget, after which tokio's timers and signals report nothing.
            let interrupted = tokio::task::unconstrained(async {
                tokio::select! { () = changed => {}, () = expired => {} }
            });
            tokio::select! {
                biased;
                result = &mut work => return result,
                () = interrupted => {}
            }
        }
    }
}
