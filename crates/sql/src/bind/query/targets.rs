//! Select lists, the clauses that may refer to their items, and computing them.

use std::sync::Arc;

use bennu_pg::{CastContext, Error, Result, SortKey, Type, Typed, bail, error};
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast::{self, SelectItem, SelectItemQualifiedWildcardKind};

use crate::bind::expression::label;
use crate::bind::marker::{Marker, is_set_function};
use crate::bind::plan::{contains, intern, named, projection, replace, visit};
use crate::bind::{Binder, Target, at};
use crate::lateral::{Generator, Lateral, Series, Unmatched, Unnest};
use crate::syntax::dialect::marker;
use crate::syntax::without_parentheses;
use crate::syntax::words::fold;

/// PostgreSQL's limit.
const TARGETS_MAX: usize = 1_664;

impl Binder {
    pub(in crate::bind) fn targets(&mut self, items: &[SelectItem]) -> Result<Vec<Target>> {
        let mut targets = Vec::new();
        for item in items {
            targets.extend(self.select_item(item).map_err(|error| at(error, item))?);
            if targets.len() > TARGETS_MAX {
                bail!(TooManyColumns, "target lists can have at most {TARGETS_MAX} entries");
            }
        }
        Ok(targets)
    }

    fn select_item(&mut self, item: &SelectItem) -> Result<Vec<Target>> {
        let (expr, alias) = match item {
            SelectItem::UnnamedExpr(ast::Expr::Identifier(name)) if name.value == marker::NO_COLUMNS => {
                return Ok(Vec::new());
            }
            SelectItem::UnnamedExpr(expr) => (expr, None),
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(fold(alias))),
            SelectItem::Wildcard(_) => return self.wildcard(None),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(prefix), _) => {
                return self.wildcard(Some(prefix));
            }
            _ => return Err(Error::unsupported(format_args!("the select item {item}"))),
        };
        if let Some(targets) = self.expansion(expr)? {
            return Ok(targets);
        }
        let (value, origin) = match without_parentheses(expr) {
            ast::Expr::Identifier(name) => {
                self.reference(std::slice::from_ref(name)).map(|found| (found.value, found.origin))?
            }
            ast::Expr::CompoundIdentifier(parts) => self.reference(parts).map(|found| (found.value, found.origin))?,
            _ => (self.value(expr)?, None),
        };
        Ok(vec![Target { name: alias.unwrap_or_else(|| label(expr)), value, origin }])
    }

    /// Whatever is still of unknown type is text.
    pub(in crate::bind) fn known_targets(&mut self, targets: Vec<Target>) -> Result<Vec<Target>> {
        targets.into_iter().map(|target| Ok(Target { value: self.typing.known(target.value)?, ..target })).collect()
    }

    pub(super) fn order_by(&mut self, keys: &[ast::OrderByExpr], targets: &mut [Target]) -> Result<Vec<SortKey>> {
        let key = |key: &ast::OrderByExpr| {
            let value = self.target_or_value(&key.expr, targets, "ORDER BY")?;
            self.sort_key(value, key.options)
        };
        keys.iter().map(key).collect()
    }

    /// A bare name is first an output's name, and a bare number is an output's position.
    pub(super) fn target_or_value(&mut self, expr: &ast::Expr, targets: &mut [Target], clause: &str) -> Result<Typed> {
        let value = match find_target(without_parentheses(expr), targets, clause).map_err(|error| at(error, expr))? {
            Some(position) => &mut targets[position].value,
            None => &mut self.value(expr)?,
        };
        *value = self.typing.known(value.clone())?;
        Ok(value.clone())
    }

    /// A plan with one column for each expression, in order.
    pub fn project(&mut self, plan: LogicalPlan, mut exprs: Vec<Expr>) -> Result<LogicalPlan> {
        let plan = self.lower(plan, &mut exprs.iter_mut().collect::<Vec<_>>())?;
        let name = |expr: Expr| match expr {
            Expr::Alias(ref alias) if alias.name != marker::NEXT_VALUE_FOR => expr,
            _ => named(expr, &self.fresh("value")),
        };
        projection(plan, exprs.into_iter().map(name).collect())
    }

    /// A projection whose outputs are known by position alone, and so may repeat.
    pub fn project_by_position(
        &mut self,
        plan: LogicalPlan,
        outputs: impl IntoIterator<Item = Expr>,
    ) -> Result<LogicalPlan> {
        let named = outputs.into_iter().map(|output| output.alias(self.fresh("output").name)).collect();
        self.project(plan, named)
    }

    /// Adds to the plan what the expressions' markers need, and leaves expressions that DataFusion can evaluate.
    pub(in crate::bind) fn lower(&mut self, plan: LogicalPlan, exprs: &mut [&mut Expr]) -> Result<LogicalPlan> {
        let plan = self.expand_sets(plan, exprs)?;
        let plan = self.lift(plan, exprs)?;
        let repeated = repeated_next_values(exprs.iter().map(|expr| &**expr));
        let mut columns = repeated.clone();
        let plan = self.compute(plan, &mut columns)?;
        if !repeated.is_empty() {
            replace_each(exprs, &repeated, &columns)?;
        }
        Ok(plan)
    }

    /// Makes a row for each result of the set-returning functions. Those at the same depth of nesting run in step.
    pub(in crate::bind) fn expand_sets(
        &mut self,
        mut plan: LogicalPlan,
        exprs: &mut [&mut Expr],
    ) -> Result<LogicalPlan> {
        loop {
            let mut innermost = Vec::new();
            for expr in exprs.iter() {
                visit(&**expr, |expr| {
                    let nests =
                        |arguments: &[Expr]| arguments.iter().any(|argument| contains(argument, is_set_function));
                    if is_set_function(expr) && Marker::of(expr).is_some_and(|(_, arguments, _)| !nests(arguments)) {
                        intern(&mut innermost, expr);
                    }
                });
            }
            if innermost.is_empty() {
                return Ok(plan);
            }
            let columns;
            (plan, columns) = self.generate(plan, &innermost)?;
            replace_each(exprs, &innermost, &columns.into_iter().map(|column| column.expr).collect::<Vec<_>>())?;
        }
    }

    /// Runs set-returning functions in step. Gives a column for each, and then the ordinality.
    pub(in crate::bind) fn generate(&mut self, plan: LogicalPlan, calls: &[Expr]) -> Result<(LogicalPlan, Vec<Typed>)> {
        let calls: Vec<_> = calls.iter().filter_map(Marker::of).collect();
        let (generator, mut arguments): (Arc<dyn Generator>, _) = match calls.as_slice() {
            [(Marker::Series, bounds, ty)] => (Arc::new(Series { data_type: ty.arrow_type() }), bounds.to_vec()),
            _ => (Arc::new(Unnest), calls.iter().map(|call| self.rows_as_array(*call)).collect::<Result<_>>()?),
        };
        let plan = self.lift(plan, &mut arguments.iter_mut().collect::<Vec<_>>())?;
        let types = calls.iter().map(|(.., ty)| ("element", *ty)).chain([("ordinality", &Type::Int8)]);
        let (outputs, columns) = types.map(|(hint, ty)| self.fresh_field(hint, ty)).unzip();
        Ok((Lateral::new(plan, generator, arguments, outputs, Unmatched::Dropped)?.into_plan(), columns))
    }

    fn rows_as_array(&mut self, (marker, arguments, ty): (&Marker, &[Expr], &Type)) -> Result<Expr> {
        if *marker == Marker::Elements {
            return Ok(arguments[0].clone());
        }
        let bounds = arguments.iter().map(|bound| Typed::new(bound.clone(), Type::Int8)).collect();
        let array = self.typing.set_function("generate_series", bounds)?.rows;
        Ok(self.typing.cast(array, &ty.clone().array(), CastContext::Explicit)?.expr)
    }
}

