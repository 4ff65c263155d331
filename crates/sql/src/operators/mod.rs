//! The plan nodes that DataFusion lacks.
//!
//! All of them are one idea, the [`Lateral`] join: for each row of its input it evaluates some arguments, asks a
//! [`Generator`] for the rows that they give, and puts each of those beside the input row. Only the generator varies:
//!
//! | Generator | Gives | For |
//! |---|---|---|
//! | [`Subquery`] | a plan's rows, with the arguments as its outer values | subqueries that cannot become joins |
//! | [`Unnest`] | the elements of lists, in step | set-returning functions |
//! | [`Series`] | integers, without ever holding them all | `generate_series` |
//! | [`Shared`] | a plan's rows, computed once for the statement | a CTE that is read twice |

mod exclusion;
mod execution;
mod generator;
mod lateral;
mod series;
mod shared;
mod subquery;
mod unnest;

use std::sync::Arc;

use datafusion::physical_planner::ExtensionPlanner;

pub(crate) use exclusion::Exclusion;
pub(crate) use generator::Generator;
pub(crate) use lateral::{Lateral, Unmatched};
pub(crate) use series::Series;
pub(crate) use shared::Shared;
pub use shared::SharedRows;
pub(crate) use subquery::Subquery;
pub(crate) use unnest::Unnest;

/// Turns this module's nodes into DataFusion's physical plans.
pub fn planner() -> Arc<dyn ExtensionPlanner + Send + Sync> {
    Arc::new(execution::Planner)
}
