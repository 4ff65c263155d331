//! Calls: of plain functions, of set-returning functions and of aggregates.
//!
//! Aggregates, window functions and set-returning functions stay where they are written. The query that they belong to
//! takes them out of its expressions when it builds the plan nodes that compute them.

use bennu_pg::{AggregateCall, CastContext, Result, RoutineKind, RowSet, SortKey, Type, Typed, bail};
use datafusion::logical_expr::{Expr, lit};
use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
};

use crate::bind::marker::{Marker, is_aggregate, is_set_function, is_window};
use crate::bind::plan::contains;
use crate::bind::scope::STAMP;
use crate::bind::subquery::is_correlated;
use crate::bind::{Binder, Clause};
use crate::syntax::QualifiedName;
use crate::syntax::dialect::marker;
use crate::syntax::words::fold;

/// PostgreSQL's limit, so that the result fits an integer.
const GROUPING_ARGUMENTS_MAX: usize = 31;

/// The name and arguments of a call.
#[derive(Default)]
pub(in crate::bind) struct Call<'a> {
    pub name: String,
    pub positional: Vec<&'a ast::Expr>,
    named: Vec<(&'a ast::Ident, &'a ast::Expr)>,
    /// `count(*)`.
    star: bool,
    distinct: bool,
    order_by: &'a [ast::OrderByExpr],
}

impl<'a> Call<'a> {
    pub fn of(function: &'a ast::Function) -> Result<Self> {
        let FunctionArguments::List(list) = &function.args else { return Self::new(&function.name, &[]) };
        let mut call = Self::new(&function.name, &list.args)?;
        call.distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        if let Some(FunctionArgumentClause::OrderBy(keys)) = list.clauses.first() {
            call.order_by = keys;
        }
        Ok(call)
    }

    pub fn new(name: &ast::ObjectName, arguments: &'a [FunctionArg]) -> Result<Self> {
        let mut call = Self { name: function_name(name)?, ..Self::default() };
        for argument in arguments {
            match argument {
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => call.named.push((name, value)),
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) if call.named.is_empty() => {
                    call.positional.push(value)
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if arguments.len() == 1 => call.star = true,
                _ => bail!(SyntaxError, "syntax error at or near \"{argument}\""),
            }
        }
        Ok(call)
    }

    pub fn has_named_arguments(&self) -> bool {
        !self.named.is_empty()
    }

    pub fn with_arguments(name: &str, positional: Vec<&'a ast::Expr>) -> Self {
        Self { name: name.to_owned(), positional, ..Self::default() }
    }
}

/// Every function is built in, so a schema before its name can only be a system schema.
pub(in crate::bind) fn function_name(name: &ast::ObjectName) -> Result<String> {
    let name = QualifiedName::from_ast(name)?;
    match name.schema.as_deref() {
        None | Some("pg_catalog" | "information_schema") => Ok(name.name),
        Some(_) => bail!(UndefinedFunction, "function {name} does not exist"),
    }
}

impl Binder {
    pub(super) fn call(&mut self, function: &ast::Function) -> Result<Typed> {
        if let FunctionArguments::Subquery(query) = &function.args {
            return self.array_subquery(query);
        }
        let call = Call::of(function)?;
        let name = call.name.as_str();
        let is = |kind| self.typing.has(kind, name);
        if let Some(window) = &function.over {
            if !is(RoutineKind::Window) && !is(RoutineKind::Aggregate) && self.is_function(name) {
                bail!(WrongObjectType, "OVER specified, but {name} is not a window function nor an aggregate function");
            }
            let aggregate = self.aggregate_call(&call, function)?;
            return self.window_call(name, aggregate, window);
        }
        if is(RoutineKind::Aggregate)
            || is(RoutineKind::OrderedSet) && !(is(RoutineKind::Window) && function.within_group.is_empty())
        {
            return self.aggregate(&call, function);
        }
        if is(RoutineKind::Window) {
            bail!(WrongObjectType, "window function {name} requires an OVER clause");
        }
        let decorations = [
            (call.star, "*"),
            (call.distinct, "DISTINCT"),
            (!call.order_by.is_empty(), "ORDER BY"),
            (!function.within_group.is_empty(), "WITHIN GROUP"),
            (function.filter.is_some(), "FILTER"),
        ];
        if let Some((_, decoration)) = decorations.iter().find(|(present, _)| *present && self.is_function(name)) {
            bail!(WrongObjectType, "{decoration} specified, but {name} is not an aggregate function");
        }
        if is(RoutineKind::SetReturning) {
            self.level().clause.allow_set_function()?;
            return self.set_call(&call).map(|(value, _)| value);
        }
        self.plain_call(&call)
    }

    pub(in crate::bind) fn is_function(&self, name: &str) -> bool {
        !self.typing.routines().named(name).is_empty()
    }

