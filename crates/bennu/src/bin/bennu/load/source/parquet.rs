//! Parquet, a batch at a time. Its values are given in the text forms of the types that suit them.

use std::fs::File;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use bennu_sql::pg::{self, ColumnEncoder, DetachedSession, Error, Format, Result, Type, error, utf8};
use indicatif::ProgressBar;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::basic::ConvertedType;

use super::int96;
use super::{Opened, Record, Source, Values};
use crate::files::PARQUET_TYPE_KEY;
use crate::output::progress::{self, Extent};

pub struct Parquet {
    batches: ParquetRecordBatchReader,
    /// The types that match the Arrow form of the columns.
    types: Vec<Type>,
    encoders: Vec<ColumnEncoder>,
    /// The rows of the current batch that are yet to be read.
    unread: std::ops::Range<usize>,
    rows_read: u64,
    bar: ProgressBar,
    scratch: Vec<u8>,
}

impl Parquet {
    pub fn open(file: File, doing: String) -> Result<Opened> {
        let metadata = int96::metadata(&file).map_err(unreadable)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
        // Arrow's reader would drop their months without a word.
        let stored = builder.parquet_schema().columns();
        if let Some(column) = stored.iter().find(|column| column.converted_type() == ConvertedType::INTERVAL) {
            let refusal = Error::unsupported(format_args!("column {}, of Parquet's type INTERVAL,", column.path()));
            return Err(refusal.with_hint("Write the column as text."));
        }
        let fields = builder.schema().fields().clone();
        let types: Vec<_> = fields.iter().map(|field| own_type(field)).collect::<Result<_>>()?;
        let declared = fields.iter().zip(&types).map(|(field, ty)| exported_type(field).unwrap_or_else(|| ty.clone()));
        let values = Values::Typed(declared.collect());
        let bar = progress::bar(doing, Extent::Rows(builder.metadata().file_metadata().num_rows().try_into().ok()));
        let batches = builder.build().map_err(unreadable)?;
        let source =
            Self { batches, types, encoders: Vec::new(), unread: 0..0, rows_read: 0, bar, scratch: Vec::new() };
        let names = fields.iter().map(|field| field.name().clone()).collect();
        Ok(Opened { names, values, header_line: None, source: Box::new(source) })
    }

    fn next_row(&mut self) -> Result<Option<usize>> {
        while self.unread.is_empty() {
            let Some(batch) = self.batches.next().transpose().map_err(unreadable)? else { return Ok(None) };
            let session: Arc<dyn pg::Session> = Arc::new(DetachedSession::default());
            let encoders = self.types.iter().zip(batch.columns()).map(|(ty, array)| encoder(ty, array, &session));
            self.encoders = encoders.collect::<Result<_>>()?;
            self.unread = 0..batch.num_rows();
            self.bar.set_position(self.rows_read);
        }
        Ok(self.unread.next())
    }
}

impl Source for Parquet {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        let Some(row) = self.next_row()? else { return Ok(false) };
        self.rows_read += 1;
        record.begin(self.rows_read);
        for encoder in &self.encoders {
            if encoder.is_null(row) {
                record.push(None);
            } else {
                self.scratch.clear();
                encoder.write(row, &mut self.scratch)?;
                let text =
                    utf8(&self.scratch).map_err(|error| error.with_context(format!("row {}", self.rows_read)))?;
                record.push(Some(text));
            }
        }
        Ok(true)
    }
}

fn encoder(ty: &Type, array: &ArrayRef, session: &Arc<dyn pg::Session>) -> Result<ColumnEncoder> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let cast = |array: &ArrayRef, to: &DataType| cast_with_options(array, to, &strictly).map_err(unreadable);
    // No SQL type holds nanoseconds, so Arrow spells those out, and every digit reaches the check on times.
    let Some(legible) = legible_nanoseconds(array.data_type()) else {
        return ColumnEncoder::new(ty, &cast(array, &ty.arrow_type())?, Format::Text, session);
    };
    let text = if legible.is_nested() { Type::Text.array() } else { Type::Text };
    ColumnEncoder::new(&text, &cast(&cast(array, &legible)?, &text.arrow_type())?, Format::Text, session)
}

/// For a type that counts nanoseconds, its like that Arrow writes in a way that SQL reads.
fn legible_nanoseconds(data_type: &DataType) -> Option<DataType> {
    use {DataType::*, TimeUnit::Nanosecond};
    match data_type {
        Timestamp(Nanosecond, zone) => Some(Timestamp(Nanosecond, zone.as_ref().map(|_| "+00:00".into()))),
        Time64(Nanosecond) => Some(Time64(Nanosecond)),
        Duration(Nanosecond) => Some(Interval(IntervalUnit::MonthDayNano)),
        List(item) | LargeList(item) => Some(DataType::new_list(legible_nanoseconds(item.data_type())?, true)),
        Dictionary(_, values) => legible_nanoseconds(values),
        _ => None,
    }
}

fn own_type(field: &Field) -> Result<Type> {
    match Type::from_arrow(field.data_type()) {
        Some(Type::Unknown) => Ok(Type::Text),
        Some(ty) => Ok(ty),
        None if matches!(field.data_type(), DataType::FixedSizeBinary(_)) => Ok(Type::Bytea),
        None => Err(Error::unsupported(format_args!("column \"{}\", of type {},", field.name(), field.data_type()))),
    }
}

/// The type that `bennu export` noted for the column.
fn exported_type(field: &Field) -> Option<Type> {
    Type::parse(field.metadata().get(PARQUET_TYPE_KEY)?).ok()
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    error!(BadCopyFileFormat, "cannot read the file as Parquet: {cause}")
}
