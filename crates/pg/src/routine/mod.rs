//! The table of routines: every operator, function, aggregate and window function, each declared in a line or few.
//!
//! ```
//! use bennu_pg::Type::{Int4, Int8, Text};
//! use bennu_pg::{Call, Routines};
//!
//! let mut routines = Routines::builtin();
//! // Rows with a NULL argument give NULL, unless the closure takes that argument as an `Option`.
//! routines.function("shout", [Text], Text).rows(|text: &str| text.to_uppercase());
//! routines.function("or_zero", [Int4], Int4).rows(|value: Option<i32>| value.unwrap_or(0));
//! routines.function("started", [], Int8).stable().rows(|call: &Call| call.session().statement_time());
//! // A set-returning function gives a list for each row, and an aggregate takes one for each group.
//! routines.set_function("upto", [Int4], Int4).rows(|last: i32| (1..=last).collect::<Vec<_>>());
//! routines.aggregate("nulls", [Text], Int8).rows(|all: Vec<Option<&str>>| all.iter().filter(|v| v.is_none()).count() as i64);
//! ```
//!
//! Invariant: by the time an implementation runs, each argument has its declared type. A numeric may still be in
//! either of its Arrow forms; taking it as a [`Numeric`](crate::Numeric) reads both.

mod argument;
mod function;
mod general;
mod output;
mod recent;
pub(crate) mod resolve;
mod vector;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::logical_expr::Volatility;

pub(crate) use argument::native_values;
pub use argument::{Argument, Arguments, Column, Primitive, Rest, RowClosure, RowFunction};
pub use function::Call;
pub(crate) use function::{Function, Kernel, Role, columns_kernel, rows_kernel};
pub(crate) use output::ListShape;
pub use output::Output;
pub(crate) use recent::Recent;

use crate::aggregate::Aggregation;
use crate::{Result, Type, Typed, Typing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoutineKind {
    /// A plain function, or an operator under its symbol.
    Scalar,
    SetReturning,
    Aggregate,
    /// An aggregate that is called with WITHIN GROUP. Its direct parameters come first, then the sorted ones.
    OrderedSet,
    Window,
}

type Rewrite = dyn Fn(&mut Typing, Vec<Typed>, Type) -> Result<Typed> + Send + Sync;
type Aggregator = dyn Fn(Aggregation) -> Result<Typed> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Implementation {
    Kernel(Kernel),
    Rewrite(Arc<Rewrite>),
    Aggregator(Arc<Aggregator>),
}

/// One overload.
#[derive(Clone)]
pub struct Routine {
    pub name: &'static str,
    pub kind: RoutineKind,
    pub parameters: Vec<Type>,
    /// For a set-returning function, the type of one row.
    pub result: Type,
    pub volatility: Volatility,
    /// The last parameter stands for one or more arguments.
    pub variadic: bool,
    /// The values of the last parameters when a call leaves them out, as text.
    pub defaults: &'static [&'static str],
    pub parameter_names: &'static [&'static str],
    /// The name of a set-returning function's only column, if it is not the function's.
    pub column: Option<&'static str>,
    pub(crate) implementation: Implementation,
}

pub struct Routines {
    overloads: HashMap<&'static str, Vec<Routine>>,
}

impl Routines {
    /// Everything that needs no catalog.
    pub fn builtin() -> Self {
        let mut routines = Self { overloads: HashMap::new() };
        general::register(&mut routines);
        crate::compare::register(&mut routines);
        crate::math::register(&mut routines);
        crate::aggregate::register(&mut routines);
        crate::datetime::register(&mut routines);
        crate::text::register(&mut routines);
        crate::json::register(&mut routines);
        crate::array::register(&mut routines);
        routines
    }

