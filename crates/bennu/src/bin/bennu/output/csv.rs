//! A row as a line of CSV or TSV.
//!
//! Arrow's writer spells NULL and the empty string alike, in every style of quoting. Here the second is `""`.

use super::Row;

pub fn line(row: &Row, delimiter: char) -> String {
    let fields = row.iter().map(|value| match value.as_deref() {
        None => String::new(),
        // A lone `\.` would end the data for whoever loads it with COPY.
        Some(text) if text.is_empty() || text == "\\." || text.contains([delimiter, '"', '\r', '\n']) => {
            format!("\"{}\"", text.replace('"', "\"\""))
        }
        Some(text) => text.to_owned(),
    });
    fields.collect::<Vec<_>>().join(&delimiter.to_string())
}
