//! Checked arithmetic at the speed of unchecked.
//!
//! A first pass has no branches, so it is vectorised: it computes every slot, NULLs too, and notes whether any result is
//! in doubt. Only then does a second pass go row by row, to give the exact value or the error.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::datatypes::ArrowNativeType;

use super::output::native_array;
use super::{Call, Primitive, native_values};
use crate::Result;

impl Call {
    /// An operator whose operands and result are all held as `N`. Wherever `quick` has no doubt, it must agree with `exact`.
    pub(crate) fn arithmetic<N: Primitive + ArrowNativeType>(
        &self,
        quick: impl Fn(N, N) -> (N, bool),
        exact: impl Fn(N, N) -> Result<N>,
    ) -> Result<ArrayRef> {
        let columns = self.arguments().iter().filter(|argument| argument.len() == self.rows());
        let nulls =
            columns.fold(None, |all: Option<NullBuffer>, column| NullBuffer::union(all.as_ref(), column.nulls()));
        match self.undoubted(quick) {
            Some(values) => native_array(values, nulls, &self.result_type().arrow_type()),
            None => self.map(&exact),
        }
    }

    fn undoubted<N: ArrowNativeType>(&self, quick: impl Fn(N, N) -> (N, bool)) -> Option<Vec<N>> {
        let values = |index: usize| {
            let is_null = self.constant(index).is_some_and(|constant| constant.is_null(0));
            native_values::<N>(&self.arguments()[index]).filter(|_| !is_null)
        };
        let mut has_doubt = false;
        let mut compute = |left, right| {
            let (value, doubt) = quick(left, right);
            has_doubt |= doubt;
            value
        };
        let results = match (&*values(0)?, &*values(1)?) {
            (lefts, &[right]) => lefts.iter().map(|&left| compute(left, right)).collect(),
            (&[left], rights) => rights.iter().map(|&right| compute(left, right)).collect(),
            (lefts, rights) => lefts.iter().zip(rights).map(|(&left, &right)| compute(left, right)).collect(),
        };
        (!has_doubt).then_some(results)
    }
}
