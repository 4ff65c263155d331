//! GROUP BY and aggregation.
//!
//! Rows are grouped by the comparable form of each key. Where that is not the key itself (1.0 and 1.00 are one group),
//! the key's value is taken from any row of the group.

use arrow::datatypes::DataType;
use bennu_pg::{AggregateCall, Result, Typed, bail};
use datafusion::common::Column;
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet, LogicalPlan, cast, lit};
use recursive::recursive;
use sqlparser::ast;

use crate::bind::expression::Call;
use crate::bind::marker::{Marker, is_aggregate, is_window};
use crate::bind::plan::{aggregation, columns_of, contains, intern, named, projection, replace, when};
use crate::bind::scope::{ItemKind, find};
use crate::bind::{Binder, Clause, Scope, Target};
use crate::syntax::balanced;
use crate::syntax::dialect::marker;
use crate::syntax::without_parentheses;
use crate::syntax::words::fold;

/// PostgreSQL's limits.
const SETS_MAX: usize = 4_096;
const CUBE_ITEMS_MAX: usize = 12;

/// Each set lists positions in [`Grouping::keys`].
type Sets = Vec<Vec<usize>>;

#[derive(Default)]
pub(super) struct Grouping {
    keys: Vec<Typed>,
    /// With fewer than two sets, rows are simply grouped by all the keys.
    sets: Sets,
}

impl Grouping {
    pub fn by(values: Vec<Typed>) -> Self {
        let mut grouping = Self::default();
        for value in &values {
            grouping.add(value);
        }
        grouping
    }

    fn add(&mut self, value: &Typed) -> usize {
        self.position(&value.expr).unwrap_or_else(|| intern(&mut self.keys, value))
    }

    fn position(&self, expr: &Expr) -> Option<usize> {
        self.keys.iter().position(|key| key.expr == *expr)
    }

    fn is_always_key(&self, key: usize) -> bool {
        self.sets.iter().all(|set| set.contains(&key))
    }

    /// The keys in the order that DataFusion gives them bits in its grouping id, most significant first.
    fn bit_order(&self) -> Vec<usize> {
        let mut order = Vec::new();
        for key in self.sets.iter().flatten() {
            intern(&mut order, key);
        }
        order
    }
}

impl Binder {
    pub(super) fn group_by(&mut self, items: &[ast::Expr], targets: &mut [Target]) -> Result<Grouping> {
        let mut grouping = Grouping { keys: Vec::new(), sets: vec![Vec::new()] };
        let is_distinct =
            matches!(items.first(), Some(ast::Expr::Identifier(name)) if name.value == marker::DISTINCT_SETS);
        for item in &items[usize::from(is_distinct)..] {
            let sets = self.grouping_sets(item, targets, &mut grouping)?;
            check_set_count(sets.len() * grouping.sets.len())?;
            grouping.sets = grouping
                .sets
                .iter()
                .flat_map(|left| sets.iter().map(move |right| [&left[..], right].concat()))
                .collect();
        }
        for set in &mut grouping.sets {
            set.sort_unstable();
            set.dedup();
        }
        if is_distinct {
            grouping.sets.sort_unstable();
            grouping.sets.dedup();
        }
        Ok(grouping)
    }

    #[recursive]
    fn grouping_sets(&mut self, item: &ast::Expr, targets: &mut [Target], grouping: &mut Grouping) -> Result<Sets> {
        // ROLLUP and CUBE are read as calls.
        let nested = if let ast::Expr::Function(function) = item { Some(Call::of(function)?) } else { None };
        let (is_cube, groups): (bool, Vec<&[ast::Expr]>) = match (item, nested) {
            (_, Some(call)) if ["rollup", "cube"].contains(&call.name.as_str()) => {
                (call.name == "cube", call.positional.into_iter().map(std::slice::from_ref).collect())
            }
            (ast::Expr::GroupingSets(groups), _) => {
                let mut sets = Vec::new();
                for group in groups {
                    match group.as_slice() {
                        [only] => sets.extend(self.grouping_sets(only, targets, grouping)?),
                        _ => sets.push(self.grouping_keys(group, targets, grouping)?),
                    }
                    check_set_count(sets.len())?;
                }
                return Ok(sets);
            }
            _ => return Ok(vec![self.grouping_keys(std::slice::from_ref(item), targets, grouping)?]),
        };
        check_set_count(groups.len() + 1)?;
        let groups: Sets =
            groups.iter().map(|group| self.grouping_keys(group, targets, grouping)).collect::<Result<_>>()?;
        if !is_cube {
            return Ok((0..=groups.len()).rev().map(|length| groups[..length].concat()).collect());
        }
        if groups.len() > CUBE_ITEMS_MAX {
            bail!(TooManyColumns, "CUBE is limited to {CUBE_ITEMS_MAX} elements");
        }
        let subset = |bits: usize| {
            groups.iter().enumerate().filter(move |(bit, _)| bits >> bit & 1 == 1).flat_map(|(_, keys)| keys.clone())
        };
        Ok((0..1 << groups.len()).rev().map(|bits| subset(bits).collect()).collect())
    }

