//! SELECT: its clauses are bound in the scope of FROM, and then become plan nodes in the order that SQL evaluates them.

use bennu_pg::{Result, SortKey, Type, Typed, bail};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{Expr, ExprFunctionExt, WindowFrame, lit};
use sqlparser::ast::{self, Distinct, GroupByExpr};

use super::grouping::Grouping;
use super::{Ending, Rows};
use crate::bind::clause::Level;
use crate::bind::marker::{is_aggregate, is_set_function, is_window};
use crate::bind::plan::{contains, selection};
use crate::bind::scope::ItemKind;
use crate::bind::{Binder, Clause, ScopedPlan, Target, refuse};
use crate::syntax::words::fold;

/// The clauses after FROM, as expressions over its rows.
struct Clauses {
    targets: Vec<Target>,
    condition: Option<Expr>,
    grouping: Option<Grouping>,
    having: Option<Expr>,
    order: Vec<SortKey>,
    distinct_on: Vec<Typed>,
}

impl Binder {
    pub(super) fn select(&mut self, select: &ast::Select, ending: Ending) -> Result<Rows> {
        refuse_foreign_clauses(select)?;
        let ScopedPlan { mut plan, scope, order: input_order, mut conditions } = self.select_from(select)?;
        let level = Level {
            windows: select.named_window.as_slice().into(),
            order: input_order.clone(),
            ..Level::new(&scope, Clause::Select)
        };
        let Clauses { targets, condition, grouping, mut having, mut order, mut distinct_on } =
            self.at_level(level, |binder| binder.clauses(select, ending.order_by))?;

        let resumption = ending.limit.after_key.map(|key| self.resume_after(key, &scope, &mut order)).transpose()?;
        for condition in condition.into_iter().chain(resumption) {
            conditions.push(condition.clone());
            plan = self.filter(plan, condition)?;
        }
        let mut rows = Rows { order, ..Rows::new(plan, targets) };
        let mut has = |kind: fn(&Expr) -> bool| {
            rows.values_mut().any(|value| contains(value, kind))
                || distinct_on.iter().any(|key| contains(&key.expr, kind))
        };
        if let Some(item) = scope.items.iter().find(|item| matches!(item.kind, ItemKind::Recurring)) {
            if item.nullable {
                bail!(
                    InvalidRecursion,
                    "recursive reference to query \"{}\" must not appear within an outer join",
                    item.name
                );
            }
            if has(is_aggregate) {
                bail!(InvalidRecursion, "aggregate functions are not allowed in a recursive query's recursive term");
            }
        }
        let is_grouped = grouping.is_some() || having.is_some() || has(is_aggregate);
        let (has_windows, has_sets) = (has(is_window), has(is_set_function));
        let is_distinct = matches!(select.distinct, Some(Distinct::Distinct | Distinct::On(_)));
        let merging = [
            (is_grouped, "aggregation"),
            (is_distinct, "DISTINCT"),
            (has_windows, "window functions"),
            (has_sets, "set-returning functions"),
        ];
        if let Some((_, clause)) = merging.iter().find(|(present, _)| *present && !ending.locks.is_empty()) {
            bail!(FeatureNotSupported, "FOR UPDATE and FOR SHARE are not allowed with {clause}");
        }

        let mut plan = std::mem::take(&mut rows.plan);
        let mut exprs: Vec<&mut Expr> =
            rows.values_mut().chain(distinct_on.iter_mut().map(|key| &mut key.expr)).collect();
        if is_grouped {
            let mut grouped: Vec<&mut Expr> = exprs.iter_mut().map(|expr| &mut **expr).chain(&mut having).collect();
            plan = self.group(plan, grouping.unwrap_or_default(), &mut grouped, &scope)?;
            plan = having.into_iter().try_fold(plan, |plan, having| self.filter(plan, having))?;
        }
        let input_order = if is_grouped { Vec::new() } else { input_order };
        if has_windows {
            plan = self.windows(plan, &mut exprs, &input_order)?;
        }
        let before_sets = plan.schema().fields().len();
        rows.plan = self.expand_sets(plan, &mut exprs)?;
        if rows.order.is_empty() && !is_distinct {
            rows.order = input_order;
        }
        if has_sets && !is_distinct && !rows.order.is_empty() {
            rows.order.extend(ordinalities(&rows, before_sets));
        }
        rows = match select.distinct {
            Some(Distinct::Distinct) => self.distinct(rows)?,
            Some(Distinct::On(_)) => self.distinct_on(rows, distinct_on)?,
            _ => self.compute_order(rows)?,
        };
        if !ending.locks.is_empty() {
            rows = self.sorted(rows)?;
            rows.plan = self.lock(rows.plan, &scope, ending.locks, conditions, &ending.limit)?;
        }
        self.limited(rows, ending.limit)
    }

