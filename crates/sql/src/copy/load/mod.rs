//! COPY FROM: the client's bytes are cut into segments, decoded on other threads, and written here in order.
//!
//! Invariant: only a few segments are held at a time, so data of any length needs little memory.

mod decode;
mod records;
mod segments;

use std::collections::VecDeque;
use std::sync::Arc;

use bennu_pg::{Error, Result};
use bytes::Bytes;
use sqlparser::ast;
use tokio::task::JoinHandle;

use self::decode::{Decoded, Decoder, Fault, after_the_end};
use self::records::LineEnd;
use self::segments::{SEGMENT_BYTES, Segment, Segments};
use super::format::{Direction, Format, Options};
use crate::execute::Execution;
use crate::syntax::copy::CopyOption;
use crate::write::{CopyTarget, Load, Rows};

/// Segments decoded ahead of the one being written. A few keep both sides busy, and bound the memory held.
const SEGMENTS_AHEAD_MAX: usize = 3;

/// A running COPY FROM STDIN. To abort it, drop it and roll back.
pub struct Loader {
    load: Load,
    segments: Segments,
    decoder: Arc<Decoder>,
    line_end: Option<LineEnd>,
    decoding: VecDeque<JoinHandle<Result<Decoded, Fault>>>,
    /// As in `COPY t, line`.
    place: Arc<str>,
    lines_done: u64,
    met_end: bool,
}

impl Loader {
    pub(super) async fn start(
        target: CopyTarget,
        options: &[CopyOption],
        condition: Option<&ast::Expr>,
        execution: &Execution,
    ) -> Result<Self> {
        let (place, names) = (format!("COPY {}, line", target.table_name()).into(), target.column_names());
        let Options { format, upsert } = Options::new(options, Direction::In, &names)?;
        let types = target.column_types(upsert && !matches!(format, Format::Binary));
        let load = target.start(upsert, condition, execution).await?;
        let decoder = Decoder { format, names, types, session: execution.session.as_pg() };
        Ok(Self {
            load,
            segments: Segments::new(decoder.format.clone(), decoder.names.len()),
            decoder: Arc::new(decoder),
            line_end: None,
            decoding: VecDeque::new(),
            place,
            lines_done: 0,
            met_end: false,
        })
    }

    pub fn is_binary(&self) -> bool {
        matches!(self.decoder.format, Format::Binary)
    }

    pub fn column_count(&self) -> usize {
        self.decoder.names.len()
    }

    /// Takes the next bytes, cut anywhere. An error may be about earlier ones.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        for piece in bytes.chunks(SEGMENT_BYTES) {
            if let Some(segment) = self.segments.push(piece)? {
                let (decoder, line_end) = (self.decoder.clone(), self.line_end(&segment));
                self.decoding.push_back(tokio::task::spawn_blocking(move || decoder.decode(&segment, line_end)));
                self.store_all_but(SEGMENTS_AHEAD_MAX).await?;
            }
        }
        Ok(())
    }

    /// Ends the data, and gives the number of rows written.
    pub async fn finish(mut self) -> Result<u64> {
        self.store_all_but(0).await?;
        let segment = self.segments.finish();
        let line_end = self.line_end(&segment);
        self.store(self.decoder.decode(&segment, line_end)).await?;
        self.load.finish().await
    }

    fn line_end(&mut self, segment: &Segment) -> Option<LineEnd> {
        if segment.is_first {
            self.line_end = self.decoder.line_end(segment);
        }
        self.line_end
    }

    async fn store_all_but(&mut self, left: usize) -> Result<()> {
        while self.decoding.len() > left
            && let Some(decoding) = self.decoding.pop_front()
        {
            self.store(decoding.await.map_err(Error::internal)?).await?;
        }
        Ok(())
    }

    async fn store(&mut self, decoded: Result<Decoded, Fault>) -> Result<()> {
        if self.met_end {
            // PostgreSQL ignores what follows the end of text, but not what follows the end of binary data.
            let is_empty = decoded.is_ok_and(|decoded| decoded.lines.is_empty());
            return if is_empty || !self.is_binary() { Ok(()) } else { Err(after_the_end()) };
        }
        let Decoded { columns, mut lines, line_count, is_last } = decoded.map_err(|Fault { error, line, place }| {
            error.with_context(format!("{} {}{place}", self.place, self.lines_done + line))
        })?;
        lines.iter_mut().for_each(|line| *line += self.lines_done);
        self.lines_done += line_count;
        self.met_end = is_last;
        self.load.write(Rows { place: Some(self.place.clone()), ..Rows::new(columns, lines) }).await
    }
}
