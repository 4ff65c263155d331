//! How running statements share the runtime's few threads.
//!
//! A cancel, a timeout or another connection is heard only when a statement pauses. DataFusion pauses once in 128 batches,
//! which is seconds if each is costly. So whatever makes batches without waiting also pauses by the clock.

use std::time::{Duration, Instant};

use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, stream};
use tokio::runtime::{Handle, RuntimeFlavor};

/// Long enough that the pauses cost a scan nothing, and too short for a person to notice.
const TURN: Duration = Duration::from_millis(10);

/// The time since a piece of work last paused.
pub struct Turn(Instant);

impl Turn {
    pub fn begin() -> Self {
        Self(Instant::now())
    }

    pub async fn pass_if_over(&mut self) {
        if self.0.elapsed() >= TURN {
            tokio::task::yield_now().await;
            *self = Self::begin();
        }
    }
}

/// The same batches, with pauses between them. The time that their reader takes counts too.
pub fn taking_turns(batches: SendableRecordBatchStream) -> SendableRecordBatchStream {
    let schema = batches.schema();
    // DataFusion's count still matters where streams are many and short, as in a recursive query.
    let paced = stream::unfold((make_cooperative(batches), Turn::begin()), |(mut batches, mut turn)| async move {
        turn.pass_if_over().await;
        Some((batches.next().await?, (batches, turn)))
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, paced.fuse()))
}

/// Runs work that cannot pause, once the runtime has moved this thread's other tasks elsewhere, if it can.
pub fn holding_thread<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
