//! Gives each row the number of its group, asking DataFusion's hash table about as few rows as it can.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::{partition, take_arrays};
use arrow::datatypes::{ArrowNativeType, DataType, Date32Type, Int16Type, Int32Type, Int64Type, SchemaRef};
use datafusion::common::Result;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

/// Finding runs pays if they are this long on average, going by the first rows of a batch.
const RUN_ROWS_MIN: usize = 3;
const PROBED_ROWS: usize = 96;

/// The array of groups by value then takes at most 4 MB.
const SMALL_INTEGERS: usize = 1 << 20;
const UNSEEN: u32 = u32::MAX;

pub(super) struct Numbering {
    hashed: Box<dyn GroupValues>,
    /// The group of each small integer, if the key is one column of integers.
    by_value: Vec<u32>,
    /// The group of each row of the last batch.
    rows: Vec<usize>,
}

impl Numbering {
    pub fn new(keys: SchemaRef) -> Result<Self> {
        Ok(Self { hashed: new_group_values(keys, &GroupOrdering::None)?, by_value: Vec::new(), rows: Vec::new() })
    }

    /// The group of each row, and how many groups there are so far.
    pub fn number(&mut self, keys: &[ArrayRef]) -> Result<(&[usize], usize)> {
        if !self.number_by_value(keys)? && !self.number_by_runs(keys)? {
            self.hashed.intern(keys, &mut self.rows)?;
        }
        Ok((&self.rows, self.hashed.len()))
    }

    pub fn groups(&self) -> usize {
        self.hashed.len()
    }

    pub fn bytes(&self) -> usize {
        self.hashed.size() + size_of_val(&*self.by_value)
    }

    /// Each group's key, in the order of their numbers.
    pub fn into_keys(mut self) -> Result<Vec<ArrayRef>> {
        self.hashed.emit(EmitTo::All)
    }

    fn number_by_runs(&mut self, keys: &[ArrayRef]) -> Result<bool> {
        let probed: Vec<_> = keys.iter().map(|key| key.slice(0, key.len().min(PROBED_ROWS))).collect();
        if !partition(&probed).is_ok_and(|runs| runs.len() * RUN_ROWS_MIN <= PROBED_ROWS) {
            return Ok(false);
        }
        let runs = partition(keys)?.ranges();
        let groups = self.look_up(keys, runs.iter().map(|run| run.start as u32).collect())?;
        self.rows.clear();
        runs.iter().zip(groups).for_each(|(run, group)| self.rows.resize(run.end, group));
        Ok(true)
    }

    fn number_by_value(&mut self, keys: &[ArrayRef]) -> Result<bool> {
        let [key] = keys else { return Ok(false) };
        match key.data_type() {
            _ if key.null_count() > 0 => Ok(false),
            DataType::Int16 => self.number_integers(keys, key.as_primitive::<Int16Type>().values()),
            DataType::Int32 => self.number_integers(keys, key.as_primitive::<Int32Type>().values()),
            DataType::Int64 => self.number_integers(keys, key.as_primitive::<Int64Type>().values()),
            DataType::Date32 => self.number_integers(keys, key.as_primitive::<Date32Type>().values()),
            _ => Ok(false),
        }
    }

    fn number_integers<T: ArrowNativeType>(&mut self, keys: &[ArrayRef], values: &[T]) -> Result<bool> {
        // No value is greater than all their bits together. A negative one has the highest set.
        let bound = values.iter().fold(0, |bits, value| bits | value.as_usize());
        if bound >= SMALL_INTEGERS {
            return Ok(false);
        }
        self.by_value.resize(self.by_value.len().max(bound + 1), UNSEEN);
        self.rows.clear();
        self.rows.extend(values.iter().map(|value| self.by_value[value.as_usize()] as usize));
        if self.rows.contains(&(UNSEEN as usize)) {
            let unseen = (0..).zip(&self.rows).filter(|(_, group)| **group == UNSEEN as usize);
            let unseen: UInt32Array = unseen.map(|(row, _)| row).collect::<Vec<u32>>().into();
            for (row, group) in unseen.values().iter().zip(self.look_up(keys, unseen.clone())?) {
                self.rows[*row as usize] = group;
                self.by_value[values[*row as usize].as_usize()] = group as u32;
            }
        }
        Ok(true)
    }

    fn look_up(&mut self, keys: &[ArrayRef], rows: UInt32Array) -> Result<Vec<usize>> {
        let mut groups = Vec::with_capacity(rows.len());
        self.hashed.intern(&take_arrays(keys, &rows, None)?, &mut groups)?;
        Ok(groups)
    }
}
