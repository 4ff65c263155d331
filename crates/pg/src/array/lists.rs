//! Arguments seen as ranges of elements, and new arrays picked from them.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::datatypes::Int32Type;
use arrow::row::{RowConverter, Rows, SortField};

use crate::limits::check_length;
use crate::routine::ListShape;
use crate::{Call, Result, Type, comparable_array};

/// A column in which each row is a range of `elements`. A column of one row is a constant, and serves every row.
pub(crate) struct Lists {
    pub elements: ArrayRef,
    /// Without these, each row is its own only element.
    lists: Option<ListArray>,
}

impl Lists {
    pub fn new(column: &ArrayRef) -> Self {
        let lists = column.as_list::<i32>();
        // A slice of a larger column still holds all of that column's elements.
        let (first, last) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
        Self { elements: lists.values().slice(first, last - first), lists: Some(lists.clone()) }
    }

    /// A call's arguments. One that is not an array is seen as an array of itself, even when it is NULL.
    pub(super) fn of_arguments(call: &Call) -> Vec<Self> {
        let view = |(ty, column): (&Type, &ArrayRef)| match ty.element() {
            Some(_) => Self::new(column),
            None => Self { elements: column.clone(), lists: None },
        };
        call.argument_types().iter().zip(call.arguments()).map(view).collect()
    }

    /// Where a row's elements are, unless it is a NULL array.
    pub fn range(&self, row: usize) -> Option<Range<usize>> {
        let Some(lists) = &self.lists else { return Some(self.single(row)..self.single(row) + 1) };
        let row = if lists.len() == 1 { 0 } else { row };
        let offset = |row: usize| (lists.offsets()[row] - lists.offsets()[0]) as usize;
        lists.is_valid(row).then(|| offset(row)..offset(row + 1))
    }

    /// Where a row's value is, in an argument that is not an array.
    pub(super) fn single(&self, row: usize) -> usize {
        if self.elements.len() == 1 { 0 } else { row }
    }

    /// The integer at a place in `elements`.
    pub(super) fn integer_at(&self, index: usize) -> Option<i32> {
        self.elements.is_valid(index).then(|| self.elements.as_primitive::<Int32Type>().value(index))
    }

    /// A row's value, in an integer argument.
    pub(super) fn integer(&self, row: usize) -> Option<i32> {
        self.integer_at(self.single(row))
    }

    /// The elements as bytes that are equal when the elements are not distinct.
    pub(super) fn keys(&self, element_type: &Type) -> Result<Rows> {
        let comparable = comparable_array(element_type, &self.elements)?;
        Ok(RowConverter::new(vec![SortField::new(comparable.data_type().clone())])?.convert_columns(&[comparable])?)
    }
}

/// An element: which source it is in, and where.
pub(super) type Pick = (usize, usize);

/// The picks of all of a range of one source.
pub(super) fn picks(source: usize, range: Range<usize>) -> impl Iterator<Item = Pick> {
    range.map(move |index| (source, index))
}

/// A column of arrays. `pick` gives each row's elements, or `None` for a NULL array.
pub(super) fn gather<Picks: Iterator<Item = Pick>>(
    call: &Call,
    sources: &[&ArrayRef],
    pick: impl Fn(usize) -> Result<Option<Picks>>,
) -> Result<ArrayRef> {
    /// Rows each within the limit can still be too many together. This many picks take 1 GB.
    const BATCH_FACTOR: usize = 4;
    let mut shape = ListShape::new(call.rows());
    let mut all = Vec::new();
    for row in 0..call.rows() {
        let Some(row_picks) = pick(row)? else {
            shape.push_null();
            continue;
        };
        let (before, promised) = (all.len(), row_picks.size_hint().0);
        check_length(promised.max((before + promised) / BATCH_FACTOR))?;
        all.extend(row_picks);
        shape.push(all.len() - before)?;
    }
    let sources: Vec<&dyn Array> = sources.iter().map(|source| source.as_ref()).collect();
    shape.finish(&call.result_type().arrow_type(), |_| Ok(arrow::compute::interleave(&sources, &all)?))
}
