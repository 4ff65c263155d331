//! Filters that other operators fill in while the query runs: a join's keys, and the worst row that a top-N has kept.
//!
//! Invariant: they are advice. The operator that made one applies it itself, so a scan uses what it understands, to
//! narrow its keys when it starts and to skip blocks as it goes.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::{InList, ScalarFunction};
use datafusion::logical_expr::utils::disjunction;
use datafusion::logical_expr::{Expr, Operator, binary_expr, ident, lit, not};
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, DynamicFilterPhysicalExpr, InListExpr, IsNotNullExpr, IsNullExpr, Literal,
    NotExpr,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use parking_lot::Mutex;

use super::SourceColumn;
use super::pushdown::{Condition, Predicates};
use crate::syntax::balanced;

pub(super) struct DynamicFilters {
    pub filters: Vec<Arc<dyn PhysicalExpr>>,
    columns: Arc<[SourceColumn]>,
    projection: Arc<[usize]>,
    /// The conditions, and the generation of the filters that they were made from.
    latest: Mutex<Option<(u64, Arc<[Condition]>)>>,
}

impl DynamicFilters {
    /// The filters are over the columns that `projection` picks.
    pub fn new(filters: Vec<Arc<dyn PhysicalExpr>>, columns: Arc<[SourceColumn]>, projection: Arc<[usize]>) -> Self {
        Self { filters, columns, projection, latest: Mutex::new(None) }
    }

    /// What the filters say now.
    pub fn conditions(&self) -> Arc<[Condition]> {
        let generation = self.filters.iter().map(|filter| filter.snapshot_generation()).sum();
        let mut latest = self.latest.lock();
        latest.take_if(|(known, _)| *known != generation);
        latest.get_or_insert_with(|| (generation, self.analyze())).1.clone()
    }

    fn analyze(&self) -> Arc<[Condition]> {
        let filters: Vec<Expr> = self.filters.iter().map(|filter| self.weakened(filter)).collect();
        let predicates = Predicates::new(&filters, &self.columns);
        let constants: Option<Vec<_>> = predicates.constants().iter().map(|it| it.as_literal().cloned()).collect();
        constants.map(|constants| predicates.conditions(&constants, &self.columns)).unwrap_or_default().into()
    }

    /// An expression that is true wherever `filter` is.
    #[recursive::recursive]
    fn weakened(&self, filter: &Arc<dyn PhysicalExpr>) -> Expr {
        if let Some(dynamic) = filter.downcast_ref::<DynamicFilterPhysicalExpr>() {
            return dynamic.current().map_or(lit(true), |current| self.weakened(&current));
        }
        if let Some(binary) = filter.downcast_ref::<BinaryExpr>()
            && matches!(binary.op(), Operator::And | Operator::Or)
        {
            return binary_expr(self.weakened(binary.left()), *binary.op(), self.weakened(binary.right()));
        }
        // A partitioned join has one branch for the keys of each partition.
        if let Some(case) = filter.downcast_ref::<CaseExpr>() {
            let branches = case.when_then_expr().iter().map(|(_, then)| then).chain(case.else_expr());
            return disjunction(branches.map(|branch| self.weakened(branch))).unwrap_or(lit(true));
        }
        let column = |position: usize| Some(ident(&self.columns[*self.projection.get(position)?].name));
        to_logical(filter, &column).map_or(lit(true), |filter| spelt_out(&filter).unwrap_or(filter))
    }
}

/// A join on several columns gives `struct(a, b) IN (..)`, which is spelt out column by column.
fn spelt_out(filter: &Expr) -> Option<Expr> {
    let Expr::InList(InList { expr, list, negated: false }) = filter else { return None };
    let Expr::ScalarFunction(row) = &**expr else { return None };
    let equals = |member: &Expr| {
        let ScalarValue::Struct(values) = member.as_literal()? else { return None };
        let tests = row.args.iter().zip(values.columns()).map(|(field, value)| {
            let value = lit(ScalarValue::try_from_array(value, 0).ok()?);
            Some(binary_expr(field.clone(), Operator::IsNotDistinctFrom, value))
        });
        balanced(tests.collect::<Option<_>>()?, Expr::and)
    };
    (row.name() == "struct").then(|| balanced(list.iter().map(equals).collect::<Option<_>>()?, Expr::or))?
}

/// The logical form of a physical expression, for the kinds that pushdown can make use of.
#[recursive::recursive]
pub(super) fn to_logical(expr: &Arc<dyn PhysicalExpr>, column: &dyn Fn(usize) -> Option<Expr>) -> Option<Expr> {
    let convert = |expr| to_logical(expr, column);
    let convert_all = |exprs: &[_]| exprs.iter().map(|expr| to_logical(expr, column)).collect::<Option<Vec<_>>>();
    if let Some(named) = expr.downcast_ref::<Column>() {
        column(named.index())
    } else if let Some(literal) = expr.downcast_ref::<Literal>() {
        Some(lit(literal.value().clone()))
    } else if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
        Some(binary_expr(convert(binary.left())?, *binary.op(), convert(binary.right())?))
    } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
        Some(convert(list.expr())?.in_list(convert_all(list.list())?, list.negated()))
    } else if let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() {
        Some(Expr::ScalarFunction(ScalarFunction::new_udf(Arc::new(call.fun().clone()), convert_all(call.args())?)))
    } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
        Some(datafusion::logical_expr::cast(convert(cast.expr())?, cast.cast_type().clone()))
    } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
        Some(convert(test.arg())?.is_null())
    } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
        Some(convert(test.arg())?.is_not_null())
    } else {
        Some(not(convert(expr.downcast_ref::<NotExpr>()?.arg())?))
    }
}
