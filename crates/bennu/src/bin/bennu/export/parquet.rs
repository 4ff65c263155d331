//! Rows into Parquet. A type that Parquet cannot hold exactly, such as bare numeric or interval, is written as text.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use bennu_sql::OutputColumn;
use bennu_sql::pg::{self, ColumnBuilder, DetachedSession, Error, Result, Type, error};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use crate::files::PARQUET_TYPE_KEY;
use crate::output::Row;

/// Rows are handed to the writer once their text is this long.
const BATCH_BYTES: usize = 4 << 20;
/// A row group is held in memory until it ends.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub struct ParquetWriter<'a> {
    writer: ArrowWriter<&'a File>,
    schema: SchemaRef,
    builders: Vec<ColumnBuilder>,
    batch_bytes: usize,
}

impl<'a> ParquetWriter<'a> {
    pub fn new(file: &'a File, columns: &[OutputColumn]) -> Result<Self> {
        let session: Arc<dyn pg::Session> = Arc::new(DetachedSession::default());
        let (mut fields, mut builders) = (Vec::new(), Vec::new());
        for OutputColumn { name, ty, .. } in columns {
            let written = written_type(ty);
            let noted = HashMap::from([(PARQUET_TYPE_KEY.to_owned(), ty.to_string())]);
            fields.push(Field::new(name, without_views(written.arrow_type()), true).with_metadata(noted));
            builders.push(ColumnBuilder::new(&written, &session, 0));
        }
        let schema = Arc::new(Schema::new(fields));
        let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default())).build();
        let writer = ArrowWriter::try_new(file, Arc::clone(&schema), Some(properties)).map_err(unwritable)?;
        Ok(Self { writer, schema, builders, batch_bytes: 0 })
    }

    pub fn push(&mut self, row: &Row) -> Result<()> {
        for (builder, value) in self.builders.iter_mut().zip(row) {
            builder.append_option(value.as_deref())?;
            self.batch_bytes += value.as_ref().map_or(0, String::len) + 1;
        }
        if self.batch_bytes >= BATCH_BYTES { self.write_batch() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_batch()?;
        self.writer.close().map(drop).map_err(unwritable)
    }

    fn write_batch(&mut self) -> Result<()> {
        let columns = self.builders.iter_mut().zip(self.schema.fields());
        let columns = columns.map(|(builder, field)| Ok(cast(&builder.finish()?, field.data_type())?));
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), columns.collect::<Result<_>>()?)?;
        self.batch_bytes = 0;
        self.writer.write(&batch).map_err(unwritable)?;
        if self.writer.memory_size() >= ROW_GROUP_BYTES { self.writer.flush().map_err(unwritable) } else { Ok(()) }
    }
}

fn written_type(ty: &Type) -> Type {
    use Type::*;
    match ty.base() {
        Bool | Int2 | Int4 | Int8 | Float4 | Float8 | Bytea | Date | Time | Timestamp | Timestamptz => ty.plain(),
        Numeric
            if ty.decimal().is_some_and(|(precision, scale)| u8::try_from(scale).is_ok_and(|it| it <= precision)) =>
        {
            ty.clone()
        }
        Array(element) => written_type(element).array(),
        _ => Text,
    }
}

/// Many readers do not know Arrow's view types yet.
fn without_views(data_type: DataType) -> DataType {
    match data_type {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::List(item) => DataType::new_list(without_views(item.data_type().clone()), true),
        other => other,
    }
}

fn unwritable(cause: ParquetError) -> Error {
    error!(IoError, "cannot write the file as Parquet: {cause}")
}