    pub(in crate::bind) fn plain_call(&mut self, call: &Call) -> Result<Typed> {
        match (call.name.as_str(), call.positional.as_slice()) {
            ("row", _) => self.row_constructor(call.positional.clone()),
            ("grouping", [_, ..]) => self.grouping(call),
            ("phoenix_row_timestamp", []) => self.reference(&[ast::Ident::new(STAMP)]).map(|target| target.value),
            (marker::BETWEEN_SYMMETRIC, &[operand, low, high]) => self.between_symmetric([operand, low, high]),
            (marker::NEXT_VALUE_FOR, &[sequence]) => {
                let next = self.function_of("nextval", [sequence])?;
                // The alias marks it, so that equal ones in a row can share their value.
                Ok(Typed::new(next.expr.alias(marker::NEXT_VALUE_FOR), next.ty))
            }
            (name, _) => {
                let arguments = self.arguments(call)?;
                if name == "coalesce" && arguments.iter().any(|argument| contains(&argument.expr, is_set_function)) {
                    bail!(FeatureNotSupported, "set-returning functions are not allowed in COALESCE");
                }
                self.typing.function(name, arguments)
            }
        }
    }

    pub(in crate::bind) fn arguments(&mut self, call: &Call) -> Result<Vec<Typed>> {
        let positional = self.values_of(call.positional.iter().copied())?;
        let named =
            call.named.iter().map(|(name, value)| Ok((fold(name), self.value(value)?))).collect::<Result<_>>()?;
        self.typing.place_arguments(&call.name, positional, named)
    }

    /// A marker for each row of a set-returning function, and the name that the function gives its only column.
    pub(in crate::bind) fn set_call(&mut self, call: &Call) -> Result<(Typed, Option<&'static str>)> {
        let arguments = self.arguments(call)?;
        let RowSet { rows, column } = self.typing.set_function(&call.name, arguments.clone())?;
        let ty = rows.ty.element().cloned().unwrap_or(Type::Unknown);
        if call.name != "generate_series" || !ty.is_integer() {
            return Ok((Marker::Elements.call(vec![rows.expr], ty), column));
        }
        let mut bounds = Vec::new();
        for argument in arguments {
            let argument = self.typing.coerce(argument, &ty)?;
            bounds.push(self.typing.cast(argument, &Type::Int8, CastContext::Implicit)?.expr);
        }
        bounds.resize(3, lit(1_i64));
        Ok((Marker::Series.call(bounds, ty), column))
    }

    fn aggregate(&mut self, call: &Call, function: &ast::Function) -> Result<Typed> {
        let mut parts = self.aggregate_call(call, function)?;
        if call.positional.is_empty() && !call.star && call.name == "count" {
            bail!(WrongObjectType, "count(*) must be used to call a parameterless aggregate function");
        }
        if call.name.ends_with("_agg") && parts.order_by.is_empty() && !parts.distinct {
            parts.order_by.clone_from(&self.level().order);
        }
        let inputs: Vec<&Expr> = inputs(&parts).collect();
        if inputs.iter().any(|input| contains(input, is_aggregate)) {
            bail!(GroupingError, "aggregate function calls cannot be nested");
        }
        if inputs.iter().any(|input| contains(input, is_window)) {
            bail!(GroupingError, "aggregate function calls cannot contain window function calls");
        }
        let is_outer =
            inputs.iter().any(|input| is_correlated(input)) && !inputs.iter().any(|input| input.any_column_refs());
        let mut value = self.typing.aggregate(&call.name, parts)?;
        if !is_outer {
            return self.level().clause.allow_aggregate().map(|()| value);
        }
        // Over outer columns alone, an aggregate belongs to the outer query, and is a constant here.
        let name = self.fresh(&call.name);
        let reference = Expr::OuterReferenceColumn(value.ty.field(""), name.clone());
        self.outer_aggregates.insert(name, std::mem::replace(&mut value.expr, reference));
        Ok(value)
    }

    fn aggregate_call(&mut self, call: &Call, function: &ast::Function) -> Result<AggregateCall> {
        let parts = AggregateCall {
            arguments: self.arguments(call)?,
            distinct: call.distinct,
            order_by: self.sort_keys(call.order_by)?,
            within_group: self.sort_keys(&function.within_group)?,
            filter: match &function.filter {
                Some(filter) => Some(self.in_clause(Clause::Filter, |binder| binder.boolean(filter, "FILTER"))?),
                None => None,
            },
        };
        if inputs(&parts).any(|input| contains(input, is_set_function)) {
            bail!(FeatureNotSupported, "aggregate function calls cannot contain set-returning function calls");
        }
        Ok(parts)
    }

    pub(super) fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        let key = |key: &ast::OrderByExpr| {
            let value = self.value(&key.expr)?;
            self.sort_key(value, key.options)
        };
        keys.iter().map(key).collect()
    }

    pub(in crate::bind) fn sort_key(&mut self, value: Typed, options: ast::OrderByOptions) -> Result<SortKey> {
        let descending = options.asc == Some(false);
        Ok(SortKey {
            value: self.typing.known(value)?,
            descending,
            nulls_first: options.nulls_first.unwrap_or(descending),
        })
    }

    fn grouping(&mut self, call: &Call) -> Result<Typed> {
        self.level().clause.allow_aggregate()?;
        if call.positional.len() > GROUPING_ARGUMENTS_MAX {
            bail!(TooManyArguments, "GROUPING must have fewer than 32 arguments");
        }
        let keys = self.arguments(call)?.into_iter().map(|key| key.expr).collect();
        Ok(Marker::Grouping.call(keys, Type::Int4))
    }
}

pub(super) fn inputs(call: &AggregateCall) -> impl Iterator<Item = &Expr> {
    let keys = call.order_by.iter().chain(&call.within_group).map(|key| &key.value);
    call.arguments.iter().chain(keys).map(|value| &value.expr).chain(&call.filter)
}