fn find_target(expr: &ast::Expr, targets: &[Target], clause: &str) -> Result<Option<usize>> {
    match expr {
        ast::Expr::Identifier(name) => {
            let name = fold(name);
            let Some(first) = targets.iter().position(|target| target.name == name) else { return Ok(None) };
            if targets.iter().any(|other| other.name == name && other.value != targets[first].value) {
                bail!(AmbiguousColumn, "{clause} \"{name}\" is ambiguous");
            }
            Ok(Some(first))
        }
        ast::Expr::Value(value) if !matches!(value.value, ast::Value::Placeholder(_)) => {
            let position = value.to_string().parse::<usize>();
            let position = position.map_err(|_| error!(SyntaxError, "non-integer constant in {clause}"))?;
            if !(1..=targets.len()).contains(&position) {
                bail!(InvalidColumnReference, "{clause} position {position} is not in select list");
            }
            Ok(Some(position - 1))
        }
        _ => Ok(None),
    }
}

/// The `NEXT VALUE FOR`s that one row names more than once.
pub(super) fn repeated_next_values<'a>(exprs: impl Iterator<Item = &'a Expr>) -> Vec<Expr> {
    let (mut seen, mut repeated) = (Vec::new(), Vec::new());
    for expr in exprs {
        visit(expr, |expr| {
            if matches!(expr, Expr::Alias(alias) if alias.name == marker::NEXT_VALUE_FOR) {
                intern(if seen.contains(expr) { &mut repeated } else { &mut seen }, expr);
            }
        });
    }
    repeated
}

pub(super) fn replace_each(exprs: &mut [&mut Expr], originals: &[Expr], replacements: &[Expr]) -> Result<()> {
    let replacement = |expr: &Expr| {
        Ok(originals.iter().position(|original| original == expr).map(|found| replacements[found].clone()))
    };
    exprs.iter_mut().try_for_each(|expr| replace(expr, replacement))
}
