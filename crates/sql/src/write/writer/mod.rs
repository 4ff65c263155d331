//! The row writer, through which every statement and COPY changes a table, a batch at a time.
//!
//! A write locks its rows, changes them in the store, and reads back what a reader would now see. Constraints,
//! indexes, foreign keys and RETURNING all work from the rows before and after, so none of them knows about versions.
//! A failure leaves the work half done, for the caller to roll back.

mod returned;

use arrow::array::{ArrayRef, new_null_array};
use arrow::compute::cast;
use bennu_pg::{Error, Result};
use bennu_store::{LockedRows, RowLock};

use self::returned::Returned;
use super::batch::{Formula, Rows, sameness};
use super::foreign_key::Duties;
use super::index::Clash;
use super::rules::Rules;
use super::storage::{Cells, Storage, concurrent_change, require_taken_in_snapshot};
use crate::error::IntoSql;
use crate::execute::Execution;

pub(super) struct RowWriter<'a> {
    pub rules: &'a Rules,
    pub storage: &'a Storage,
    pub execution: &'a Execution,
    duties: &'a mut Duties,
    clash: Clash,
    /// Rows that move to a key which another row has yet to leave.
    postponed_rows: Vec<Rows>,
    /// Entries in the same position, each batch with the number of its index.
    postponed_entries: Vec<(usize, Rows)>,
    /// The count for the command tag.
    pub count: u64,
    pub returned: Returned<'a>,
}

pub(super) struct Outcome {
    pub count: u64,
    pub returned: Vec<Rows>,
}

impl<'a> RowWriter<'a> {
    /// The caller holds the table's lock.
    pub fn new(rules: &'a Rules, duties: &'a mut Duties, execution: &'a Execution) -> Self {
        Self {
            rules,
            storage: &rules.storage,
            execution,
            duties,
            clash: Clash::Fail,
            postponed_rows: Vec::new(),
            postponed_entries: Vec::new(),
            count: 0,
            returned: Returned::default(),
        }
    }

    pub fn returning(self, formula: Option<&'a Formula>) -> Self {
        Self { returned: Returned::new(formula), ..self }
    }

    /// Judges uniqueness only when the statement ends, so that the order in which it meets rows cannot matter. The
    /// statement must write no row twice.
    pub fn postponing_clashes(self) -> Self {
        Self { clash: Clash::Postpone, ..self }
    }

    /// Creates rows. `written` are the cells that get a version.
    pub async fn insert(&mut self, mut rows: Rows, written: Cells<'_>) -> Result<()> {
        self.rules.check(&rows, self.execution)?;
        // No other transaction can come by a new row id.
        let mode = if self.storage.table.primary_key().is_some() { RowLock::NoKeyUpdate } else { RowLock::Covered };
        let mut locked = self.storage.lock(&mut rows, mode, self.execution).await?;
        self.create(&mut locked, rows, written).await
    }

    /// As [`RowWriter::insert`], for rows that are already checked and locked.
    pub async fn create(&mut self, locked: &mut LockedRows, mut rows: Rows, written: Cells<'_>) -> Result<()> {
        let mut is_postponing = false;
        for (row, &position) in rows.positions.iter().enumerate() {
            let state = locked.state(position);
            if state.repeated || state.present && (self.clash == Clash::Fail || state.written_by_statement) {
                require_taken_in_snapshot(state, self.execution)?;
                return Err(self.rules.duplicate_key(&rows, row, self.execution));
            }
            is_postponing |= state.present;
        }
        if is_postponing {
            let postponed;
            (postponed, rows) = rows.partition(|row| locked.state(rows.positions[row]).present)?;
            self.postponed_rows.push(postponed);
        }
        if rows.is_empty() {
            return Ok(());
        }
        self.put(locked, &rows, written).await?;
        self.count += rows.len() as u64;
        if self.rules.reaches_other_tables() || self.returned.is_wanted() {
            self.return_expired(locked, &rows)?;
            let after = match self.storage.cells_expire {
                true => self.read_back(locked, &rows)?,
                false => self.storage.stamped(locked, rows)?,
            };
            Box::pin(self.follow(None, self.storage.present(&after)?)).await?;
        }
        Ok(())
    }

