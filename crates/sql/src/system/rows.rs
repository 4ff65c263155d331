//! From Rust values to the columns of a system table. Each goes through the text form of its column's type.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use bennu_pg::{ColumnBuilder, Result, Session};

use crate::catalog::{Column, Oid};

/// The rows of one scan, as they are being built.
pub(super) struct Rows {
    /// One for each declared column. `None` if the scan does not need it.
    builders: Vec<Option<ColumnBuilder>>,
    next: usize,
    count: usize,
}

impl Rows {
    pub fn new(columns: &[Column], needed: &[usize], session: &Arc<dyn Session>) -> Self {
        let builder = |(position, column): (usize, &Column)| {
            needed.contains(&position).then(|| ColumnBuilder::new(&column.ty, session, 0))
        };
        Self { builders: columns.iter().enumerate().map(builder).collect(), next: 0, count: 0 }
    }

    pub fn begin(&mut self) {
        self.next = 0;
        self.count += 1;
    }

    /// Steps to the row's next column, and gives it if the scan needs it.
    pub fn next_column(&mut self) -> Option<&mut ColumnBuilder> {
        self.next += 1;
        self.builders[self.next - 1].as_mut()
    }

    /// The number of rows, and each column that the scan needs.
    pub fn finish(mut self, table: Oid) -> Result<(usize, Vec<Option<ArrayRef>>)> {
        if let Some(Some(tableoid)) = self.builders.last_mut() {
            (0..self.count).try_for_each(|_| table.append_to(tableoid))?;
        }
        let columns = self.builders.iter_mut().map(|builder| builder.as_mut().map(ColumnBuilder::finish).transpose());
        Ok((self.count, columns.collect::<Result<_>>()?))
    }
}

/// What a column of a system table can be given.
pub(super) trait Value {
    /// `None` is NULL.
    fn text(&self) -> Option<Cow<'_, str>>;

    fn append_to(&self, column: &mut ColumnBuilder) -> Result<()> {
        column.append_option(self.text().as_deref())
    }
}

macro_rules! displayed_values {
    ($($ty:ty),*) => {$(
        impl Value for $ty {
            fn text(&self) -> Option<Cow<'_, str>> {
                Some(self.to_string().into())
            }
        }
    )*};
}

displayed_values!(char, i16, i32, i64, u16, u32, u64, usize);

macro_rules! string_values {
    ($($ty:ty),*) => {$(
        impl Value for $ty {
            fn text(&self) -> Option<Cow<'_, str>> {
                Some(Cow::Borrowed(self))
            }
        }
    )*};
}

string_values!(str, String, Cow<'_, str>, Arc<str>);

impl Value for bool {
    fn text(&self) -> Option<Cow<'_, str>> {
        Some(if *self { "t" } else { "f" }.into())
    }
}

impl<T: Value + ?Sized> Value for &T {
    fn text(&self) -> Option<Cow<'_, str>> {
        T::text(self)
    }
}

impl<T: Value> Value for Option<T> {
    fn text(&self) -> Option<Cow<'_, str>> {
        self.as_ref()?.text()
    }
}

/// An array.
impl<T: Value> Value for Vec<T> {
    fn text(&self) -> Option<Cow<'_, str>> {
        let quoted = |text: Cow<str>| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let elements: Vec<_> = self.iter().map(|element| element.text().map_or("NULL".into(), quoted)).collect();
        Some(format!("{{{}}}", elements.join(",")).into())
    }
}

/// An `int2vector` or an `oidvector`.
pub(super) fn vector(numbers: impl IntoIterator<Item = impl ToString>) -> String {
    numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(" ")
}

/// An array, or NULL in place of an empty one.
pub(super) fn unless_empty<T>(elements: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(elements)).filter(|elements| !elements.is_empty())
}
