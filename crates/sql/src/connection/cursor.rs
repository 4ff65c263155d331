//! Cursors: queries that a client reads a part at a time.
//!
//! A cursor computes rows only as they are fetched, and keeps those that it has passed only if it can scroll. One that
//! is held beyond its transaction computes the rest at the commit. What it keeps counts against the queries' memory.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow::array::RecordBatch;
use bennu_pg::{Result, bail, error};
use datafusion::common::ScalarValue;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::{Stream, TryStreamExt, stream};
use tokio::sync::Mutex;

use super::dispatch::batches;
use super::outcome::{Batches, next_with_rows};
use super::prepared::Plan;
use super::{Connection, Outcome, Prepared, Rows, Tag};
use crate::bind::OutputColumn;
use crate::execute::Footprint;
use crate::syntax::cursor::{CursorCommand, Declare, Step};

impl Connection {
    pub(super) async fn declare(
        &mut self,
        prepared: &Prepared,
        declare: &Declare,
        parameters: Vec<ScalarValue>,
    ) -> Result<Tag> {
        if !declare.hold {
            self.require_block("DECLARE CURSOR")?;
        }
        let execution = self.begin_execution(parameters.into()).await?;
        let bound = prepared.bound(&declare.query, &execution)?;
        execution.authorize(&bound.accesses).await?;
        bound.plan.check_access(&execution)?;
        let Plan::Query { query, columns, .. } = &bound.plan else {
            bail!(InvalidCursorDefinition, "a cursor cannot write")
        };
        self.cursors.declare(
            declare,
            columns.clone(),
            batches(query, &execution).await?,
            execution.reserve_memory("cursor"),
            prepared.footprint(),
        )?;
        Ok(Tag::Command("DECLARE CURSOR"))
    }

    pub(super) async fn run_cursor_command(&mut self, command: &CursorCommand) -> Result<Outcome> {
        Ok(match command {
            CursorCommand::Fetch { name, step } => {
                let cursor = self.cursors.get(name)?;
                let (columns, tag) = (cursor.columns.clone(), Tag::Counted("FETCH", 0));
                Outcome::Rows(Rows::new(columns, cursor.fetch(*step).await?, tag, &self.session))
            }
            CursorCommand::Move { name, step } => {
                let passed = self.cursors.get(name)?.fetch(*step).await?;
                let rows = passed.try_fold(0, |rows, batch| async move { Ok(rows + batch.num_rows() as u64) }).await?;
                Outcome::Done(Tag::Counted("MOVE", rows))
            }
            CursorCommand::Close(name) => {
                self.cursors.close(name)?;
                Outcome::Done(Tag::Command("CLOSE CURSOR"))
            }
            CursorCommand::CloseAll => {
                self.cursors.close_declared_after(0);
                Outcome::Done(Tag::Command("CLOSE CURSOR ALL"))
            }
        })
    }
}

#[derive(Default)]
pub(super) struct Cursors {
    open: HashMap<String, Cursor>,
    declared: u64,
}

pub(super) struct Cursor {
    pub columns: Arc<[OutputColumn]>,
    /// Its place in the order of declaration.
    number: u64,
    life: Life,
    _footprint: Footprint,
    reader: Arc<Mutex<Reader>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Transaction,
    ToBeHeld,
    Held,
}

impl Cursors {
    pub fn declare(
        &mut self,
        declare: &Declare,
        columns: Arc<[OutputColumn]>,
        source: Batches,
        memory: MemoryReservation,
        footprint: Footprint,
    ) -> Result<()> {
        if self.open.contains_key(&declare.name) {
            bail!(DuplicateCursor, "cursor \"{}\" already exists", declare.name);
        }
        self.declared += 1;
        let reader = Reader {
            source: Some(source),
            kept: VecDeque::new(),
            computed: 0,
            position: 0,
            scroll: declare.scroll,
            memory,
        };
        let life = if declare.hold { Life::ToBeHeld } else { Life::Transaction };
        let cursor = Cursor {
            columns,
            number: self.declared,
            life,
            _footprint: footprint,
            reader: Arc::new(Mutex::new(reader)),
        };
        self.open.insert(declare.name.clone(), cursor);
        Ok(())
    }

    pub fn declared(&self) -> u64 {
        self.declared
    }

    pub fn get(&self, name: &str) -> Result<&Cursor> {
        self.open.get(name).ok_or_else(|| error!(InvalidCursorName, "cursor \"{name}\" does not exist"))
    }

    pub fn close(&mut self, name: &str) -> Result<()> {
        self.get(name)?;
        self.open.remove(name);
        Ok(())
    }

