//! Completes what INSERT, UPSERT or COPY supplies into whole rows: defaults, row ids, generated columns and stamps.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, StringViewArray, TimestampMicrosecondArray, new_null_array};
use arrow::datatypes::{Date32Type, TimestampMicrosecondType};
use bennu_pg::{Error, Result, Type, bail, error};
use bennu_store::FamilyId;

use crate::bind::Binder;
use crate::catalog::{Column, ColumnDefault, DynamicColumn, DynamicValues};
use crate::execute::Execution;
use crate::write::batch::{Expressions, Rows};
use crate::write::rules::{Rules, default_value};
use crate::write::storage::Cells;

const MICROS_PER_DAY: i64 = 86_400_000_000;

pub struct Proposal {
    /// Where each supplied column goes in a row. `None` throws it away.
    supplied: Vec<Option<usize>>,
    defaulted: Vec<usize>,
    defaults: Expressions,
    /// The columns that are neither supplied nor have an expression, `_ts` among them.
    others: Vec<(usize, Filler)>,
    /// The cells that get a version in a new row. The supplied ones come first.
    written: Vec<usize>,
    supplied_cells: usize,
    /// They are supplied to the positions after `_ts`.
    dynamic: Vec<DynamicColumn>,
    dynamic_families: Vec<FamilyId>,
}

enum Filler {
    Null(Type),
    RowId,
    /// The statement's time, as a ROW_TIMESTAMP column of this type holds it.
    Now(Type),
    /// `bennu.current_scn`, or else an automatic stamp.
    Stamp,
}

impl Proposal {
    pub fn bind(binder: &mut Binder, rules: &Rules, supplied: Vec<Option<usize>>) -> Result<Self> {
        let (storage, table) = (&rules.storage, rules.table());
        let (mut defaulted, mut defaults, mut others) = (Vec::new(), Vec::new(), Vec::new());
        let mut tenant = binder.tenant_of(table)?;
        for (position, column) in table.columns.iter().enumerate().filter(|(at, _)| !supplied.contains(&Some(*at))) {
            if let Some((_, value)) = tenant.take_if(|(at, _)| *at == position) {
                defaulted.push(position);
                defaults.push(value.expr);
                continue;
            }
            let is_row_timestamp = table.row_timestamp().is_some_and(|it| it.id == column.id);
            match &column.default {
                Some(ColumnDefault::Expression(_) | ColumnDefault::Sequence(_)) => {
                    defaulted.push(position);
                    defaults.push(default_value(binder, column)?);
                }
                Some(ColumnDefault::RowId) => others.push((position, Filler::RowId)),
                None if is_row_timestamp => others.push((position, Filler::Now(column.ty.clone()))),
                None | Some(ColumnDefault::Generated(_)) => others.push((position, Filler::Null(column.ty.clone()))),
            }
        }
        if !supplied.contains(&Some(storage.stamp_column())) {
            others.push((storage.stamp_column(), Filler::Stamp));
        } else if let Some(column) = table.row_timestamp() {
            bail!(SyntaxError, "cannot write _ts: the ROW_TIMESTAMP column \"{}\" is this table's stamp", column.label);
        }
        let mut written = storage.outside_key(supplied.iter().flatten().copied());
        let supplied_cells = written.len();
        written.extend(storage.outside_key(defaulted.iter().copied()));
        written.extend(rules.generated_cells().iter().filter(|&&cell| !supplied.contains(&Some(cell))));
        let (defaults, dynamic, dynamic_families) = (Expressions::constant(defaults)?, Vec::new(), Vec::new());
        Ok(Self { supplied, defaulted, defaults, others, written, supplied_cells, dynamic, dynamic_families })
    }

    pub fn with_dynamic(self, dynamic: Vec<DynamicColumn>) -> Self {
        Self { dynamic_families: dynamic.iter().map(|column| column.family).collect(), dynamic, ..self }
    }

    /// The cells that get a version in a new row.
    pub fn written(&self) -> &[usize] {
        &self.written
    }

