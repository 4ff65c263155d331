//! A hash join walks every pair of rows with equal keys, and pauses only when it has kept a batch of them.
//!
//! Where keys repeat and few pairs are kept, that is a nested loop in all but name. Its work is in proportion to the rows
//! that probe it, so they are handed over in slices, each as large as the last one's time allows.

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use datafusion::common::{JoinType, Result};
use datafusion::execution::SendableRecordBatchStream as Batches;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::replace_children_if_necessary;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{TryStreamExt, stream};

use crate::execute::taking_turns;
use crate::optimize::physical::Node;
use crate::optimize::physical::relay::relay;

/// An ordinary batch takes a small part of this, and so stays whole.
const SLICE_TIME: Duration = Duration::from_millis(100);
/// With these, the fourth slice can be a whole batch.
const FIRST_SLICE_ROWS: usize = 16;
const GROWTH_MAX: f64 = 8.0;
/// More than a batch has.
const SLICE_ROWS_MAX: usize = 1 << 16;

pub(super) fn discards_pairs(join: &HashJoinExec) -> bool {
    let gives_pairs = matches!(join.join_type(), JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full);
    join.filter().is_some() || !gives_pairs
}

pub(super) fn paced(join: Node) -> Result<Node> {
    let mut sides: Vec<Node> = join.children().into_iter().cloned().collect();
    sides[1] = relay("SlicedExec", sides[1].clone(), |batches, _| {
        let (schema, rest) = (batches.schema(), RecordBatch::new_empty(batches.schema()));
        let slicer = Slicer { batches, rest, rows_max: FIRST_SLICE_ROWS, last: None };
        let slices =
            stream::try_unfold(slicer, async |mut slicer| Ok(slicer.next().await?.map(|slice| (slice, slicer))));
        taking_turns(Box::pin(RecordBatchStreamAdapter::new(schema, slices)))
    });
    replace_children_if_necessary(join, sides)
}

struct Slicer {
    batches: Batches,
    rest: RecordBatch,
    rows_max: usize,
    /// The rows of the last slice, and when it was handed over.
    last: Option<(usize, Instant)>,
}

impl Slicer {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        if let Some((rows, since)) = self.last {
            let fitting = rows as f64 * SLICE_TIME.div_duration_f64(since.elapsed());
            self.rows_max = (fitting.min(self.rows_max as f64 * GROWTH_MAX) as usize).clamp(1, SLICE_ROWS_MAX);
        }
        while self.rest.num_rows() == 0 {
            let Some(batch) = self.batches.try_next().await? else { return Ok(None) };
            self.rest = batch;
        }
        let (rows, all) = (self.rows_max.min(self.rest.num_rows()), self.rest.num_rows());
        let slice = self.rest.slice(0, rows);
        (self.rest, self.last) = (self.rest.slice(rows, all - rows), Some((rows, Instant::now())));
        Ok(Some(slice))
    }
}