    /// Begins to declare a function, or an operator: `name` is then its symbol, with one or two parameters.
    pub fn function(&mut self, name: &'static str, parameters: impl Into<Vec<Type>>, result: Type) -> Declaration<'_> {
        self.declare(RoutineKind::Scalar, name, parameters, result)
    }

    /// Its implementation gives an array of `row`s. For several columns `row` is a record, and the closure gives tuples.
    pub fn set_function(&mut self, name: &'static str, parameters: impl Into<Vec<Type>>, row: Type) -> Declaration<'_> {
        self.declare(RoutineKind::SetReturning, name, parameters, row)
    }

    /// Its implementation takes, for each parameter, an array of the group's values, with DISTINCT, ORDER BY and FILTER
    /// already applied. The arrays of an empty group are NULL.
    pub fn aggregate(&mut self, name: &'static str, parameters: impl Into<Vec<Type>>, result: Type) -> Declaration<'_> {
        self.declare(RoutineKind::Aggregate, name, parameters, result)
    }

    /// Begins to declare a routine of any kind.
    pub(crate) fn declare(
        &mut self,
        kind: RoutineKind,
        name: &'static str,
        parameters: impl Into<Vec<Type>>,
        result: Type,
    ) -> Declaration<'_> {
        Declaration {
            routines: self,
            name,
            kind,
            parameters: parameters.into(),
            result,
            volatility: Volatility::Immutable,
            variadic: false,
            defaults: &[],
            parameter_names: &[],
            column: None,
        }
    }

    /// Gives every overload of `name` so far a second name.
    pub fn alias(&mut self, alias: &'static str, name: &str) {
        let copies: Vec<_> =
            self.named(name).iter().map(|routine| Routine { name: alias, ..routine.clone() }).collect();
        self.overloads.entry(alias).or_default().extend(copies);
    }

    pub fn named(&self, name: &str) -> &[Routine] {
        self.overloads.get(name).map_or(&[], Vec::as_slice)
    }

    /// Every routine, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Routine> {
        self.overloads.values().flatten()
    }
}

/// A routine that still needs its implementation: [`rows`](Self::rows), [`columns`](Self::columns) or
/// [`rewrite`](Self::rewrite).
#[must_use]
pub struct Declaration<'a> {
    routines: &'a mut Routines,
    name: &'static str,
    kind: RoutineKind,
    parameters: Vec<Type>,
    result: Type,
    volatility: Volatility,
    variadic: bool,
    defaults: &'static [&'static str],
    parameter_names: &'static [&'static str],
    column: Option<&'static str>,
}

impl Declaration<'_> {
    /// Its result depends on the session, but not on when within a statement it runs.
    pub fn stable(self) -> Self {
        Self { volatility: Volatility::Stable, ..self }
    }

    /// It runs once for every row, even with constant arguments.
    pub fn volatile(self) -> Self {
        Self { volatility: Volatility::Volatile, ..self }
    }

    /// The last parameter stands for one or more arguments, which a closure takes as [`Rest`].
    pub fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }

    /// The values of the last parameters when a call leaves them out, as text.
    pub fn defaults(self, defaults: &'static [&'static str]) -> Self {
        Self { defaults, ..self }
    }

    /// The names of all the parameters, for calls that use `name => value`.
    pub fn named(self, parameter_names: &'static [&'static str]) -> Self {
        Self { parameter_names, ..self }
    }

    /// Names the only column of a set-returning function.
    pub fn column(self, column: &'static str) -> Self {
        Self { column: Some(column), ..self }
    }

    /// Implements it a row at a time, by a closure from [`Argument`]s to an [`Output`].
    pub fn rows<Signature>(self, function: impl RowFunction<Signature>) {
        self.implement(Implementation::Kernel(rows_kernel(function)));
    }

    /// Implements it a batch at a time. The result has [`Call::rows`] rows and the Arrow form of [`Call::result_type`].
    pub fn columns(self, function: impl Fn(&Call) -> Result<ArrayRef> + Send + Sync + 'static) {
        self.implement(Implementation::Kernel(columns_kernel(function)));
    }

    /// Implements it while binding, as another expression over the arguments. The closure is also given the result type.
    pub fn rewrite(self, rewrite: impl Fn(&mut Typing, Vec<Typed>, Type) -> Result<Typed> + Send + Sync + 'static) {
        self.implement(Implementation::Rewrite(Arc::new(rewrite)));
    }

    /// Implements an aggregate or window function by DataFusion's accumulators, so that groups need not be collected.
    pub(crate) fn accumulate(self, aggregator: impl Fn(Aggregation) -> Result<Typed> + Send + Sync + 'static) {
        self.implement(Implementation::Aggregator(Arc::new(aggregator)));
    }

    fn implement(self, implementation: Implementation) {
        let Self { routines, name, kind, parameters, result, volatility, variadic, defaults, parameter_names, column } =
            self;
        routines.overloads.entry(name).or_default().push(Routine {
            name,
            kind,
            parameters,
            result,
            volatility,
            variadic,
            defaults,
            parameter_names,
            column,
            implementation,
        });
    }
}