    pub fn close_declared_after(&mut self, declared: u64) {
        self.open.retain(|_, cursor| cursor.number <= declared);
    }

    pub fn any_to_hold(&self) -> bool {
        self.open.values().any(|cursor| cursor.life == Life::ToBeHeld)
    }

    /// Computes what is left of the cursors that are to outlive the transaction.
    pub async fn hold(&self) -> Result<()> {
        for cursor in self.open.values().filter(|cursor| cursor.life == Life::ToBeHeld) {
            cursor.reader.lock().await.compute_through(i64::MAX).await?;
        }
        Ok(())
    }

    pub fn commit(&mut self) {
        self.open.retain(|_, cursor| cursor.life != Life::Transaction);
        self.open.values_mut().for_each(|cursor| cursor.life = Life::Held);
    }

    pub fn roll_back(&mut self) {
        self.open.retain(|_, cursor| cursor.life == Life::Held);
    }
}

impl Cursor {
    /// The rows that the step passes over. The cursor moves as they are read.
    pub async fn fetch(&self, step: Step) -> Result<impl Stream<Item = Result<RecordBatch>> + Send + use<>> {
        let rows = self.reader.lock().await.approach(step).await?;
        Ok(stream::try_unfold((self.reader.clone(), rows), |(reader, rows)| async move {
            let batch = reader.lock().await.advance(rows).await?;
            Ok(batch.map(|batch| {
                let rows = rows - rows.signum() * batch.num_rows() as i64;
                (batch, (reader, rows))
            }))
        }))
    }
}

/// Rows count from 1. Position 0 is before the first, and one more than the last is after it.
struct Reader {
    /// `None` once it has ended.
    source: Option<Batches>,
    /// Each with the number of its first row.
    kept: VecDeque<(i64, RecordBatch)>,
    computed: i64,
    position: i64,
    scroll: bool,
    memory: MemoryReservation,
}

impl Reader {
    /// Moves to just before the rows that the step gives, and says how many they are at most: negative for backwards.
    async fn approach(&mut self, step: Step) -> Result<i64> {
        let target = match step {
            Step::Through(0) => self.position,
            Step::Through(rows) if rows > 0 || self.scroll => return Ok(rows),
            Step::Through(rows) | Step::Relative(rows) => self.position.saturating_add(rows),
            Step::Absolute(place) if place >= 0 || !self.scroll => place,
            Step::Absolute(from_end) => {
                self.compute_through(i64::MAX).await?;
                self.computed + 1 + from_end
            }
        };
        if target <= self.position && !self.scroll && (target, self.position) != (0, 0) {
            let refusal = error!(ObjectNotInPrerequisiteState, "cursor can only scan forward");
            return Err(refusal.with_hint("Declare it with SCROLL option to enable backward scan."));
        }
        if target <= 0 {
            self.position = 0;
            return Ok(0);
        }
        self.position = self.position.min(target - 1);
        while self.advance(target - 1 - self.position).await?.is_some() {}
        Ok(1)
    }

    /// Moves over the next few of so many rows, and gives them.
    async fn advance(&mut self, rows: i64) -> Result<Option<RecordBatch>> {
        if rows == 0 {
            return Ok(None);
        }
        self.forget_passed_rows();
        let next = self.position + rows.signum();
        self.compute_through(next).await?;
        let holder = self.kept.partition_point(|(first, _)| *first <= next).checked_sub(1);
        let Some((first, batch)) = holder.filter(|_| next <= self.computed).map(|holder| &self.kept[holder]) else {
            self.position = next.clamp(0, self.computed + 1);
            return Ok(None);
        };
        let offset = (next - first) as usize;
        let length = if rows > 0 { (batch.num_rows() - offset).min(rows as usize) } else { 1 };
        self.position += rows.signum() * length as i64;
        Ok(Some(batch.slice(offset, length)))
    }

    async fn compute_through(&mut self, row: i64) -> Result<()> {
        while self.computed < row
            && let Some(source) = &mut self.source
        {
            match next_with_rows(source).await? {
                Some(batch) => {
                    self.memory.try_grow(batch.get_array_memory_size())?;
                    let first = self.computed + 1;
                    self.computed += batch.num_rows() as i64;
                    self.kept.push_back((first, batch));
                }
                None => self.source = None,
            }
        }
        Ok(())
    }

    fn forget_passed_rows(&mut self) {
        let is_passed = |(first, batch): &mut (i64, RecordBatch)| *first + batch.num_rows() as i64 <= self.position + 1;
        while !self.scroll
            && let Some((_, batch)) = self.kept.pop_front_if(is_passed)
        {
            self.memory.shrink(batch.get_array_memory_size());
        }
    }
}
