//! An error or a notice as the protocol's lettered fields, and back.

use bennu_sql::pg::{Error, SqlState};

pub fn to_fields(severity: &str, report: &Error) -> Vec<(u8, String)> {
    let position = report.position.map(|position| position.to_string());
    let fields = [
        (b'S', Some(severity)),
        (b'V', Some(severity)),
        (b'C', Some(report.state.code())),
        (b'M', Some(report.message.as_str())),
        (b'D', report.detail.as_deref()),
        (b'H', report.hint.as_deref()),
        (b'P', position.as_deref()),
        (b'W', report.context.as_deref()),
        (b's', report.schema.as_deref()),
        (b't', report.table.as_deref()),
        (b'c', report.column.as_deref()),
        (b'n', report.constraint.as_deref()),
        (b'R', report.routine.as_deref()),
    ];
    // A message may quote bad input, in which a zero byte would end the field and begin another.
    fields.into_iter().filter_map(|(code, text)| Some((code, text?.replace('\0', "\\000")))).collect()
}

/// Keeps the fields that are shown to a person.
pub fn from_fields(fields: Vec<(u8, String)>) -> Error {
    let mut error = Error::internal("");
    for (code, text) in fields {
        match code {
            b'C' => error.state = SqlState::from_code(&text).unwrap_or(SqlState::InternalError),
            b'M' => error.message = text,
            b'D' => error.detail = Some(text),
            b'H' => error.hint = Some(text),
            b'W' => error.context = Some(text),
            b'P' => error.position = text.parse().ok(),
            _ => {}
        }
    }
    error
}
