//! What an operator may ask of a running store: where its bytes and rows are, and what its upkeep has done.

use std::sync::Arc;

use crate::layer::{Layer, Reach, Section, Window};
use crate::read::{Count, Plan};
use crate::rowkey::Span;
use crate::{Error, FamilyId, Order, Result, Store, TableId, View};

/// The counts are since the store was opened.
#[derive(Clone, Copy, Debug)]
pub struct CacheStatistics {
    pub capacity_bytes: u64,
    pub bytes: u64,
    pub entries: u64,
    pub hits: u64,
    pub misses: u64,
}

/// The counts are since the store was opened.
#[derive(Clone, Debug)]
pub struct UpkeepStatistics {
    /// Of commits that no checkpoint covers yet.
    pub unflushed_bytes: u64,
    pub flushes: u64,
    pub flushed_bytes: u64,
    pub compactions: u64,
    pub compacted_bytes: u64,
    pub is_compacting: bool,
    /// Why the store refuses writes, if it does.
    pub failure: Option<Error>,
}

impl Store {
    pub fn cache_statistics(&self) -> CacheStatistics {
        self.shared().cache.statistics()
    }

    pub fn upkeep_statistics(&self) -> UpkeepStatistics {
        self.shared().upkeep_statistics()
    }
}

impl View {
    /// The compressed bytes in runs of a family's columns outside the key, and of its dynamic cells.
    pub fn family_bytes(&self, table: TableId, family: FamilyId) -> Result<u64> {
        let stack = self.stack(table)?;
        let is_ours = |id| !stack.spec().is_key(id) && stack.spec().column(id).is_ok_and(|it| it.family == family);
        let mut bytes = self.statistics(table.cells_of(family)).map_or(0, |cells| cells.stored_bytes);
        for run in stack.layers.iter().filter_map(Layer::as_run) {
            for section in [Section::Current, Section::Past] {
                for block in run.blocks(section) {
                    let columns = run.columns().iter().zip(block.extents.iter().skip(section.system_parts().len()));
                    bytes += columns.filter(|(id, _)| is_ours(**id)).map(|(_, extent)| extent.length).sum::<u64>();
                }
            }
        }
        Ok(bytes)
    }

    /// Counts the rows of a salt bucket, among them expired ones that are yet to be compacted away. Blocks.
    pub fn rows_in_bucket(&self, table: TableId, bucket: u8) -> Result<u64> {
        let everything = Plan::stored_order(self.stack(table)?, Window::Present, Arc::new(Count));
        let spans = [Span::prefix(&[bucket])].into();
        let mut walk = Plan { spans, order: Order::Any, with_keys: false, ..everything }.walk();
        let (reader, mut rows) = (self.store.shared().reader(Reach::Disk), 0);
        while let Some(chunk) = walk.next(&reader)? {
            rows += chunk.rows as u64;
        }
        Ok(rows)
    }
}