    fn clauses(&mut self, select: &ast::Select, order_by: &[ast::OrderByExpr]) -> Result<Clauses> {
        let mut targets = self.targets(&select.projection)?;
        let mut condition = |expr: &Option<ast::Expr>, clause: Clause| {
            expr.as_ref().map(|expr| self.in_clause(clause, |binder| binder.boolean(expr, clause.name()))).transpose()
        };
        let (condition, having) =
            (condition(&select.selection, Clause::Where)?, condition(&select.having, Clause::Having)?);
        let order = self.order_by(order_by, &mut targets)?;
        let grouping = match &select.group_by {
            GroupByExpr::Expressions(items, _) if items.is_empty() => None,
            GroupByExpr::Expressions(items, _) => {
                Some(self.in_clause(Clause::GroupBy, |binder| binder.group_by(items, &mut targets))?)
            }
            GroupByExpr::All(_) => bail!(SyntaxError, "syntax error at or near \"ALL\""),
        };
        let keys = if let Some(Distinct::On(keys)) = &select.distinct { keys.as_slice() } else { &[] };
        let distinct_on =
            keys.iter().map(|key| self.target_or_value(key, &mut targets, "DISTINCT ON")).collect::<Result<_>>()?;
        Ok(Clauses { targets, condition, grouping, having, order, distinct_on })
    }

    pub(super) fn distinct(&mut self, mut rows: Rows) -> Result<Rows> {
        rows.targets = self.known_targets(rows.targets)?;
        let keys: Vec<Typed> = rows.targets.iter().map(|target| target.value.clone()).collect();
        if rows.order.iter().any(|key| keys.iter().all(|output| output.expr != key.value.expr)) {
            bail!(InvalidColumnReference, "for SELECT DISTINCT, ORDER BY expressions must appear in select list");
        }
        if keys.is_empty() {
            bail!(SyntaxError, "SELECT DISTINCT must have at least one column");
        }
        let plan = std::mem::take(&mut rows.plan);
        rows.plan =
            self.group(plan, Grouping::by(keys), &mut rows.values_mut().collect::<Vec<_>>(), &Default::default())?;
        Ok(rows)
    }

    /// Keeps the first row, in the query's order, of each group of equal keys.
    fn distinct_on(&mut self, mut rows: Rows, keys: Vec<Typed>) -> Result<Rows> {
        let is_key = |sort: &SortKey| keys.iter().any(|key| key.expr == sort.value.expr);
        let leading = rows.order.iter().take_while(|sort| is_key(sort)).count();
        let unsorted: Vec<&Typed> =
            keys.iter().filter(|key| rows.order[..leading].iter().all(|sort| sort.value.expr != key.expr)).collect();
        if leading < rows.order.len() && !unsorted.is_empty() {
            bail!(InvalidColumnReference, "SELECT DISTINCT ON expressions must match initial ORDER BY expressions");
        }
        let key_count = leading + unsorted.len();
        rows.order.extend(unsorted.into_iter().map(|key| SortKey {
            value: key.clone(),
            descending: false,
            nulls_first: false,
        }));
        rows = self.compute_order(rows)?;
        let mut partition = self.sorts(&rows.order)?;
        let within = partition.split_off(key_count);
        let partition = partition.into_iter().map(|key| key.expr).collect();
        let mut number =
            row_number().partition_by(partition).order_by(within).window_frame(WindowFrame::new(Some(true))).build()?;
        let plan = self.windows(rows.plan, &mut [&mut number], &[])?;
        rows.order.truncate(key_count);
        Ok(Rows { plan: selection(plan, vec![number.eq(lit(1_u64))])?, ..rows })
    }
}

/// Keys that keep each set-returning function's rows in their own order: the ordinalities among the later columns.
fn ordinalities(rows: &Rows, first_column: usize) -> Vec<SortKey> {
    let columns = rows.plan.schema().columns().into_iter().skip(first_column);
    let key =
        |column| SortKey { value: Typed::new(Expr::Column(column), Type::Int8), descending: false, nulls_first: false };
    columns.filter(|column| column.name.starts_with("ordinality#")).map(key).collect()
}

fn refuse_foreign_clauses(select: &ast::Select) -> Result<()> {
    let mut window_names = std::collections::HashSet::new();
    if let Some(repeated) = select.named_window.iter().find(|window| !window_names.insert(fold(&window.0))) {
        bail!(WindowingError, "window \"{}\" is already defined", fold(&repeated.0));
    }
    refuse([
        (select.into.is_some(), "SELECT INTO in this place"),
        (select.top.is_some(), "SELECT TOP"),
        (!select.lateral_views.is_empty(), "LATERAL VIEW"),
        (!select.connect_by.is_empty(), "CONNECT BY"),
        (
            !select.cluster_by.is_empty() || !select.distribute_by.is_empty() || !select.sort_by.is_empty(),
            "CLUSTER, DISTRIBUTE or SORT BY",
        ),
        (select.qualify.is_some(), "QUALIFY"),
        (
            matches!(&select.group_by, GroupByExpr::Expressions(_, modifiers) if !modifiers.is_empty()),
            "GROUPING SETS without a comma before it",
        ),
    ])
}
