//! A nested loop tests one batch of its right side against all of its left without a pause, which may take minutes.
//!
//! Smaller batches would make it several times slower. So a large one moves to a thread of its own, where nothing waits
//! behind it, and its condition fails once nobody is left to read its rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::datatypes::Field;
use datafusion::common::{Result, exec_err};
use datafusion::execution::SendableRecordBatchStream as Batches;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::stream::{EmptyRecordBatchStream, RecordBatchReceiverStreamBuilder};
use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};

use crate::execute::holding_thread;
use crate::optimize::physical::Node;
use crate::optimize::physical::relay::relay;

/// With fewer rows on its left, a loop tests about a million pairs at most between two pauses.
const LARGE_LEFT_ROWS: usize = 128;

/// What the partitions of one nested loop share.
#[derive(Default)]
struct Progress {
    left_rows: AtomicUsize,
    readers: AtomicUsize,
}

/// Lives as long as someone wants a partition's rows.
struct Reader(Arc<Progress>);

impl Reader {
    fn of(progress: &Arc<Progress>) -> Self {
        progress.readers.fetch_add(1, Relaxed);
        Self(progress.clone())
    }

    fn is_large(&self) -> bool {
        self.0.left_rows.load(Relaxed) >= LARGE_LEFT_ROWS
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.readers.fetch_sub(1, Relaxed);
    }
}

pub(super) fn paced(join: &NestedLoopJoinExec) -> Result<Node> {
    let progress = Arc::<Progress>::default();
    let filter = join.filter().map(|filter| while_read(filter, progress.clone())).transpose()?;
    let left = counted(join.left().clone(), progress.clone());
    // The first of these pauses comes when the left side is whole, in time to move the loop.
    let right = relay("YieldExec", join.right().clone(), |batches, _| {
        batches.then(|batch| tokio::task::yield_now().map(|()| batch))
    });
    let projection = join.projection().as_deref().map(<[_]>::to_vec);
    let join = NestedLoopJoinExec::try_new(left, right, filter, join.join_type(), projection)?;
    Ok(relay("MovingExec", Arc::new(join), move |mut batches, _| {
        let (reader, mut has_moved) = (Reader::of(&progress), false);
        stream::poll_fn(move |context| {
            if !has_moved && reader.is_large() {
                let nothing = Box::pin(EmptyRecordBatchStream::new(batches.schema()));
                (batches, has_moved) = (on_own_thread(std::mem::replace(&mut batches, nothing)), true);
            }
            batches.poll_next_unpin(context)
        })
    }))
}

fn counted(left: Node, progress: Arc<Progress>) -> Node {
    relay("CountedExec", left, move |batches, _| {
        let (progress, mut rows) = (progress.clone(), 0);
        batches.inspect_ok(move |batch| {
            rows += batch.num_rows();
            progress.left_rows.store(rows, Relaxed);
        })
    })
}

/// It has the thread only while it computes, so an open cursor holds none.
fn on_own_thread(mut batches: Batches) -> Batches {
    let mut moved = RecordBatchReceiverStreamBuilder::new(batches.schema(), 1);
    let sender = moved.tx();
    moved.spawn(async move {
        while let Some(batch) = future::poll_fn(|context| holding_thread(|| batches.poll_next_unpin(context))).await {
            let has_failed = batch.is_err();
            if sender.send(batch).await.is_err() || has_failed {
                break;
            }
        }
        Ok(())
    });
    moved.build()
}

/// The same condition, for as long as the join has a reader.
fn while_read(filter: &JoinFilter, progress: Arc<Progress>) -> Result<JoinFilter> {
    const NAME: &str = "while_read";
    let pass = move |condition: &[ColumnarValue]| match progress.readers.load(Relaxed) {
        0 => exec_err!("the join's rows are no longer wanted"),
        _ => Ok(condition[0].clone()),
    };
    let (condition, schema) = (filter.expression().clone(), filter.schema().clone());
    let truth = condition.data_type(&schema)?;
    let function = create_udf(NAME, vec![truth.clone()], truth.clone(), Volatility::Volatile, Arc::new(pass));
    let result = Arc::new(Field::new(NAME, truth, true));
    let call = ScalarFunctionExpr::new(NAME, Arc::new(function), vec![condition], result, Arc::default());
    Ok(JoinFilter::new(Arc::new(call), filter.column_indices().to_vec(), schema))
}
