//! Variance, standard deviation, covariance and regression: exact for integers and numerics, and by the Youngs-Cramer
//! method for floats, as in PostgreSQL.

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use serde::{Deserialize, Serialize};

use super::fold::Fold;
use crate::Type::{Float4, Float8, Int2, Int4, Int8};
use crate::math::checked_float;
use crate::numeric::{Numerics, Rounding};
use crate::routine::native_values;
use crate::{Numeric, Result, Routines, Type};

/// What a variance or standard deviation is of.
#[derive(Clone, Copy)]
struct Spread {
    /// 1 for a sample, 0 for a population.
    lost_freedom: i64,
    is_deviation: bool,
}

type Statistic = fn(&Regression) -> Option<f64>;

pub(super) fn register(routines: &mut Routines) {
    let spreads = [("var_pop", 0, false), ("var_samp", 1, false), ("stddev_pop", 0, true), ("stddev_samp", 1, true)];
    for (name, lost_freedom, is_deviation) in spreads {
        let spread = Spread { lost_freedom, is_deviation };
        for ty in [Int2, Int4, Int8, Type::Numeric] {
            routines.aggregate(name, [ty], Type::Numeric).accumulate(move |mut call| {
                call.arguments[0] = call.typing.coerce(call.arguments[0].clone(), &Type::Numeric)?;
                call.fold(move |squares: &Squares| squares.spread(spread).transpose())
            });
        }
        for ty in [Float4, Float8] {
            routines.aggregate(name, [ty], Float8).accumulate(move |mut call| {
                call.arguments[0] = call.typing.coerce(call.arguments[0].clone(), &Float8)?;
                call.fold(move |moments: &Moments| moments.check().map(|()| moments.spread(spread)))
            });
        }
    }
    routines.alias("variance", "var_samp");
    routines.alias("stddev", "stddev_samp");

    let statistics: [(_, Statistic); 11] = [
        ("regr_sxx", |all| Some(all.x.squares)),
        ("regr_syy", |all| Some(all.y.squares)),
        ("regr_sxy", |all| Some(all.products)),
        ("regr_avgx", |all| Some(all.x.mean())),
        ("regr_avgy", |all| Some(all.y.mean())),
        ("covar_pop", |all| Some(all.products / all.x.count)),
        ("covar_samp", |all| (all.x.count > 1.0).then(|| all.products / (all.x.count - 1.0))),
        ("corr", |all| {
            (all.x.squares != 0.0 && all.y.squares != 0.0)
                .then(|| all.products / (all.x.squares * all.y.squares).sqrt())
        }),
        ("regr_r2", |all| {
            let explained = all.products * all.products / (all.x.squares * all.y.squares);
            (all.x.squares != 0.0).then_some(if all.y.squares == 0.0 { 1.0 } else { explained })
        }),
        ("regr_slope", |all| (all.x.squares != 0.0).then(|| all.products / all.x.squares)),
        ("regr_intercept", |all| {
            (all.x.squares != 0.0).then(|| (all.y.sum - all.x.sum * all.products / all.x.squares) / all.x.count)
        }),
    ];
    for (name, statistic) in statistics {
        routines.aggregate(name, [Float8, Float8], Float8).accumulate(move |call| {
            call.fold(move |all: &Regression| {
                all.x.check().and(all.y.check()).map(|()| statistic(all).filter(|_| all.x.count > 0.0))
            })
        });
    }
    routines
        .aggregate("regr_count", [Float8, Float8], Int8)
        .accumulate(|call| call.fold(|all: &Regression| all.x.count as i64));
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Squares {
    count: i64,
    sum: Numeric,
    squares: Numeric,
}

impl Squares {
    fn spread(&self, Spread { lost_freedom, is_deviation }: Spread) -> Result<Option<Numeric>> {
        if self.count <= lost_freedom {
            return Ok(None);
        }
        let count = Numeric::from(self.count);
        let numerator = count.times(&self.squares)?.minus(&self.sum.times(&self.sum)?)?;
        if numerator <= 0.into() {
            return Ok(Some(0.into()));
        }
        let denominator = count.times(&(self.count - lost_freedom).into())?;
        let scale = numerator.quotient_scale(&denominator);
        let variance = numerator.quotient(&denominator, scale, Rounding::HalfAwayFromZero)?;
        Ok(Some(if is_deviation { variance.sqrt_to(scale) } else { variance }))
    }
}

impl Fold for Squares {
    type Input = Numerics;

    fn input(arguments: &[ArrayRef]) -> Option<Numerics> {
        Numerics::of(&arguments[0])
    }

    fn add(&mut self, input: &Numerics, row: usize) -> Result<()> {
        input.get(row).map_or(Ok(()), |sum| self.merge(&Self { count: 1, squares: sum.times(&sum)?, sum }))
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        *self = Self {
            count: self.count + later.count,
            sum: self.sum.plus(&later.sum)?,
            squares: self.squares.plus(&later.squares)?,
        };
        Ok(())
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Moments {
    count: f64,
    sum: f64,
    /// Of the distances from the mean.
    squares: f64,
}

impl Moments {
    /// An infinite value makes the squares NaN, so they are infinite only if they have overflowed.
    fn check(&self) -> Result<()> {
        checked_float(self.squares, false, true).map(drop)
    }

    fn mean(&self) -> f64 {
        self.sum / self.count
    }

    fn spread(&self, Spread { lost_freedom, is_deviation }: Spread) -> Option<f64> {
        let freedom = self.count - lost_freedom as f64;
        (freedom > 0.0)
            .then(|| self.squares / freedom)
            .map(|variance| if is_deviation { variance.sqrt() } else { variance })
    }

    /// Counts a value in, and returns its distance from the new mean, times the count.
    fn step(&mut self, value: f64) -> f64 {
        self.count += 1.0;
        self.sum += value;
        value * self.count - self.sum
    }

    /// What the product of two such distances is divided by. The first value has no distance, unless it is not finite.
    fn weight(&self) -> f64 {
        (self.count * (self.count - 1.0)).max(1.0)
    }

    /// What merging adds to a sum of products, given how far apart the two sides' means are.
    fn correction(&self, later: &Self, gap: f64, other_gap: f64) -> f64 {
        match self.count * later.count {
            0.0 => 0.0,
            pairs => pairs * gap * other_gap / (self.count + later.count),
        }
    }
}

impl Fold for Moments {
    type Input = ScalarBuffer<f64>;

    fn input(arguments: &[ArrayRef]) -> Option<Self::Input> {
        native_values(&arguments[0])
    }

    fn add(&mut self, input: &Self::Input, row: usize) -> Result<()> {
        let distance = self.step(input[row]);
        self.squares += distance * distance / self.weight();
        Ok(())
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        let gap = self.mean() - later.mean();
        let squares = self.squares + later.squares + self.correction(later, gap, gap);
        *self = Self { count: self.count + later.count, sum: self.sum + later.sum, squares };
        Ok(())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Regression {
    y: Moments,
    x: Moments,
    /// Of the distances from the means.
    products: f64,
}

impl Fold for Regression {
    type Input = (ScalarBuffer<f64>, ScalarBuffer<f64>);

    fn input(arguments: &[ArrayRef]) -> Option<Self::Input> {
        native_values(&arguments[0]).zip(native_values(&arguments[1]))
    }

    fn add(&mut self, (ys, xs): &Self::Input, row: usize) -> Result<()> {
        let (y, x) = (self.y.step(ys[row]), self.x.step(xs[row]));
        let scale = self.x.weight().recip();
        self.x.squares += x * x * scale;
        self.y.squares += y * y * scale;
        self.products += x * y * scale;
        Ok(())
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        let correction = self.x.correction(&later.x, self.x.mean() - later.x.mean(), self.y.mean() - later.y.mean());
        self.products = self.products + later.products + correction;
        self.x.merge(&later.x)?;
        self.y.merge(&later.y)
    }
}