    /// Whether anything looks at the result of upserting these rows. If nothing does, keys may repeat.
    pub fn inspects(&self, rows: &Rows) -> bool {
        self.rules.reaches_other_tables() || self.returned.is_wanted() || !self.rules.keeps_sound(rows)
    }

    /// Writes cells of locked rows, present or not. `before` may be left out, for the writer to read if it needs it.
    pub async fn upsert(
        &mut self,
        locked: &mut LockedRows,
        before: Option<Rows>,
        rows: &Rows,
        cells: Cells<'_>,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.count += rows.len() as u64;
        if !self.inspects(rows) {
            return self.put(locked, rows, cells).await;
        }
        let before = before.map_or_else(|| self.storage.newest(locked, rows), Ok)?;
        self.put(locked, rows, cells).await?;
        self.return_expired(locked, rows)?;
        Box::pin(self.complete_change(locked, &before, rows)).await
    }

    /// Assigns values to columns of the locked, present rows `before`.
    pub async fn update(
        &mut self,
        locked: &mut LockedRows,
        mut before: Rows,
        assigned: &[usize],
        values: Vec<ArrayRef>,
    ) -> Result<()> {
        let mut after = before.clone();
        for (&column, values) in assigned.iter().zip(values) {
            after.columns[column] = values;
        }
        let stamps = &mut after.columns[self.storage.stamp_column()];
        *stamps = new_null_array(stamps.data_type(), stamps.len());

        let cells = self.storage.outside_key(assigned.iter().copied());
        if cells.len() == assigned.len() && !self.rules.generates_key() {
            return self.upsert(locked, Some(before), &after, Cells::always(&cells)).await;
        }
        self.rules.generate(&mut after, self.execution)?;
        let same_key = sameness(&before.pick(&self.storage.key), &after.pick(&self.storage.key))?;
        let (leaving, arriving);
        (before, leaving) = before.partition(|row| same_key(row, row))?;
        (after, arriving) = after.partition(|row| same_key(row, row))?;
        self.upsert(locked, Some(before), &after, Cells::always(&cells)).await?;
        Box::pin(self.move_rows(leaving, arriving)).await
    }

    /// Assigns to the locked, present rows at the positions of `like`, or with `None` deletes them, without reading
    /// them. Gives false, having done nothing, if a rule or RETURNING needs to see them.
    pub async fn change_unread(
        &mut self,
        locked: &mut LockedRows,
        like: &Rows,
        assigned: Option<&[usize]>,
        values: &[ArrayRef],
    ) -> Result<bool> {
        if self.rules.reaches_other_tables() || self.returned.is_wanted() {
            return Ok(false);
        }
        match assigned {
            None => self.storage.delete(locked, like, self.execution).await?,
            Some(assigned) if self.rules.keeps_sound_unread(assigned, values) => {
                self.storage.assign(locked, like, assigned, values, self.execution).await?;
            }
            Some(_) => return Ok(false),
        }
        self.count += like.len() as u64;
        Ok(true)
    }

    /// A new key is a new row, without history.
    async fn move_rows(&mut self, mut from: Rows, mut to: Rows) -> Result<()> {
        if from.is_empty() {
            return Ok(());
        }
        let mut locked = self.storage.lock(&mut from, RowLock::Update, self.execution).await?;
        if self.execution.transaction.has_dynamic_cells(&locked).await.sql()? {
            return Err(Error::unsupported("changing the key of a row that has dynamic columns"));
        }
        to.positions.clone_from(&from.positions);
        self.remove(&mut locked, &from, Some(&to)).await?;
        self.insert(to, Cells::always(&self.storage.all_cells())).await
    }

