//! INT96, the timestamp that Spark, Hive and Impala write: a day, and the nanoseconds within it.
//!
//! Arrow reads it into 64 bits without a check. As nanoseconds 9999-12-31 wraps round to 1816, and as microseconds the
//! last digits are cut. So each such column is first looked through, for a unit that holds all of it.

use std::fs::File;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as StoredType;
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::Int96Type;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{FileReader, SerializedFileReader};

const BATCH_ROWS: usize = 8192;

/// The file's metadata, with a schema under which INT96 is read exactly.
pub fn metadata(file: &File) -> Result<ArrowReaderMetadata> {
    let metadata = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
    let (stored, mut fields) = (metadata.parquet_schema(), metadata.schema().fields().to_vec());
    for column in (0..stored.num_columns()).filter(|&column| stored.column(column).physical_type() == StoredType::INT96)
    {
        let field = &mut fields[stored.get_column_root_idx(column)];
        *field = with_unit(field, exact_unit(file, column, field.name())?);
    }
    if fields[..] == metadata.schema().fields()[..] {
        return Ok(metadata);
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(Arc::clone(metadata.metadata()), options)
}

fn exact_unit(file: &File, column: usize, name: &str) -> Result<TimeUnit> {
    let file = SerializedFileReader::new(file.try_clone()?)?;
    let (mut is_fine, mut is_far) = (false, false);
    for group in 0..file.num_row_groups() {
        let mut reader = get_typed_column_reader::<Int96Type>(file.get_row_group(group)?.get_column_reader(column)?);
        loop {
            let (mut definitions, mut repetitions, mut times) = (Vec::new(), Vec::new(), Vec::new());
            if reader.read_records(BATCH_ROWS, Some(&mut definitions), Some(&mut repetitions), &mut times)?.0 == 0 {
                break;
            }
            is_fine |= times.iter().any(|time| time.to_nanos() != time.to_micros().wrapping_mul(1000));
            is_far |= times.iter().any(|time| time.to_nanos().div_euclid(1000) != time.to_micros());
        }
    }
    match (is_fine, is_far) {
        (false, _) => Ok(TimeUnit::Microsecond),
        (true, false) => Ok(TimeUnit::Nanosecond),
        (true, true) => {
            Err(ParquetError::General(format!("column {name} has both nanoseconds and years outside 1678 to 2261")))
        }
    }
}

fn with_unit(field: &Field, unit: TimeUnit) -> Arc<Field> {
    Arc::new(field.clone().with_data_type(match field.data_type() {
        DataType::Timestamp(_, zone) => DataType::Timestamp(unit, zone.clone()),
        DataType::Dictionary(_, values) => return with_unit(&field.clone().with_data_type(*values.clone()), unit),
        DataType::List(item) => DataType::List(with_unit(item, unit)),
        DataType::LargeList(item) => DataType::LargeList(with_unit(item, unit)),
        other => other.clone(),
    }))
}
