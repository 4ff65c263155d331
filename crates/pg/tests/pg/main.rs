//! Seeded property tests of what SQL tests can only sample. PostgreSQL's own answers are under `sql-tests/postgres/`.

mod arithmetic;
mod forms;
mod stored;
mod values;

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch};
use bennu_pg::datetime::TimeZone;
use bennu_pg::{ColumnBuilder, ColumnEncoder, DetachedSession, Format, Result, Routines, Session, Type, Typed, Typing};
use datafusion::common::DFSchema;
use datafusion::logical_expr::col;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::create_physical_expr;
use proptest::test_runner::{Config, RngSeed};

static ROUTINES: LazyLock<Routines> = LazyLock::new(Routines::builtin);

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Its zone has daylight saving of half an hour, and once had an offset with seconds.
fn session() -> Arc<dyn Session> {
    Arc::new(DetachedSession::new(TimeZone::from_setting("Australia/Lord_Howe").unwrap(), 0))
}

fn read(ty: &Type, texts: &[Option<String>]) -> Result<ArrayRef> {
    let mut builder = ColumnBuilder::new(ty, &session(), texts.len());
    texts.iter().try_for_each(|text| builder.append_option(text.as_deref()))?;
    builder.finish()
}

fn write(ty: &Type, column: &ArrayRef) -> Vec<Option<String>> {
    let encoder = ColumnEncoder::new(ty, column, Format::Text, &session()).unwrap();
    (0..column.len()).map(|row| encoder.text(row).unwrap()).collect()
}

/// Binds an expression over columns, and runs it as a plan would. A column of one row is passed as a constant.
fn evaluate(
    columns: &[(Type, ArrayRef)],
    bind: impl FnOnce(&mut Typing, Vec<Typed>) -> Result<Typed>,
) -> Result<(Type, ArrayRef)> {
    let (mut arguments, mut named) = (Vec::new(), Vec::new());
    for (index, (ty, column)) in columns.iter().enumerate() {
        if column.len() == 1 {
            arguments.push(Typed::literal(datafusion::common::ScalarValue::try_from_array(column, 0)?, ty.clone()));
        } else {
            arguments.push(Typed::new(col(format!("c{index}")), ty.clone()));
            named.push((format!("c{index}"), column.clone(), true));
        }
    }
    let batch = RecordBatch::try_from_iter_with_nullable(named)?;
    let Typed { expr, ty } = bind(&mut Typing::new(&ROUTINES, session(), Vec::new()), arguments)?;
    let schema = DFSchema::try_from(batch.schema())?;
    let compiled = create_physical_expr(&expr, &schema, &ExecutionProps::new(), &Default::default())?;
    Ok((ty, compiled.evaluate(&batch)?.into_array(batch.num_rows())?))
}