    /// Deletes the present rows `before`, which are locked for it.
    pub async fn delete(&mut self, locked: &mut LockedRows, before: Rows) -> Result<()> {
        if !before.is_empty() {
            self.remove(locked, &before, None).await?;
            self.count += before.len() as u64;
            self.returned.note(before);
        }
        Ok(())
    }

    async fn remove(&mut self, locked: &mut LockedRows, rows: &Rows, successors: Option<&Rows>) -> Result<()> {
        self.storage.delete(locked, rows, self.execution).await?;
        for index in &self.rules.indexes {
            index.follow(Some(rows), None, self.clash, self.execution).await?;
        }
        self.duties.note_departures(self.rules, rows, successors)
    }

    pub async fn put(&self, locked: &mut LockedRows, rows: &Rows, cells: Cells<'_>) -> Result<()> {
        // A new row hides the snapshot's row of its key, but not that row's entries, which reads would then find.
        if !self.rules.indexes.is_empty()
            && let Some(vanished) = self.storage.vanished(locked, rows, self.execution)?
            && !Box::pin(self.storage.visible(&vanished.pick(&self.storage.key), self.execution)).await?.is_empty()
        {
            return Err(concurrent_change("delete"));
        }
        self.storage.put(locked, rows, cells, &self.rules.stamps(rows)?, self.execution).await
    }

    /// Does all that follows from a change to locked rows with distinct keys. `like` gives their positions and riders.
    pub async fn complete_change(&mut self, locked: &mut LockedRows, before: &Rows, like: &Rows) -> Result<()> {
        let mut after = self.storage.present(&self.read_back(locked, like)?)?;
        if !self.rules.generated_cells().is_empty() && !after.is_empty() {
            self.rules.generate(&mut after, self.execution)?;
            self.put(locked, &after, Cells::always(self.rules.generated_cells())).await?;
        }
        self.rules.check(&after, self.execution)?;
        let before = self.storage.present(before)?;
        self.duties.note_departures(self.rules, &before, Some(&after))?;
        self.follow(Some(&before), after).await
    }

    fn read_back(&self, locked: &LockedRows, like: &Rows) -> Result<Rows> {
        Ok(self.storage.newest(locked, like)?.beside(like.columns.get(self.storage.width()..).unwrap_or_default()))
    }

    async fn follow(&mut self, before: Option<&Rows>, after: Rows) -> Result<()> {
        for (number, index) in self.rules.indexes.iter().enumerate() {
            let postponed = index.follow(before, Some(&after), self.clash, self.execution).await?;
            self.postponed_entries.extend(postponed.map(|entries| (number, entries)));
        }
        for link in &self.rules.parents {
            self.duties.require_parents(link, before, &after, self.execution).await?;
        }
        self.returned.note(after);
        Ok(())
    }

    /// A write that is already expired succeeds and leaves no row to read back, so RETURNING gives it as it was
    /// written.
    fn return_expired(&mut self, locked: &LockedRows, written: &Rows) -> Result<()> {
        let is_gone = |position: &usize| !locked.state(*position).present;
        if self.returned.is_wanted() && written.positions.iter().any(is_gone) {
            let mut expired = written.filter(|row| is_gone(&written.positions[row]))?;
            let stamp_type = expired.columns[self.storage.stamp_column()].data_type().clone();
            expired.columns[self.storage.stamp_column()] = cast(&self.rules.stamps(&expired)?, &stamp_type)?;
            self.returned.note(expired);
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Outcome> {
        self.clash = Clash::Fail;
        for rows in std::mem::take(&mut self.postponed_rows) {
            Box::pin(self.insert(rows, Cells::always(&self.storage.all_cells()))).await?;
        }
        for (number, entries) in std::mem::take(&mut self.postponed_entries) {
            Box::pin(self.rules.indexes[number].add(entries, Clash::Fail, self.execution)).await?;
        }
        self.returned.compute(self.execution).await?;
        Ok(Outcome { count: self.count, returned: self.returned.into_rows() })
    }
}
