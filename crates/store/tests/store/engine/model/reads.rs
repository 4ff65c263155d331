//! Random reads of every kind, each put to the store and to the model.

use std::collections::BTreeSet;

use bennu_store::rowkey::Span;
use bennu_store::{Error, Field, KeySet, Order, ReadMode, ScanRequest, TimeRange, Timestamp, View};
use rand::prelude::*;

use super::table::{Row, Table, is_dynamic};
use super::{KEYS, Trial, declared};
use crate::engine::{KEY, Line, TABLE, lines, present, rowkey};

impl Trial {
    /// `expected` is what the view should show.
    pub async fn check_read(&mut self, view: &View, expected: &Table, as_of: Option<Timestamp>) {
        let modes = [
            ReadMode::Rows,
            ReadMode::Rows,
            ReadMode::TimeRange(self.time_range()),
            ReadMode::Versions,
            ReadMode::Cells,
        ];
        let mode = *modes.choose(&mut self.random).unwrap();
        let mut fields = vec![Field::Column(KEY), Field::Stamp];
        let columns = expected.spec.columns[1..].iter().filter(|_| self.random.random_bool(0.8));
        fields.extend(columns.map(|column| match mode {
            _ if !is_dynamic(column.id) => Field::Column(column.id),
            ReadMode::Cells => Field::CellValue,
            _ => Field::Dynamic(column.family, column.id.0.to_string().into()),
        }));
        if matches!(mode, ReadMode::Versions | ReadMode::Cells) {
            fields.extend([
                Field::Version,
                Field::CellColumn,
                Field::CellName,
                Field::Written(expected.spec.columns[1].id),
            ]);
        }
        let time_range = if self.random.random_bool(0.2) { self.time_range() } else { TimeRange::ALL };
        let (keys, wanted) = self.key_set();
        let rows = expected.rows.iter().filter(|(key, _)| wanted.contains(key));
        let all = rows.flat_map(|(key, row)| row.lines(*key, mode, &fields));
        let expected = all.filter(|line| time_range.contains(Timestamp(line[1].unwrap()))).collect();
        self.compare(view, ScanRequest { mode, as_of, keys, time_range, ..ScanRequest::new(TABLE, fields) }, expected)
            .await;
    }

    pub async fn check_past(&mut self) {
        let (view, time) = (present(&self.store), self.past_time());
        if time < self.horizon {
            let request = ScanRequest { as_of: Some(Timestamp(time)), ..ScanRequest::new(TABLE, Vec::new()) };
            let refused = view.collect(request).await;
            return assert!(matches!(refused, Err(Error::HistoryGone { .. })), "seed {}", self.seed);
        }
        let then = self.history.iter().rfind(|(commit, _)| *commit <= time).unwrap().1.clone().expired_at(time);
        self.check_read(&view, &then, Some(Timestamp(time))).await;
    }

    pub async fn check_changes(&mut self) {
        let (view, since) = (present(&self.store), self.past_time());
        let column = declared(&self.table.spec).columns[1..].choose(&mut self.random).unwrap().id;
        let fields = [Field::Column(KEY), Field::Commit, Field::ExistedBefore, Field::ExistsAfter];
        let fields = fields.into_iter().chain([Field::Before(column), Field::Column(column)]).collect();
        let (keys, wanted) = self.key_set();
        let (mut expected, mut is_gone) = (Vec::new(), since < self.truncated);
        for pair in self.history.windows(2).filter(|pair| pair[1].0 > since) {
            let ((commit, after), before) = (&pair[1], pair[0].1.clone().expired_at(pair[1].0));
            for key in &after.written {
                let rows = [before.rows.get(key), after.rows.get(key)];
                is_gone |= rows.iter().any(Option::is_some) && *commit <= self.horizon;
                if rows.iter().any(Option::is_some) && wanted.contains(key) {
                    let value = |row: Option<&Row>| row?.value(column);
                    let exists = rows.map(|row| Some(row.is_some().into()));
                    expected.push([[Some(*key), Some(*commit)], exists, rows.map(value)].concat());
                }
            }
        }
        let request = ScanRequest {
            mode: ReadMode::Changes { since: Timestamp(since) },
            keys,
            ..ScanRequest::new(TABLE, fields)
        };
        match view.scan(request.clone(), 1).await {
            Err(Error::HistoryGone { .. }) => assert!(since < self.horizon, "seed {}", self.seed),
            _ if is_gone => panic!("seed {}: changes were listed from beyond LOOKBACK", self.seed),
            _ => self.compare(&view, request, expected).await,
        }
    }

    /// Runs the request in some order, with or without a limit.
    async fn compare(&mut self, view: &View, request: ScanRequest, mut expected: Vec<Line>) {
        let order = *[Order::Any, Order::Forward, Order::Reverse].choose(&mut self.random).unwrap();
        let limit = self.random.random_bool(0.2).then(|| self.random.random_range(0..6));
        let partitions = if limit.is_some() { 1 } else { self.random.random_range(1..4) };
        let context =
            format!("seed {}: {:?} as of {:?}, {order:?}, limit {limit:?}", self.seed, request.mode, request.as_of);
        let sign = if order == Order::Reverse { -1 } else { 1 };
        let place = |line: &Line| (order != Order::Any).then(|| sign * line[0].unwrap());
        let mut found = Vec::new();
        for mut cursor in view.scan(ScanRequest { order, limit, ..request }, partitions).await.expect(&context) {
            let start = found.len();
            while let Some(batch) = cursor.next().await.expect(&context) {
                found.extend(lines(&batch));
            }
            assert!(found[start..].is_sorted_by_key(place), "{context}");
        }
        if let Some(limit) = limit {
            expected.sort_by_key(place);
            assert!(found.iter().all(|line| expected.contains(line)), "{context}");
            assert!(found.iter().map(place).eq(expected.iter().take(limit).map(place)), "{context}");
        } else {
            found.sort();
            expected.sort();
            assert_eq!(found, expected, "{context}");
        }
    }

    fn key_set(&mut self) -> (KeySet, BTreeSet<i64>) {
        let picked: BTreeSet<_> = (0..6).map(|_| self.random.random_range(KEYS)).collect();
        match self.random.random_range(0..4) {
            0 => (KeySet::Points(picked.iter().map(|key| rowkey(*key)).collect()), picked),
            1 => {
                let ends = Vec::from_iter(picked);
                let spans =
                    ends.chunks_exact(2).map(|ends| Span { start: rowkey(ends[0]), end: Some(rowkey(ends[1])) });
                (KeySet::Spans(spans.collect()), ends.chunks_exact(2).flat_map(|ends| ends[0]..ends[1]).collect())
            }
            _ => (KeySet::all(), KEYS.collect()),
        }
    }

    fn time_range(&mut self) -> TimeRange {
        let (one, other) = (self.stamp(), self.stamp());
        TimeRange { from: Timestamp(one.min(other)), to: Timestamp(one.max(other)) }
    }

    /// At or just before a recent commit, or any time since.
    fn past_time(&mut self) -> i64 {
        let commit = self.history.iter().rev().take(12).choose(&mut self.random).unwrap().0.max(self.history[1].0);
        let later = self.random.random_range(commit..=self.store.now().0);
        *[commit - 1, commit, later].choose(&mut self.random).unwrap()
    }
}
