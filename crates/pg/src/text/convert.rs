//! Arguments of any type, turned into text a column at a time, for functions such as `concat` and `json_build_array`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray, StringViewBuilder};

use crate::{Call, ColumnEncoder, Format, Output, Result, Session, Type, utf8};

/// A column's values in their text form.
pub(crate) fn output_column(ty: &Type, values: &ArrayRef, session: &Arc<dyn Session>) -> Result<StringViewArray> {
    if let Some(texts) = values.as_string_view_opt() {
        return Ok(texts.clone());
    }
    let encoder = ColumnEncoder::new(ty, values, Format::Text, session)?;
    let mut texts = StringViewBuilder::with_capacity(values.len());
    let mut buffer = Vec::new();
    for row in 0..values.len() {
        if encoder.is_null(row) {
            texts.append_null();
        } else {
            buffer.clear();
            encoder.write(row, &mut buffer)?;
            texts.try_append_value(utf8(&buffer)?)?;
        }
    }
    Ok(texts.finish())
}

/// Converts every argument, then runs `function` on each row of them.
pub(crate) fn map_converted<Out: Output>(
    call: &Call,
    convert: impl Fn(&Type, &ArrayRef, &Arc<dyn Session>) -> Result<StringViewArray>,
    function: impl Fn(&[Option<&str>]) -> Out,
) -> Result<ArrayRef> {
    let arguments = call.argument_types().iter().zip(call.arguments());
    let columns = arguments.map(|(ty, values)| convert(ty, values, call.session())).collect::<Result<Vec<_>>>()?;
    let mut builder = Out::builder(call.rows());
    let mut texts = Vec::with_capacity(columns.len());
    for row in 0..call.rows() {
        texts.clear();
        texts.extend(columns.iter().map(|column| {
            let index = if column.len() == 1 { 0 } else { row };
            column.is_valid(index).then(|| column.value(index))
        }));
        function(&texts).append(&mut builder)?;
    }
    Out::finish(builder, &call.result_type().arrow_type())
}
