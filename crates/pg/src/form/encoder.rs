//! Writing the values of an Arrow column in their text or binary form. The type is examined once, not for each row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, IntervalMonthDayNano};
use uuid::Uuid;

use super::Format;
use super::builder::JSONB_VERSION;
use super::container::{quote_element, quote_field, write_sized};
use super::float::write_float;
use super::scalar::{reg_name, write_bytea};
use crate::datetime::{Date, Interval, Time, Timestamp, Timestamptz};
use crate::numeric::{Numerics, write_decimal};
use crate::routine::native_values;
use crate::{Error, Result, Session, Type, error};

type Writer = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + Send + Sync>;

pub struct ColumnEncoder {
    nulls: Option<NullBuffer>,
    writer: Writer,
}

impl ColumnEncoder {
    pub fn new(ty: &Type, array: &ArrayRef, format: Format, session: &Arc<dyn Session>) -> Result<Self> {
        let writer = match (ty.base(), ty.element()) {
            _ if array.logical_null_count() == array.len() => Some(infallible(|_, _| ())),
            (Type::Record(fields), _) => {
                array.as_struct_opt().map(|records| record_writer(fields, records, format, session)).transpose()?
            }
            (_, Some(element)) => {
                array.as_list_opt().map(|lists| list_writer(ty, element, lists, format, session)).transpose()?
            }
            (base, None) if format == Format::Text => text_writer(base, array, session),
            (base, None) => binary_writer(base, array),
        };
        let mismatch = || Error::internal(format_args!("a column of type {ty} holds {}", array.data_type()));
        Ok(Self { nulls: array.logical_nulls(), writer: writer.ok_or_else(mismatch)? })
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Appends the value of a row that is not NULL.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        (self.writer)(row, out)
    }

