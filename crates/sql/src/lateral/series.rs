//! `generate_series` of integers, a batch at a time.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use bennu_pg::{Result, bail};
use datafusion::execution::TaskContext;
use futures::{StreamExt, stream};

use super::generator::{Generated, Generation, Generator};

/// Takes the start, stop and step as bigints. Gives the value, as `data_type`, and its ordinality.
#[derive(Debug)]
pub struct Series {
    pub data_type: DataType,
}

impl Generator for Series {
    fn generate(self: Arc<Self>, arguments: RecordBatch, task: Arc<TaskContext>) -> Generation {
        let batch_size = task.session_config().batch_size();
        let mut cursor = Cursor { arguments, row: 0, given: 0 };
        stream::iter(std::iter::from_fn(move || cursor.next(&self.data_type, batch_size).transpose())).boxed()
    }
}

struct Cursor {
    arguments: RecordBatch,
    row: usize,
    /// How many values of this row's series are out.
    given: i128,
}

impl Cursor {
    fn next(&mut self, data_type: &DataType, batch_size: usize) -> Result<Option<Generated>> {
        let (mut origins, mut values, mut ordinals) = (Vec::new(), Vec::new(), Vec::new());
        while self.row < self.arguments.num_rows() && values.len() < batch_size {
            let (start, step, length) = self.series()?.unwrap_or_default();
            let end = length.min(self.given + (batch_size - values.len()) as i128);
            values.extend((self.given..end).map(|index| (start + index * step) as i64));
            ordinals.extend((self.given..end).map(|index| (index + 1) as i64));
            origins.resize(values.len(), self.row as u32);
            (self.row, self.given) = if end == length { (self.row + 1, 0) } else { (self.row, end) };
        }
        if values.is_empty() {
            return Ok(None);
        }
        let ordinals: ArrayRef = Arc::new(Int64Array::from(ordinals));
        let columns = vec![cast(&Int64Array::from(values), data_type)?, ordinals];
        Ok(Some(Generated { origins: origins.into(), columns }))
    }

    /// The current row's start, step and length, unless an argument is NULL.
    fn series(&self) -> Result<Option<(i128, i128, i128)>> {
        let argument = |position| {
            let values = self.arguments.column(position).as_primitive::<Int64Type>();
            values.is_valid(self.row).then(|| i128::from(values.value(self.row)))
        };
        let (Some(start), Some(stop), Some(step)) = (argument(0), argument(1), argument(2)) else { return Ok(None) };
        if step == 0 {
            bail!(InvalidParameterValue, "step size cannot equal zero");
        }
        let distance = (stop - start) * step.signum();
        Ok(Some((start, step, if distance < 0 { 0 } else { distance / step.abs() + 1 })))
    }
}

impl fmt::Display for Series {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("generate_series")
    }
}