    /// The same, and the dynamic ones.
    pub fn new_cells(&self) -> Cells<'_> {
        Cells { always: &self.written, on_creation: &[], dynamic: &self.dynamic_families }
    }

    /// The cells that an UPSERT writes.
    pub fn cells(&self) -> Cells<'_> {
        let (always, on_creation) = self.written.split_at(self.supplied_cells);
        Cells { always, on_creation, dynamic: &self.dynamic_families }
    }

    pub fn supplies(&self, column: usize) -> bool {
        self.supplied.contains(&Some(column))
    }

    /// Whether `bennu.current_scn` can stamp these rows.
    pub fn takes_scn(&self, rules: &Rules) -> bool {
        rules.table().row_timestamp().is_none() && !self.supplies(rules.storage.stamp_column())
    }

    pub fn complete(&self, rules: &Rules, supplied: Rows, execution: &Execution) -> Result<Rows> {
        let mut columns = vec![None; rules.storage.width() + self.dynamic.len()];
        for (&position, values) in self.supplied.iter().zip(&supplied.columns) {
            let Some(position) = position else { continue };
            columns[position] = Some(match rules.table().columns.get(position) {
                Some(column) if column.ty == Type::Date => whole_days(column, values, &supplied)?,
                _ => values.clone(),
            });
        }
        for (&position, values) in self.defaulted.iter().zip(self.defaults.evaluate(&supplied, execution)?) {
            columns[position] = Some(values);
        }
        for (position, filler) in &self.others {
            columns[*position] = Some(filler.fill(supplied.len(), execution));
        }
        let mut columns: Vec<_> =
            columns.into_iter().collect::<Option<_>>().ok_or_else(|| Error::internal("a row lacks a column"))?;
        for (column, values) in self.dynamic.iter().zip(columns.split_off(rules.storage.width())) {
            columns.push(Arc::new(StringViewArray::from_iter_values(std::iter::repeat_n(&column.name, values.len()))));
            columns.push(Arc::new(DynamicValues::encode(&column.ty, &values)?));
        }
        let mut rows = Rows { columns, ..supplied };
        rules.generate(&mut rows, execution)?;
        Ok(rows)
    }
}

impl Filler {
    fn fill(&self, count: usize, execution: &Execution) -> ArrayRef {
        let times = |micros, ty: &Type| -> ArrayRef {
            Arc::new(TimestampMicrosecondArray::from_value(micros, count).with_data_type(ty.arrow_type()))
        };
        let now = || bennu_pg::Session::statement_time(execution.session.as_ref());
        match self {
            Self::Null(ty) => new_null_array(&ty.arrow_type(), count),
            Self::RowId => Arc::new(Int64Array::from_iter_values(execution.engine.store().unique_ids(count))),
            Self::Now(Type::Int8) => Arc::new(Int64Array::from_value(now().div_euclid(1000), count)),
            Self::Now(ty) => times(now(), ty),
            Self::Stamp => match execution.session.settings().current_scn {
                Some(millis) => times(millis.saturating_mul(1000), &Type::Timestamptz),
                None => new_null_array(&Type::Timestamptz.arrow_type(), count),
            },
        }
    }
}

/// UPSERT reads a DATE key as a timestamp, so that times of day are refused here, not dropped to merge their rows.
fn whole_days(column: &Column, values: &ArrayRef, rows: &Rows) -> Result<ArrayRef> {
    let Some(times) = values.as_primitive_opt::<TimestampMicrosecondType>() else { return Ok(values.clone()) };
    let has_time = |time: i64| time % MICROS_PER_DAY != 0 && time != i64::MIN && time != i64::MAX;
    if let Some(row) = times.iter().position(|time| time.is_some_and(has_time)) {
        let error =
            error!(InvalidDatetimeFormat, "a value for the DATE key column \"{}\" has a time of day", column.label)
                .with_detail("A DATE holds no time, so rows that differ only in theirs would become one.")
                .with_hint("Declare the column as TIMESTAMP, or cast the value to DATE.");
        return Err(rows.blame(row, error.with_column(&column.label)));
    }
    let day = |time: i64| match time {
        i64::MIN => i32::MIN,
        i64::MAX => i32::MAX,
        _ => (time / MICROS_PER_DAY) as i32,
    };
    Ok(Arc::new(times.unary::<_, Date32Type>(day)))
}