    fn grouping_keys(
        &mut self,
        items: &[ast::Expr],
        targets: &mut [Target],
        grouping: &mut Grouping,
    ) -> Result<Vec<usize>> {
        let mut keys = Vec::new();
        for item in items {
            let key = match without_parentheses(item) {
                ast::Expr::Tuple(items) => {
                    keys.extend(self.grouping_keys(items, targets, grouping)?);
                    continue;
                }
                // Unlike in ORDER BY, an input's name wins over an output's.
                ast::Expr::Identifier(name) if find(&self.level().scope.columns, None, &fold(name))?.is_some() => {
                    self.value(item)?
                }
                _ => self.target_or_value(item, targets, "GROUP BY")?,
            };
            if contains(&key.expr, is_aggregate) {
                Clause::GroupBy.allow_aggregate()?;
            }
            if contains(&key.expr, is_window) {
                Clause::GroupBy.allow_window()?;
            }
            keys.push(grouping.add(&key));
        }
        Ok(keys)
    }

    /// Groups the plan's rows, and rewrites the expressions as expressions over the groups.
    pub(super) fn group(
        &mut self,
        plan: LogicalPlan,
        grouping: Grouping,
        exprs: &mut [&mut Expr],
        scope: &Scope,
    ) -> Result<LogicalPlan> {
        let mut values: Vec<Typed> = grouping.keys.clone();
        let mut inputs: Vec<&mut Expr> = values.iter_mut().map(|value| &mut value.expr).collect();
        let plan = self.lower(plan, &mut inputs)?;
        let plan = self.compute(plan, inputs)?;
        let mut forms: Vec<Expr> =
            values.iter().map(|value| self.typing.groupable(value.clone())).collect::<Result<_>>()?;
        let plan = self.compute(plan, &mut forms)?;

        let grouping_id = self.fresh("grouping");
        let mut groups =
            Groups { binder: self, grouping: &grouping, scope, values, forms, grouping_id, aggregates: Vec::new() };
        for expr in exprs {
            match grouping.position(expr) {
                Some(key) => **expr = groups.key(key)?,
                None => replace(expr, |expr| groups.rewrite(expr))?,
            }
        }
        let Groups { forms, grouping_id, mut aggregates, .. } = groups;
        let plan = self.lift(plan, &mut aggregates.iter_mut().collect::<Vec<_>>())?;
        if grouping.sets.len() < 2 {
            return aggregation(plan, forms, aggregates);
        }
        let sets = grouping.sets.iter().map(|set| set.iter().map(|key| forms[*key].clone()).collect()).collect();
        let plan = aggregation(plan, vec![Expr::GroupingSet(GroupingSet::GroupingSets(sets))], aggregates)?;
        let rename = |column: Expr| match column.try_as_col() {
            Some(id) if id.name == Aggregate::INTERNAL_GROUPING_ID => {
                named(cast(column, DataType::UInt64), &grouping_id)
            }
            _ => column,
        };
        let columns = columns_of(&plan).into_iter().map(rename).collect();
        projection(plan, columns)
    }

    /// The column that gives an aggregate's result, which joins the list if it is new.
    pub(in crate::bind) fn output_of(&mut self, aggregate: &Expr, list: &mut Vec<Expr>) -> Expr {
        let known = list.iter().find_map(|known| match known {
            Expr::Alias(alias) if *alias.expr == *aggregate => Some(Column::new_unqualified(&alias.name)),
            _ => None,
        });
        Expr::Column(known.unwrap_or_else(|| {
            let name = self.fresh(match aggregate {
                Expr::AggregateFunction(call) => call.func.name(),
                Expr::WindowFunction(call) => call.fun.name(),
                _ => "value",
            });
            list.push(named(aggregate.clone(), &name));
            name
        }))
    }
}

