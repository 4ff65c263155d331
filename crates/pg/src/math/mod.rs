//! Operators and functions of numbers.
//!
//! Invariant: no arithmetic wraps around or silently becomes infinite. That is an error.

mod float;
mod integer;
mod numeric;
mod random;
mod series;

pub(crate) use float::checked_float;
pub(crate) use numeric::{decimal_result, within_decimal};

pub use random::Random;
pub(crate) use series::check_step;

use crate::Routines;

pub(crate) fn register(routines: &mut Routines) {
    integer::register(routines);
    float::register(routines);
    numeric::register(routines);
    random::register(routines);
    series::register(routines);
    for (alias, name) in [("@", "abs"), ("ceiling", "ceil"), ("pow", "power"), ("^", "power"), ("mod", "%")] {
        routines.alias(alias, name);
    }
}
