//! Keeps a join from holding up other connections, or its own cancel.
//!
//! A join can make any number of batches from one, so its output takes turns as a source's does. It can also work for
//! long on one batch and make none, which each kind of join must be kept from in its own way.

mod hash;
mod nested_loop;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};

use super::Node;
use super::relay::relay;
use crate::execute::taking_turns;

pub(super) fn pace_joins(node: Node) -> Result<Transformed<Node>> {
    let join = if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
        nested_loop::paced(join)?
    } else if node.downcast_ref::<HashJoinExec>().is_some_and(hash::discards_pairs) {
        hash::paced(node)?
    } else if node.is::<HashJoinExec>() || node.is::<CrossJoinExec>() {
        node
    } else {
        return Ok(Transformed::no(node));
    };
    Ok(Transformed::yes(relay("TurnsExec", join, |batches, _| taking_turns(batches))))
}
