//! Functions in FROM. Their arguments may always read the items before them, as if LATERAL were written.

use bennu_pg::{Result, RoutineKind, Type, Typed, bail};
use datafusion::logical_expr::Expr;
use sqlparser::ast;

use super::{Context, ScopedPlan};
use crate::bind::expression::Call;
use crate::bind::marker::Marker;
use crate::bind::plan::one_row;
use crate::bind::query::Rows;
use crate::bind::scope::ItemKind;
use crate::bind::{Binder, Clause, Scope, Target, type_of};
use crate::syntax::QualifiedName;
use crate::syntax::dialect::marker;
use crate::syntax::words::fold;

/// The marker for each of a function's rows, and the name of its column if it has but one.
type RowsOf = (Expr, String);

type Columns = Vec<(String, Type)>;

const POPULATING: [&str; 4] =
    ["json_populate_record", "json_populate_recordset", "jsonb_populate_record", "jsonb_populate_recordset"];

impl Binder {
    pub(super) fn function_item(
        &mut self,
        call: Call,
        with_ordinality: bool,
        alias: Option<&ast::TableAlias>,
        context: Context,
    ) -> Result<ScopedPlan> {
        if let Some(history) =
            self.within(context.earlier, Clause::From, |binder| binder.history(&call, context.hints))?
        {
            crate::bind::refuse([(with_ordinality, "WITH ORDINALITY on a table's history")])?;
            return Ok(ScopedPlan { scope: history.scope.aliased(alias)?, ..history });
        }
        let calls = split(call)?;
        let name = calls.first().map(|call| call.name.clone()).unwrap_or_default();
        let defined = alias.map(defined_columns).transpose()?.unwrap_or_default();
        let own_name = alias.filter(|_| calls.len() == 1).map(|alias| fold(&alias.name));
        // The arguments are expressions of a query of their own, which has no FROM and can see the earlier items.
        let bind = |binder: &mut Self| {
            calls
                .iter()
                .map(|call| binder.function_rows(call, own_name.as_deref(), &defined))
                .collect::<Result<Vec<_>>>()
        };
        let functions =
            self.within(context.earlier, Clause::From, |binder| binder.within(&Scope::empty(), Clause::From, bind))?;
        let (markers, names): (Vec<_>, Vec<_>) = functions.into_iter().unzip();

        let (plan, mut columns) = self.generate(one_row(), &markers)?;
        let ordinality = columns.pop().filter(|_| with_ordinality);
        let is_scalar = matches!(columns.as_slice(), [only] if !matches!(only.ty, Type::Record(_)));
        let mut targets = Vec::new();
        for (value, name) in
            columns.into_iter().zip(names).chain(ordinality.map(|value| (value, "ordinality".to_owned())))
        {
            match value.ty {
                Type::Record(_) => targets.extend(self.fields(value)?),
                _ => targets.push(Target { name, value, origin: None }),
            }
        }
        let mut relation = self.relation(Rows::new(plan, targets), &name)?;
        relation.scope = relation.scope.of_kind(if is_scalar { ItemKind::ScalarFunction } else { ItemKind::Computed });
        let alias = alias.map(|alias| ast::TableAlias {
            columns: if defined.is_empty() { alias.columns.clone() } else { Vec::new() },
            ..alias.clone()
        });
        Ok(ScopedPlan { scope: relation.scope.aliased(alias.as_ref())?, ..relation })
    }

    fn function_rows(&mut self, call: &Call, alias: Option<&str>, defined: &[(String, Type)]) -> Result<RowsOf> {
        let name = |own: Option<&str>| own.or(alias).unwrap_or(&call.name).to_owned();
        let array = if !defined.is_empty() {
            let (Ok([json]), true) = (<[Typed; 1]>::try_from(self.arguments(call)?), call.name.contains("_to_record"))
            else {
                bail!(SyntaxError, "a column definition list is only allowed for functions returning \"record\"");
            };
            self.typing.json_to_record(&call.name, json, defined.to_vec())?
        } else if let Some((columns, json)) = self.populated_columns(call)? {
            let json = self.value(json)?;
            self.typing.json_to_record(&call.name, json, columns)?
        } else if self.typing.has(RoutineKind::Aggregate, &call.name) {
            bail!(GroupingError, "aggregate functions are not allowed in functions in FROM");
        } else if self.typing.has(RoutineKind::SetReturning, &call.name) {
            let (rows, column) = self.set_call(call)?;
            return Ok((rows.expr, name(column)));
        } else {
            // A plain function gives one row.
            let value = self.plain_call(call)?;
            let mut value = self.typing.known(value)?;
            if value.ty.element().is_some() {
                // An array cannot be another's element, but a record that holds it can.
                value = self.typing.record(vec![(name(None), value)])?;
            }
            self.typing.array(vec![value], None)?
        };
        let element = array.ty.element().cloned().unwrap_or(Type::Unknown);
        Ok((Marker::Elements.call(vec![array.expr], element).expr, name(None)))
    }

    /// For `json_populate_record(NULL::t, json)` and its kin: the columns of `t`, and the JSON.
    fn populated_columns<'a>(&self, call: &Call<'a>) -> Result<Option<(Columns, &'a ast::Expr)>> {
        let &[ast::Expr::Cast { expr, data_type: ast::DataType::Custom(table, _), .. }, json] = &call.positional[..]
        else {
            return Ok(None);
        };
        let is_null = matches!(&**expr, ast::Expr::Value(base) if base.value == ast::Value::Null);
        if !POPULATING.contains(&call.name.as_str()) || !is_null {
            return Ok(None);
        }
        let table = self.catalog.resolve(&self.session.search_path(), &QualifiedName::from_ast(table)?)?;
        Ok(Some((table.columns().into_iter().map(|column| (column.label, column.ty)).collect(), json)))
    }
}

/// `ROWS FROM (f(), g())` and `unnest(a, b)` are several functions, run in step.
fn split(call: Call) -> Result<Vec<Call>> {
    match call.name.as_str() {
        "unnest" if call.positional.len() > 1 => {
            Ok(call.positional.iter().map(|array| Call::with_arguments("unnest", vec![array])).collect())
        }
        marker::ROWS_FROM => {
            let mut calls = Vec::new();
            for item in call.positional {
                let ast::Expr::Function(function) = item else {
                    bail!(SyntaxError, "ROWS FROM takes calls of functions")
                };
                calls.extend(split(Call::of(function)?)?);
            }
            Ok(calls)
        }
        _ => Ok(vec![call]),
    }
}

/// The columns of `AS t(a int, b text)`.
fn defined_columns(alias: &ast::TableAlias) -> Result<Columns> {
    let typed = alias.columns.iter().filter_map(|column| Some((fold(&column.name), column.data_type.as_ref()?)));
    let defined: Vec<_> = typed.map(|(name, ty)| Ok((name, type_of(ty)?))).collect::<Result<_>>()?;
    if !defined.is_empty() && defined.len() != alias.columns.len() {
        bail!(SyntaxError, "each column of a column definition list must have a type");
    }
    Ok(defined)
}
