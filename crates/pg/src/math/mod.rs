//! Arithmetic.

use crate::{Result, Routines, bail};

pub(crate) fn register(_: &mut Routines) {}

pub(crate) fn checked_float<F: num_traits::Float>(result: F, may_be_infinite: bool, may_be_zero: bool) -> Result<F> {
    if result.is_infinite() && !may_be_infinite {
        bail!(NumericValueOutOfRange, "value out of range: overflow");
    }
    if result.is_zero() && !may_be_zero {
        bail!(NumericValueOutOfRange, "value out of range: underflow");
    }
    Ok(result)
}
