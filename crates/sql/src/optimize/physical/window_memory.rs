//! Counts the rows that a window function holds against the queries' memory.
//!
//! Where a frame can reach a partition's end, DataFusion gathers the whole input, and tells its memory pool nothing.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::windows::WindowAggExec;
use futures::StreamExt;

use super::Node;
use super::relay::relay;

pub(super) fn count_window_memory(node: Node) -> Result<Transformed<Node>> {
    let Some(window) = node.downcast_ref::<WindowAggExec>() else { return Ok(Transformed::no(node)) };
    let input = held(window.input().clone());
    let keyed = !window.partition_keys().is_empty();
    Ok(Transformed::yes(Arc::new(WindowAggExec::try_new(window.window_expr().to_vec(), input, keyed)?) as _))
}

/// Passes batches on, and reserves memory for them until its stream is dropped.
fn held(input: Node) -> Node {
    relay("HeldExec", input, |batches, task| {
        let memory = MemoryConsumer::new("a window function").register(task.memory_pool());
        batches.map(move |batch| {
            let batch = batch?;
            memory.try_grow(batch.columns().iter().map(held_bytes).sum::<Result<usize>>()?)?;
            Ok(batch)
        })
    })
}

/// Only what these rows use, since a sort's batches share their buffers. Joining the batches copies all but long strings.
fn held_bytes(array: &ArrayRef) -> Result<usize> {
    let text = array.as_string_view_opt().map(|text| text.total_buffer_bytes_used());
    match text.or_else(|| array.as_binary_view_opt().map(|bytes| bytes.total_buffer_bytes_used())) {
        Some(long_strings) => Ok(long_strings + 2 * array.len() * size_of::<u128>()),
        None => Ok(2 * array.to_data().get_slice_memory_size()?),
    }
}