/// Rewrites expressions over rows as expressions over groups.
struct Groups<'a> {
    binder: &'a mut Binder,
    grouping: &'a Grouping,
    scope: &'a Scope,
    /// Each key as a column of the input.
    values: Vec<Typed>,
    /// Each key's comparable form, as a column of both the input and the groups.
    forms: Vec<Expr>,
    grouping_id: Column,
    aggregates: Vec<Expr>,
}

impl Groups<'_> {
    fn rewrite(&mut self, expr: &Expr) -> Result<Option<Expr>> {
        if let Some(key) = self.grouping.position(expr).filter(|_| expr.as_literal().is_none()) {
            return self.key(key).map(Some);
        }
        match (expr, Marker::of(expr)) {
            (Expr::AggregateFunction(_), _) => Ok(Some(self.binder.output_of(expr, &mut self.aggregates))),
            (_, Some((Marker::Grouping, keys, _))) => self.grouping_bits(keys).map(Some),
            (Expr::Column(column), _) => self.dependent_column(column).map(Some),
            _ => Ok(None),
        }
    }

    fn key(&mut self, key: usize) -> Result<Expr> {
        let form = self.forms[key].clone();
        if form == self.values[key].expr {
            return Ok(form);
        }
        let value = self.any_value(self.values[key].clone())?;
        Ok(if self.grouping.is_always_key(key) { value } else { when(form.is_not_null(), value, None) })
    }

    fn any_value(&mut self, value: Typed) -> Result<Expr> {
        let mut any = self
            .binder
            .typing
            .aggregate("any_value", AggregateCall { arguments: vec![value], ..Default::default() })?
            .expr;
        replace(&mut any, |expr| Ok(is_aggregate(expr).then(|| self.binder.output_of(expr, &mut self.aggregates))))?;
        Ok(any)
    }

    /// A column that is not a key has one value in a group if its table's whole primary key is among the keys.
    fn dependent_column(&mut self, column: &Column) -> Result<Expr> {
        let Some((item, described)) = self.scope.describe(column) else {
            bail!(
                GroupingError,
                "column \"{column}\" must appear in the GROUP BY clause or be used in an aggregate function"
            );
        };
        if let Some(item) = item
            && let ItemKind::Table(table) = &item.kind
            && table.primary_key().is_some()
            && table.key.iter().filter_map(|part| table.position(part.column)).all(|position| {
                let key = self.grouping.position(&item.columns[position].value().expr);
                key.is_some_and(|key| self.grouping.is_always_key(key))
            })
        {
            return self.any_value(described.value());
        }
        let name = item.map_or_else(|| described.label.clone(), |item| format!("{}.{}", item.name, described.label));
        bail!(GroupingError, "column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate function")
    }

    fn grouping_bits(&self, arguments: &[Expr]) -> Result<Expr> {
        let order = self.grouping.bit_order();
        let mut terms = vec![lit(0_i32)];
        for (bit, argument) in arguments.iter().rev().enumerate() {
            let Some(key) = self.grouping.position(argument) else {
                bail!(
                    GroupingError,
                    "arguments to GROUPING must be grouping expressions of the associated query level"
                );
            };
            if let Some(place) =
                order.iter().rev().position(|own| *own == key).filter(|_| !self.grouping.is_always_key(key))
            {
                let mask = 1_u64.checked_shl(place as u32).unwrap_or(0);
                let is_left_out = (Expr::Column(self.grouping_id.clone()) & lit(mask)).not_eq(lit(0_u64));
                terms.push(when(is_left_out, lit(1_i32 << bit), Some(lit(0_i32))));
            }
        }
        Ok(balanced(terms, |left, right| left + right).unwrap_or_default())
    }
}

fn check_set_count(count: usize) -> Result<()> {
    if count > SETS_MAX {
        bail!(StatementTooComplex, "too many grouping sets present (maximum {SETS_MAX})");
    }
    Ok(())
}
