//! What a statement answered, in one form whichever way it was sent.

use std::fmt;

use bennu_sql::pg::{self, Category, Type};
use sqllogictest::{DBOutput, DefaultColumnType};

pub type Output = DBOutput<DefaultColumnType>;

/// An error or a notice.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub state: String,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    pub context: Option<String>,
}

impl Report {
    const HARNESS_STATE: &str = "harness";

    /// A failure of the test itself, which no expected SQLSTATE matches.
    pub fn of_harness(message: impl fmt::Display) -> Self {
        Self { state: Self::HARNESS_STATE.to_owned(), message: message.to_string(), ..Self::default() }
    }

    pub fn is_from_server(&self) -> bool {
        self.state != Self::HARNESS_STATE
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.state, self.message)?;
        for (label, text) in [("DETAIL", &self.detail), ("HINT", &self.hint), ("CONTEXT", &self.context)] {
            text.iter().try_for_each(|text| write!(formatter, " {label}: {text}"))?;
        }
        Ok(())
    }
}

impl std::error::Error for Report {}

impl From<pg::Error> for Report {
    fn from(error: pg::Error) -> Self {
        let pg::ErrorFields { state, message, detail, hint, context, .. } = (*error).clone();
        Self { state: state.to_string(), message, detail, hint, context }
    }
}

impl From<std::io::Error> for Report {
    fn from(error: std::io::Error) -> Self {
        Self::of_harness(error)
    }
}

pub struct Column {
    pub name: String,
    pub type_oid: u32,
    pub typmod: i32,
}

impl Column {
    pub fn type_name(&self) -> String {
        match Type::from_oid(self.type_oid) {
            Some(ty) => ty.with_typmod(self.typmod).to_string(),
            None => format!("oid {}", self.type_oid),
        }
    }

    fn letter(&self) -> DefaultColumnType {
        match Type::from_oid(self.type_oid) {
            Some(ty) if ty.is_integer() => DefaultColumnType::Integer,
            Some(ty) if ty.category() == Category::Numeric => DefaultColumnType::FloatingPoint,
            _ => DefaultColumnType::Text,
        }
    }
}

/// Of several statements sent together, the rows are the last result's and the tag is the last statement's.
#[derive(Default)]
pub struct Reply {
    pub columns: Option<Vec<Column>>,
    pub rows: Vec<Vec<Option<String>>>,
    pub tag: String,
    /// Each with its severity.
    pub notices: Vec<(String, Report)>,
    pub error: Option<Report>,
}

impl Reply {
    pub fn begin_rows(&mut self, columns: Vec<Column>) {
        self.columns = Some(columns);
        self.rows.clear();
    }

    /// COPY's output reads as a result of one column.
    pub fn begin_copy(&mut self) {
        self.begin_rows(vec![Column { name: "data".to_owned(), type_oid: Type::Text.oid(), typmod: -1 }]);
    }

    pub fn push_copy_row(&mut self, row: &[u8]) {
        let text = match str::from_utf8(row) {
            Ok(line) if !line.contains('\0') => line.strip_suffix('\n').unwrap_or(line).to_owned(),
            _ => row.escape_ascii().to_string(),
        };
        self.rows.push(vec![Some(text)]);
    }

    pub fn into_output(self) -> Output {
        let Some(columns) = self.columns else {
            return DBOutput::StatementComplete(self.tag.rsplit(' ').next().and_then(|n| n.parse().ok()).unwrap_or(0));
        };
        let show = |value: Option<String>| match value {
            None => "NULL".to_owned(),
            Some(text) if text.is_empty() => "(empty)".to_owned(),
            Some(text) => text.replace('\n', "\\n").replace('\r', "\\r"),
        };
        let rows = self.rows.into_iter().map(|row| match row.is_empty() {
            // An empty line would end the record.
            true => vec!["(no columns)".to_owned()],
            false => row.into_iter().map(show).collect(),
        });
        DBOutput::Rows { types: columns.iter().map(Column::letter).collect(), rows: rows.collect() }
    }
}
