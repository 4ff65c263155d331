//! `generate_series` of numbers, where each row's series is held whole.

use num_traits::PrimInt;

use crate::Type::{Int4, Int8};
use crate::{Call, Numeric, Primitive, Result, Routines, Type, bail};

/// The most values that one batch's series may hold together: 400 MB of bigints.
const VALUES_MAX: i128 = 50_000_000;

pub(super) fn register(routines: &mut Routines) {
    register_integers::<i32>(routines, Int4);
    register_integers::<i64>(routines, Int8);
    routines
        .set_function("generate_series", [Type::Numeric, Type::Numeric, Type::Numeric], Type::Numeric)
        .defaults(&["1"])
        .columns(|call: &Call| {
            let mut room = VALUES_MAX;
            call.map(|start: Numeric, stop: Numeric, step: Numeric| {
                for (what, value) in [("start value", &start), ("stop value", &stop), ("step size", &step)] {
                    if !value.is_finite() {
                        bail!(
                            InvalidParameterValue,
                            "{what} cannot be {}",
                            if value.is_nan() { "NaN" } else { "infinity" }
                        );
                    }
                }
                check_step(step.is_zero())?;
                let steps = stop.minus(&start)?.quotient(&step, 0, crate::numeric::Rounding::Down)?;
                let steps = steps.clamp((-1).into(), i64::MAX.into()).to_integer("bigint")?;
                let values = std::iter::successors(Some(start), |value| value.plus(&step).ok());
                Ok::<Vec<_>, crate::Error>(values.take(reserve(&mut room, steps)?).collect())
            })
        });
}

fn register_integers<I: Primitive + PrimInt + Into<i128>>(routines: &mut Routines, ty: Type) {
    routines.set_function("generate_series", [ty.clone(), ty.clone(), ty.clone()], ty).defaults(&["1"]).columns(
        |call| {
            let mut room = VALUES_MAX;
            call.map(|start: I, stop: I, step: I| -> Result<Vec<I>> {
                check_step(step.is_zero())?;
                let count = reserve(&mut room, num_integer::div_floor(stop.into() - start.into(), step.into()))?;
                Ok(std::iter::successors(Some(start), |value| value.checked_add(&step)).take(count).collect())
            })
        },
    );
}

pub(crate) fn check_step(is_zero: bool) -> Result<()> {
    if is_zero {
        bail!(InvalidParameterValue, "step size cannot equal zero");
    }
    Ok(())
}

/// The length of a series that takes this many whole steps, which is taken out of `room`.
fn reserve(room: &mut i128, steps: i128) -> Result<usize> {
    let count = (steps + 1).max(0);
    *room -= count;
    if *room < 0 {
        bail!(
            ProgramLimitExceeded,
            "generate_series gives more than {VALUES_MAX} values here; call it in FROM, on integers"
        );
    }
    Ok(count as usize)
}