    /// A row's value from an encoder of the text form; `None` for NULL.
    pub fn text(&self, row: usize) -> Result<Option<String>> {
        if self.is_null(row) {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        self.write(row, &mut bytes)?;
        String::from_utf8(bytes).map(Some).map_err(Error::internal)
    }
}

fn infallible(write: impl Fn(usize, &mut Vec<u8>) + Send + Sync + 'static) -> Writer {
    Box::new(move |row, out| {
        write(row, out);
        Ok(())
    })
}

fn natives<N: ArrowNativeType>(
    array: &ArrayRef,
    write: impl Fn(N, &mut Vec<u8>) + Send + Sync + 'static,
) -> Option<Writer> {
    let values = native_values::<N>(array)?;
    Some(infallible(move |row, out| write(values[row], out)))
}

fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn numerics(numerics: Numerics, write: fn(&crate::Numeric, &mut Vec<u8>)) -> Writer {
    Box::new(move |row, out| {
        write(&numerics.get(row).ok_or_else(|| error!(DataCorrupted, "a numeric value is damaged"))?, out);
        Ok(())
    })
}

fn text_writer(ty: &Type, array: &ArrayRef, session: &Arc<dyn Session>) -> Option<Writer> {
    match ty {
        Type::Bool => {
            let values = array.as_boolean_opt()?.clone();
            Some(infallible(move |row, out| out.push(if values.value(row) { b't' } else { b'f' })))
        }
        Type::Int2 => natives::<i16>(array, write_integer),
        Type::Int4 => natives::<i32>(array, write_integer),
        Type::Int8 => natives::<i64>(array, write_integer),
        Type::Oid | Type::Xid => natives::<u32>(array, write_integer),
        Type::Float4 => {
            let extra_digits = session.extra_float_digits();
            natives(array, move |value: f32, out| write_float(value, extra_digits, out))
        }
        Type::Float8 => {
            let extra_digits = session.extra_float_digits();
            natives(array, move |value: f64, out| write_float(value, extra_digits, out))
        }
        &Type::Reg(kind) => {
            let session = session.clone();
            natives(array, move |oid, out| out.extend(reg_name(oid, kind, session.as_ref()).bytes()))
        }
        Type::Numeric => Some(match Numerics::of(array)? {
            Numerics::Decimal(values) => {
                infallible(move |row, out| write_decimal(values.value(row), values.scale(), out))
            }
            bare => numerics(bare, crate::Numeric::write),
        }),
        Type::Bytea => {
            let values = array.as_binary_view_opt()?.clone();
            Some(infallible(move |row, out| write_bytea(values.value(row), out)))
        }
        Type::Uuid => {
            let values = array.as_fixed_size_binary_opt()?.clone();
            Some(Box::new(move |row, out| {
                let uuid = Uuid::from_slice(values.value(row)).map_err(Error::internal)?;
                out.extend_from_slice(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes());
                Ok(())
            }))
        }
        Type::Date => natives(array, |days, out| Date(days).write(out)),
        Type::Time => natives(array, |micros, out| Time(micros).write(out)),
        Type::Timestamp => natives(array, |micros, out| Timestamp(micros).write(out)),
        Type::Timestamptz => {
            let zone = session.time_zone();
            natives(array, move |micros, out| Timestamptz(micros).write(&zone, out))
        }
        Type::Interval => natives(array, |value, out| Interval::from_arrow(value).write(out)),
        _ => strings(array, |text, out| out.extend_from_slice(text)),
    }
}

fn strings(array: &ArrayRef, write: impl Fn(&[u8], &mut Vec<u8>) + Send + Sync + 'static) -> Option<Writer> {
    let values = array.as_string_view_opt()?.clone();
    Some(infallible(move |row, out| write(values.value(row).as_bytes(), out)))
}

fn binary_writer(ty: &Type, array: &ArrayRef) -> Option<Writer> {
    match ty {
        Type::Bool => {
            let values = array.as_boolean_opt()?.clone();
            Some(infallible(move |row, out| out.push(values.value(row).into())))
        }
        Type::Int2 => natives(array, |bits: u16, out| out.extend(bits.to_be_bytes())),
        Type::Int4 | Type::Float4 | Type::Oid | Type::Xid | Type::Reg(_) => {
            natives(array, |bits: u32, out| out.extend(bits.to_be_bytes()))
        }
        Type::Int8 | Type::Float8 => natives(array, |bits: u64, out| out.extend(bits.to_be_bytes())),
        Type::Numeric => Some(numerics(Numerics::of(array)?, crate::Numeric::write_wire)),
        Type::Bytea => {
            let values = array.as_binary_view_opt()?.clone();
            Some(infallible(move |row, out| out.extend_from_slice(values.value(row))))
        }
        Type::Uuid => {
            let values = array.as_fixed_size_binary_opt()?.clone();
            Some(infallible(move |row, out| out.extend_from_slice(values.value(row))))
        }
        Type::Date => natives(array, |days, out| out.extend(Date(days).to_wire().to_be_bytes())),
        Type::Time => natives(array, |micros, out| out.extend(Time(micros).to_wire().to_be_bytes())),
        Type::Timestamp | Type::Timestamptz => {
            natives(array, |micros, out| out.extend(Timestamp(micros).to_wire().to_be_bytes()))
        }
        Type::Interval => natives(array, |value: IntervalMonthDayNano, out| {
            let Interval { months, days, micros } = Interval::from_arrow(value);
            out.extend(micros.to_be_bytes().into_iter().chain(days.to_be_bytes()).chain(months.to_be_bytes()));
        }),
        Type::Char => strings(array, |text, out| out.push(text.first().copied().unwrap_or(0))),
        Type::Jsonb | Type::JsonPath => strings(array, |text, out| {
            out.push(JSONB_VERSION);
            out.extend_from_slice(text);
        }),
        _ => strings(array, |text, out| out.extend_from_slice(text)),
    }
}

fn list_writer(
    ty: &Type,
    element: &Type,
    lists: &ListArray,
    format: Format,
    session: &Arc<dyn Session>,
) -> Result<Writer> {
    let elements = ColumnEncoder::new(element, lists.values(), format, session)?;
    let (offsets, lower_bound, oid) = (lists.offsets().clone(), ty.lower_bound(), element.oid());
    let range = move |row: usize| offsets[row] as usize..offsets[row + 1] as usize;
    if format == Format::Binary {
        return Ok(Box::new(move |row, out| {
            let (length, has_nulls) = (range(row).len() as i32, range(row).any(|index| elements.is_null(index)));
            let header = [(length > 0).into(), has_nulls.into(), oid.cast_signed(), length, lower_bound];
            out.extend(header[..if length > 0 { 5 } else { 3 }].iter().flat_map(|word| word.to_be_bytes()));
            range(row).try_for_each(|index| write_sized(elements.is_null(index), out, |out| elements.write(index, out)))
        }));
    }
    let (open, separator, close): (&[u8], _, &[u8]) =
        if lower_bound == 0 { (b"", b' ', b"") } else { (b"{", b',', b"}") };
    Ok(Box::new(move |row, out| {
        out.extend_from_slice(open);
        for (position, index) in range(row).enumerate() {
            if position > 0 {
                out.push(separator);
            }
            if elements.is_null(index) {
                out.extend_from_slice(b"NULL");
            } else {
                let start = out.len();
                elements.write(index, out)?;
                quote_element(out, start);
            }
        }
        out.extend_from_slice(close);
        Ok(())
    }))
}

fn record_writer(
    fields: &[(String, Type)],
    records: &StructArray,
    format: Format,
    session: &Arc<dyn Session>,
) -> Result<Writer> {
    let encoder =
        |((_, ty), column): (&(String, Type), _)| Ok((ty.oid(), ColumnEncoder::new(ty, column, format, session)?));
    let fields = fields.iter().zip(records.columns()).map(encoder).collect::<Result<Vec<_>>>()?;
    if format == Format::Binary {
        return Ok(Box::new(move |row, out| {
            out.extend((fields.len() as i32).to_be_bytes());
            fields.iter().try_for_each(|(oid, field)| {
                out.extend(oid.to_be_bytes());
                write_sized(field.is_null(row), out, |out| field.write(row, out))
            })
        }));
    }
    Ok(Box::new(move |row, out| {
        out.push(b'(');
        for (position, (_, field)) in fields.iter().enumerate() {
            if position > 0 {
                out.push(b',');
            }
            if !field.is_null(row) {
                let start = out.len();
                field.write(row, out)?;
                quote_field(out, start);
            }
        }
        out.push(b')');
        Ok(())
    }))
}
