//! Aggregates and window functions, with PostgreSQL's result types.
//!
//! An aggregate is computed in one of three ways: by DataFusion's own accumulator, where that gives PostgreSQL's
//! answer; by a [fold](fold) over a small state; or by [collecting](collect) each group's rows and handing them to an
//! ordinary kernel. So a call comes out as DataFusion aggregates, perhaps inside a scalar expression.

mod collect;
mod exclusion;
mod extreme;
mod fold;
mod ordered;
mod statistics;
mod sum;
mod window;

use std::sync::Arc;

use datafusion::functions_aggregate::{approx_distinct::approx_distinct_udaf, count::count_udaf};
use datafusion::logical_expr::expr::{AggregateFunction, Sort, WindowFunction};
use datafusion::logical_expr::utils::COUNT_STAR_EXPANSION;
use datafusion::logical_expr::{AggregateUDF, Expr, WindowFrame, WindowFunctionDefinition, cast, lit};

pub use exclusion::Exclusion;

use crate::routine::Implementation;
use crate::typing::{only_where, types_of};
use crate::{Error, Result, RoutineKind, Routines, Type, Typed, Typing, bail};

/// What is written in and after an aggregate's parentheses. `count(*)` has no arguments.
#[derive(Clone, Debug, Default)]
pub struct AggregateCall {
    pub arguments: Vec<Typed>,
    pub distinct: bool,
    pub order_by: Vec<SortKey>,
    pub within_group: Vec<SortKey>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct SortKey {
    pub value: Typed,
    pub descending: bool,
    pub nulls_first: bool,
}

/// An OVER clause. Its expressions are already comparable.
#[derive(Clone, Debug)]
pub struct Window {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    pub frame: WindowFrame,
}

/// A resolved call, as an implementation gets it.
pub(crate) struct Aggregation<'a> {
    typing: &'a mut Typing,
    name: &'static str,
    /// For an ordered-set aggregate, the direct ones.
    arguments: Vec<Typed>,
    result: Type,
    distinct: bool,
    /// ORDER BY or WITHIN GROUP.
    order_by: Vec<SortKey>,
    filter: Option<Expr>,
    window: Option<Window>,
}

pub(crate) fn register(routines: &mut Routines) {
    routines.aggregate("count", [], Type::Int8).accumulate(|call| Ok(call.count(lit(COUNT_STAR_EXPANSION), false)));
    routines.aggregate("count", [Type::Any], Type::Int8).accumulate(|call| {
        let value = call.typing.known(call.arguments[0].clone())?;
        let counted = if call.distinct { call.typing.comparable(value)? } else { value.expr };
        Ok(call.count(counted, call.distinct))
    });
    routines.aggregate("approx_count_distinct", [Type::Any], Type::Int8).accumulate(|call| {
        let value = call.arguments[0].clone();
        // DataFusion's sketch takes no floats, but it takes the bytes of a record.
        let is_float = matches!(value.ty.base(), Type::Float4 | Type::Float8);
        let value = if is_float { extreme::keyed(call.typing, value.clone(), value)? } else { value };
        let key = call.typing.comparable(value)?;
        Ok(Typed::new(cast(call.native(approx_distinct_udaf(), vec![key]), Type::Int8.arrow_type()), Type::Int8))
    });
    collect::register(routines);
    extreme::register(routines);
    ordered::register(routines);
    statistics::register(routines);
    sum::register(routines);
    window::register(routines);
}

impl Typing {
    /// The result holds one or more `Expr::AggregateFunction`s, perhaps inside a scalar expression.
    pub fn aggregate(&mut self, name: &str, call: AggregateCall) -> Result<Typed> {
        let kind = match call.within_group.is_empty() {
            true if self.has(RoutineKind::Aggregate, name) => RoutineKind::Aggregate,
            true if self.has(RoutineKind::Window, name) => {
                bail!(WrongObjectType, "window function {name} requires an OVER clause")
            }
            true if self.has(RoutineKind::OrderedSet, name) => {
                bail!(WrongObjectType, "WITHIN GROUP is required for ordered-set aggregate {name}")
            }
            true => RoutineKind::Aggregate,
            false if call.distinct => bail!(SyntaxError, "cannot use DISTINCT with WITHIN GROUP"),
            false if !call.order_by.is_empty() => {
                bail!(SyntaxError, "cannot use multiple ORDER BY clauses with WITHIN GROUP")
            }
            false => RoutineKind::OrderedSet,
        };
        self.bind_aggregate(kind, name, call, None)
    }

