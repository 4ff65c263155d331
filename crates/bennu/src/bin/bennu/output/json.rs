//! A row as a JSON object.
//!
//! Arrow's writer gives `null` for NaN and the infinities, and has no form for a bare numeric or an infinite date.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use bennu_sql::OutputColumn;
use bennu_sql::pg::{self, ColumnEncoder, DetachedSession, Format, Result, Type, bail};

use super::Row;

pub fn require_distinct_names(columns: &[OutputColumn]) -> Result<()> {
    for (index, OutputColumn { name, .. }) in columns.iter().enumerate() {
        if columns[..index].iter().any(|earlier| earlier.name == *name) {
            bail!(DuplicateColumn, "JSON cannot hold two columns named \"{name}\": rename one with AS");
        }
    }
    Ok(())
}

pub fn object(row: &Row, columns: &[OutputColumn]) -> Result<String> {
    let members = columns
        .iter()
        .zip(row)
        .map(|(column, text)| Ok(format!("{}: {}", string(&column.name), value(text.as_deref(), &column.ty)?)));
    Ok(format!("{{{}}}", members.collect::<Result<Vec<_>>>()?.join(", ")))
}

fn value(text: Option<&str>, ty: &Type) -> Result<String> {
    let Some(text) = text else { return Ok("null".to_owned()) };
    Ok(match ty.base() {
        Type::Bool => (text == "t").to_string(),
        // In JSON a line break can only be white space.
        Type::Json | Type::Jsonb => text.replace(['\r', '\n'], " "),
        Type::Array(element) => {
            let session: Arc<dyn pg::Session> = Arc::new(DetachedSession::default());
            let items = Type::Text.array().read_text(text, &session)?.to_array()?.as_list::<i32>().value(0);
            let encoder = ColumnEncoder::new(&Type::Text, &items, Format::Text, &session)?;
            let items = (0..items.len()).map(|index| value(encoder.text(index)?.as_deref(), element));
            format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(", "))
        }
        // NaN and the infinities end in a letter, and JSON has no number for them.
        ty if is_number(ty) && text.ends_with(|last: char| last.is_ascii_digit()) => text.to_owned(),
        _ => string(text),
    })
}

fn is_number(ty: &Type) -> bool {
    ty.is_integer() || matches!(ty, Type::Float4 | Type::Float8 | Type::Numeric)
}

fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
