//! A table too simple to be wrong: every version in a map, and expiry applied as soon as it is due.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bennu_store::value::Datum;
use bennu_store::{ColumnId, ColumnSpec, Field, ReadMode, TableSpec, Timestamp};

use crate::engine::{KEY, Line};

pub type Value = Option<i64>;

#[derive(Clone, Debug)]
pub struct Row {
    pub stamp: i64,
    versions: BTreeMap<(ColumnId, i64), Value>,
    /// Whether the open transaction chose the stamp.
    has_own_stamp: bool,
}

#[derive(Clone)]
pub struct Table {
    pub spec: TableSpec,
    pub rows: BTreeMap<i64, Row>,
    /// The keys that the open transaction, or the last commit, wrote.
    pub written: BTreeSet<i64>,
}

/// To the model these are columns, and to the store dynamic cells, with the number for a name and digits for a value.
pub fn is_dynamic(column: ColumnId) -> bool {
    column.0 >= 1000
}

pub fn cutoff(now: i64, lifetime: Option<Duration>) -> i64 {
    lifetime.map_or(i64::MIN, |lifetime| now - lifetime.as_micros() as i64)
}

impl Row {
    /// Newest first.
    fn cell(&self, column: ColumnId) -> impl Iterator<Item = (i64, Value)> {
        self.versions.iter().rev().filter(move |((of, _), _)| *of == column).map(|((_, stamp), value)| (*stamp, *value))
    }

    pub fn value(&self, column: ColumnId) -> Value {
        self.cell(column).next()?.1
    }

    /// Newest first.
    pub fn stamps(&self) -> Vec<i64> {
        let stamps: BTreeSet<_> = self.versions.keys().map(|(_, stamp)| *stamp).chain([self.stamp]).collect();
        stamps.into_iter().rev().collect()
    }

    /// The row's lines in a mode other than `Changes`.
    pub fn lines(&self, key: i64, mode: ReadMode, fields: &[Field]) -> Vec<Line> {
        let line = |stamp: i64, number: i64, cell: Option<ColumnId>, shows: &dyn Fn(i64) -> bool| {
            let shown = |column| self.cell(column).find(|(at, _)| shows(*at) && cell.is_none_or(|only| only == column));
            let value = |field: &Field| match *field {
                Field::Column(KEY) => Some(key),
                Field::Column(column) => shown(column)?.1,
                Field::Written(column) => Some(shown(column).is_some().into()),
                Field::Stamp => Some(stamp),
                Field::Version => Some(number),
                Field::Dynamic(_, ref name) => shown(ColumnId(name.parse().unwrap()))?.1,
                Field::CellValue => shown(cell.filter(|column| is_dynamic(*column))?)?.1,
                Field::CellName => cell.filter(|column| is_dynamic(*column)).map(|column| column.0.into()),
                _ => cell.filter(|column| !is_dynamic(*column)).map(|column| column.0.into()),
            };
            fields.iter().map(value).collect()
        };
        match mode {
            ReadMode::TimeRange(range) => {
                let shows = |stamp| range.contains(Timestamp(stamp));
                self.stamps()
                    .into_iter()
                    .filter(|stamp| shows(*stamp))
                    .take(1)
                    .map(|at| line(at, 1, None, &shows))
                    .collect()
            }
            ReadMode::Versions => self
                .stamps()
                .into_iter()
                .zip(1..)
                .map(|(stamp, number)| line(stamp, number, None, &|at| at == stamp))
                .collect(),
            ReadMode::Cells => {
                let number = |column, stamp| self.cell(column).filter(|(at, _)| *at >= stamp).count() as i64;
                let of_cell = |&(column, stamp)| line(stamp, number(column, stamp), Some(column), &|at| at == stamp);
                self.versions.keys().map(of_cell).collect()
            }
            _ => vec![line(self.stamp, 1, None, &|_| true)],
        }
    }
}

impl Table {
    pub fn expired_at(mut self, now: i64) -> Self {
        self.expire(now);
        self
    }

    pub fn expire(&mut self, now: i64) {
        self.rows.retain(|_, row| row.stamp > cutoff(now, self.spec.ttl));
        for (row, column) in self.rows.values_mut().map(|row| (row, &self.spec.columns)) {
            for (column, family) in column.iter().map(|column| (column.id, self.spec.family(column.family))) {
                for (newer, (stamp, _)) in (0..).zip(row.cell(column).collect::<Vec<_>>()) {
                    if newer >= family.versions || newer >= family.min_versions && stamp <= cutoff(now, family.ttl) {
                        row.versions.remove(&(column, stamp));
                    }
                }
            }
        }
    }

    pub fn begin(&mut self) {
        self.written.clear();
        self.rows.values_mut().for_each(|row| row.has_own_stamp = false);
    }

    pub fn put(
        &mut self,
        key: i64,
        asked: Option<i64>,
        cells: &[(ColumnId, Value)],
        defaults: &[(ColumnId, Value)],
        now: i64,
    ) {
        let old = self.rows.get(&key);
        let automatic = old.map_or(now, |row| if row.has_own_stamp { row.stamp } else { now.max(row.stamp + 1) });
        let (stamp, defaults) = (asked.unwrap_or(automatic), if old.is_some() { &[] } else { defaults });
        let row = self.rows.entry(key).or_insert(Row { stamp, versions: BTreeMap::new(), has_own_stamp: false });
        row.has_own_stamp = asked.is_none() || row.has_own_stamp && stamp <= row.stamp;
        row.stamp = row.stamp.max(stamp);
        row.versions.extend(cells.iter().chain(defaults).map(|(column, value)| ((*column, stamp), *value)));
        self.written.insert(key);
        self.expire(now);
    }

    pub fn delete(&mut self, key: i64) {
        self.written.extend(self.rows.remove(&key).map(|_| key));
    }

    pub fn erase(&mut self, key: i64, stamp: i64, column: Option<ColumnId>, now: i64) {
        let Some(row) = self.rows.get_mut(&key) else { return };
        self.written.insert(key);
        let hits = column.is_none_or(|column| row.versions.contains_key(&(column, stamp)));
        row.versions.retain(|(of, at), _| *at != stamp || column.is_some_and(|column| column != *of));
        if hits && stamp == row.stamp {
            match row.versions.keys().map(|(_, stamp)| *stamp).max() {
                Some(newest) => (row.stamp, row.has_own_stamp) = (newest, row.has_own_stamp && newest == stamp),
                None => self.delete(key),
            }
        }
        self.expire(now);
    }

    pub fn add_column(&mut self, column: &ColumnSpec) {
        self.spec.columns.push(column.clone());
        if let Datum::Int(fill) = column.fill {
            self.rows.values_mut().for_each(|row| row.versions.extend([((column.id, row.stamp), Some(fill))]));
        }
    }

    pub fn drop_column(&mut self, id: ColumnId) {
        self.spec.columns.retain(|column| column.id != id);
        self.rows.values_mut().for_each(|row| row.versions.retain(|(column, _), _| *column != id));
    }
}