    /// A window function, or an aggregate over a window.
    /// The result holds one or more `Expr::WindowFunction`s, perhaps inside a scalar expression.
    pub fn window(&mut self, name: &str, call: AggregateCall, window: Window) -> Result<Typed> {
        let kind = if self.has(RoutineKind::Window, name) { RoutineKind::Window } else { RoutineKind::Aggregate };
        let refusal = match () {
            _ if !call.within_group.is_empty() => "OVER is not supported for ordered-set aggregates",
            _ if call.distinct => "DISTINCT is not implemented for window functions",
            _ if !call.order_by.is_empty() => "aggregate ORDER BY is not implemented for window functions",
            _ if call.filter.is_some() && kind == RoutineKind::Window => {
                "FILTER is not implemented for non-aggregate window functions"
            }
            _ if self.has(RoutineKind::Scalar, name) => {
                bail!(WrongObjectType, "OVER specified, but {name} is not a window function nor an aggregate function")
            }
            _ => return self.bind_aggregate(kind, name, call, Some(window)),
        };
        bail!(FeatureNotSupported, "{refusal}")
    }

    fn bind_aggregate(
        &mut self,
        kind: RoutineKind,
        name: &str,
        call: AggregateCall,
        window: Option<Window>,
    ) -> Result<Typed> {
        let AggregateCall { mut arguments, distinct, mut order_by, mut within_group, filter } = call;
        if distinct && order_by.iter().any(|key| arguments.iter().all(|argument| argument.expr != key.value.expr)) {
            bail!(
                InvalidColumnReference,
                "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"
            );
        }
        arguments.extend(within_group.iter().map(|key| key.value.clone()));
        let resolved = self.resolve(kind, name, &types_of(&arguments))?;
        let mut arguments = self.fit_arguments(&resolved, arguments)?;
        for (key, value) in within_group.iter_mut().rev().zip(std::iter::from_fn(|| arguments.pop())) {
            key.value = value;
        }
        order_by.append(&mut within_group);
        // DataFusion computes the arguments of rows that FILTER leaves out. Direct arguments belong to no row.
        if let Some(filter) = &filter {
            let of_rows = arguments.iter_mut().filter(|_| kind != RoutineKind::OrderedSet);
            for value in of_rows.chain(order_by.iter_mut().map(|key| &mut key.value)) {
                *value = only_where(filter, value.clone());
            }
        }
        let (name, result) = (resolved.routine.name, resolved.result);
        let aggregation = Aggregation { typing: self, name, arguments, result, distinct, order_by, filter, window };
        match &resolved.routine.implementation {
            Implementation::Aggregator(aggregator) => aggregator(aggregation),
            Implementation::Kernel(kernel) => aggregation.collect(Vec::new(), kernel.clone()),
            Implementation::Rewrite(_) => {
                Err(Error::internal(format_args!("aggregate {name} has a scalar's implementation")))
            }
        }
    }
}

impl Aggregation<'_> {
    /// A call of a DataFusion aggregate, with this call's FILTER and OVER.
    fn native(&self, function: Arc<AggregateUDF>, arguments: Vec<Expr>) -> Expr {
        match &self.window {
            Some(window) => self.over(window, WindowFunctionDefinition::AggregateUDF(function), arguments),
            None => self.grouped(function, arguments, false, Vec::new()),
        }
    }

    fn grouped(&self, function: Arc<AggregateUDF>, arguments: Vec<Expr>, distinct: bool, order_by: Vec<Sort>) -> Expr {
        let filter = self.filter.clone().map(Box::new);
        Expr::AggregateFunction(AggregateFunction::new_udf(function, arguments, distinct, filter, order_by, None))
    }

    fn over(&self, window: &Window, function: WindowFunctionDefinition, arguments: Vec<Expr>) -> Expr {
        let mut call = WindowFunction::new(function, arguments);
        call.params.partition_by = window.partition_by.clone();
        call.params.order_by = window.order_by.clone();
        call.params.window_frame = window.frame.clone();
        call.params.filter = self.filter.clone().map(Box::new);
        call.into()
    }

    fn count(&self, counted: Expr, distinct: bool) -> Typed {
        let count = match distinct {
            true => self.grouped(count_udaf(), vec![counted], true, Vec::new()),
            false => self.native(count_udaf(), vec![counted]),
        };
        Typed::new(count, Type::Int8)
    }

    fn argument_exprs(&self) -> Vec<Expr> {
        self.arguments.iter().map(|argument| argument.expr.clone()).collect()
    }
}
