//! Operators and functions of numbers. Nothing wraps around or silently becomes infinite: that is an error.

mod float;
mod integer;
mod numeric;
mod random;
mod series;

pub(crate) use float::checked_float;
pub(crate) use numeric::{decimal_result, within_decimal};

pub use random::Random;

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
