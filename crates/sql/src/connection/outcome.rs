//! What a statement gives back. None of it borrows the connection, so several results can be open at once.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringViewArray};
use arrow::datatypes::Schema;
use bennu_pg::{Result, Type};
use bennu_store::Backup;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};

use crate::bind::OutputColumn;
use crate::copy;
use crate::error::IntoSql;
use crate::session::{Interrupt, Session};

pub enum Outcome {
    /// The text held no statement.
    Empty,
    Done(Tag),
    Rows(Rows),
    CopyIn(CopyIn),
    CopyOut(CopyOut),
}

/// PostgreSQL's command tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Command(&'static str),
    /// As in `UPDATE 3` or `INSERT 0 3`.
    Counted(&'static str, u64),
}

impl Tag {
    pub fn rows(self) -> Option<u64> {
        match self {
            Self::Command(_) => None,
            Self::Counted(_, rows) => Some(rows),
        }
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Command(command) => formatter.write_str(command),
            Self::Counted(command, rows) => write!(formatter, "{command} {rows}"),
        }
    }
}

pub(super) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// A result, computed as it is read. After an error from it, call [`Connection::fail`](super::Connection::fail).
pub struct Rows {
    columns: Arc<[OutputColumn]>,
    batches: Batches,
    /// Its count, if it has one, is replaced by the number of rows sent.
    tag: Tag,
    session: Arc<Session>,
}

impl Rows {
    pub(super) fn new(
        columns: Arc<[OutputColumn]>,
        batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
        tag: Tag,
        session: &Arc<Session>,
    ) -> Self {
        Self { columns, batches: batches.boxed(), tag, session: session.clone() }
    }

    /// A result of text, given a column at a time.
    pub(super) fn of_text(
        columns: Arc<[OutputColumn]>,
        values: Vec<Vec<String>>,
        tag: &'static str,
        session: &Arc<Session>,
    ) -> Result<Self> {
        let schema = Schema::new(columns.iter().map(|column| Type::Text.field(&column.name)).collect::<Vec<_>>());
        let arrays = values.into_iter().map(|column| Arc::new(StringViewArray::from(column)) as _).collect();
        let batch = RecordBatch::try_new(Arc::new(schema), arrays)?;
        Ok(Self::new(columns, stream::iter([Ok(batch)]), Tag::Command(tag), session))
    }

    pub fn columns(&self) -> &Arc<[OutputColumn]> {
        &self.columns
    }

    /// The next batch that has rows. Its fields' names are the plan's own: [`Self::columns`] has the client's.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.session.interrupt.guard(pin!(next_with_rows(&mut self.batches))).await
    }

    pub fn tag(&self, rows_sent: u64) -> Tag {
        match self.tag {
            Tag::Counted(command, _) => Tag::Counted(command, rows_sent),
            tag => tag,
        }
    }

    /// Restarts `statement_timeout`, when a client comes back for more of a result.
    pub fn resume(&mut self) {
        self.session.interrupt.rearm(self.session.settings().statement_timeout);
    }
}

pub(super) async fn next_with_rows(batches: &mut Batches) -> Result<Option<RecordBatch>> {
    loop {
        match batches.try_next().await? {
            Some(batch) if batch.num_rows() == 0 => {}
            other => return Ok(other),
        }
    }
}

pub(super) fn text_columns(names: &[&str]) -> Arc<[OutputColumn]> {
    names.iter().map(|name| OutputColumn { name: (*name).to_owned(), ty: Type::Text, origin: None }).collect()
}

/// A COPY that awaits the client's bytes. To abort it, drop it and call [`Connection::fail`](super::Connection::fail).
pub struct CopyIn {
    pub(super) loader: Box<copy::Loader>,
    pub(super) interrupt: Interrupt,
}

impl CopyIn {
    pub fn is_binary(&self) -> bool {
        self.loader.is_binary()
    }

    pub fn column_count(&self) -> usize {
        self.loader.column_count()
    }

    /// The bytes may be cut anywhere.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.interrupt.guard(pin!(self.loader.write(bytes))).await
    }

    pub async fn finish(self) -> Result<Tag> {
        Ok(Tag::Counted("COPY", self.interrupt.guard(pin!(self.loader.finish())).await?))
    }
}

/// A COPY, or a backup, whose bytes are computed as they are read.
pub struct CopyOut {
    pub(super) outflow: Outflow,
    pub(super) interrupt: Interrupt,
}

pub(super) enum Outflow {
    Rows(Box<copy::Unloader>),
    Backup(Box<Backup>),
}

impl CopyOut {
    pub fn is_binary(&self) -> bool {
        match &self.outflow {
            Outflow::Rows(unloader) => unloader.is_binary(),
            Outflow::Backup(_) => true,
        }
    }

    pub fn column_count(&self) -> usize {
        match &self.outflow {
            Outflow::Rows(unloader) => unloader.column_count(),
            Outflow::Backup(_) => 0,
        }
    }

    pub async fn next(&mut self) -> Result<Option<copy::Chunk>> {
        match &mut self.outflow {
            Outflow::Rows(unloader) => self.interrupt.guard(pin!(unloader.next())).await,
            Outflow::Backup(backup) => {
                Ok(self.interrupt.guard(pin!(async { backup.next().await.sql() })).await?.map(copy::Chunk::whole))
            }
        }
    }

    pub fn tag(&self) -> Tag {
        match &self.outflow {
            Outflow::Rows(unloader) => Tag::Counted("COPY", unloader.rows()),
            Outflow::Backup(_) => Tag::Command("BACKUP"),
        }
    }
}
