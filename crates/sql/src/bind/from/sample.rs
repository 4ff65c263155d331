//! TABLESAMPLE. Each row draws a number from 0 to 1, and is kept if that is below the fraction asked for.
//!
//! PostgreSQL's BERNOULLI and SYSTEM draw anew each time, unless REPEATABLE gives a seed. Phoenix's form, which names no
//! method, always gives the same rows. A repeatable draw is a hash of the rowkey and the seed.

use std::sync::Arc;

use arrow::array::Float64Array;
use bennu_pg::{Error, Result, Type, Typed, bail};
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use sqlparser::ast::{self, TableSample, TableSampleKind, TableSampleMethod, TableSampleModifier};

use super::ScopedPlan;
use crate::bind::scope::ItemKind;
use crate::bind::{Binder, Clause, Scope};

impl Binder {
    pub(super) fn sample(&mut self, relation: ScopedPlan, sample: &TableSampleKind) -> Result<ScopedPlan> {
        let (TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample)) = sample;
        let TableSample {
            modifier: TableSampleModifier::TableSample,
            name: method @ (None | Some(TableSampleMethod::Bernoulli | TableSampleMethod::System)),
            quantity: Some(ast::TableSampleQuantity { value: percent, unit: None, .. }),
            seed,
            bucket: None,
            offset: None,
        } = &**sample
        else {
            return Err(Error::unsupported(sample));
        };
        let key = rowkey(&relation.scope).ok_or_else(|| Error::unsupported("TABLESAMPLE on anything but a table"))?;
        let draw = match seed {
            Some(seed) => {
                let seed = self.number(&ast::Expr::Value(seed.value.clone()), "REPEATABLE")?;
                self.repeatable_draw([key, vec![seed]].concat())
            }
            None if method.is_none() => self.repeatable_draw(key),
            None => self.typing.function("random", Vec::new())?,
        };
        let percent = self.number(percent, "TABLESAMPLE")?;
        let fraction = self.typing.kernel("sampled_fraction", vec![percent], Type::Float8, |call| {
            call.map(|percent: Option<f64>| match percent {
                Some(percent @ 0.0..=100.0) => Ok(percent / 100.0),
                _ => bail!(InvalidTablesampleArgument, "sample percentage must be between 0 and 100"),
            })
        });
        Ok(ScopedPlan { plan: self.filter(relation.plan, draw.expr.lt(fraction.expr))?, ..relation })
    }

    fn number(&mut self, expr: &ast::Expr, construct: &str) -> Result<Typed> {
        let value = self.expression(expr, &Scope::empty(), Clause::From)?;
        Ok(Typed::new(self.argument_of(construct, value, &Type::Float8)?, Type::Float8))
    }

    fn repeatable_draw(&self, values: Vec<Typed>) -> Typed {
        self.typing.kernel("draw", values, Type::Float8, |call| {
            let columns = (0..call.arguments().len()).map(|index| call.column(index)).collect::<Result<Vec<_>>>()?;
            let mut hashes = vec![0; call.rows()];
            create_hashes(&columns, &QualityRandomState::with_seed(0), &mut hashes)?;
            Ok(Arc::new(Float64Array::from_iter_values(
                hashes.into_iter().map(|hash| f64::from(hash as u32) / (f64::from(u32::MAX) + 1.0)),
            )))
        })
    }
}

fn rowkey(scope: &Scope) -> Option<Vec<Typed>> {
    let [item] = scope.items.as_slice() else { return None };
    let ItemKind::Table(table) = &item.kind else { return None };
    table.key.iter().map(|part| Some(item.columns[table.position(part.column)?].value())).collect()
}
