//! The shape of a read that wants only the number of rows.

use super::Shape;
use crate::Result;
use crate::layer::{Block, Chunk, Reader, Run, Selection};

pub(crate) struct Count;

impl Shape for Count {
    fn wants(&self, _: &Run, _: &Block) -> bool {
        true
    }

    fn chunk(&self, selection: Selection, _: bool, _: &Reader) -> Result<Chunk> {
        Ok(Chunk { rows: selection.len(), ..Chunk::empty() })
    }
}
