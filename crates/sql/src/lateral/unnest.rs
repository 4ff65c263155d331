//! The elements of several lists in step, the shorter ones padded with NULLs: how set-returning functions run.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, RecordBatch, UInt32Array};
use arrow::compute::take;
use bennu_pg::Result;
use datafusion::execution::TaskContext;
use futures::{StreamExt, stream};

use super::generator::{Generated, Generation, Generator};

/// Takes lists. Gives a column for each, and the ordinality.
#[derive(Debug)]
pub struct Unnest;

impl Generator for Unnest {
    fn generate(self: Arc<Self>, arguments: RecordBatch, task: Arc<TaskContext>) -> Generation {
        let batch_size = task.session_config().batch_size();
        let lists: Arc<[ListArray]> = arguments.columns().iter().map(|list| list.as_list().clone()).collect();
        let measured = lists.clone();
        let mut places = (0..arguments.num_rows()).flat_map(move |row| {
            let longest = measured.iter().map(|list| length(list, row)).max().unwrap_or(0);
            (0..longest).map(move |position| Place { row, position })
        });
        let batches = std::iter::from_fn(move || {
            let places: Vec<Place> = places.by_ref().take(batch_size).collect();
            (!places.is_empty()).then(|| elements(&lists, &places))
        });
        stream::iter(batches).boxed()
    }
}

struct Place {
    row: usize,
    position: i32,
}

fn length(list: &ListArray, row: usize) -> i32 {
    if list.is_valid(row) { list.value_length(row) } else { 0 }
}

fn elements(lists: &[ListArray], places: &[Place]) -> Result<Generated> {
    let mut columns: Vec<ArrayRef> = Vec::new();
    for list in lists {
        let index = |place: &Place| {
            (place.position < length(list, place.row)).then(|| (list.offsets()[place.row] + place.position) as u32)
        };
        columns.push(take(list.values(), &places.iter().map(index).collect::<UInt32Array>(), None)?);
    }
    columns.push(Arc::new(places.iter().map(|place| i64::from(place.position) + 1).collect::<Int64Array>()));
    Ok(Generated { origins: places.iter().map(|place| place.row as u32).collect(), columns })
}

impl fmt::Display for Unnest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("unnest")
    }
}
