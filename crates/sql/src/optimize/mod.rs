//! From a bound plan to the operators that run it: DataFusion's optimizer, with Bennu's rules among its own.
//!
//! ```text
//!  constants   uncorrelated subqueries run first, and their values take their places
//!  logical     expressions are simplified, filters sink to the scans, and joins get their order
//!  physical    scans take over sorts and groups, and operators are made to share time and memory
//! ```
//!
//! Many of the rules only keep one of DataFusion's from a wrong answer. Each of those opens with the case that it guards.

mod constants;
pub mod logical;
pub mod physical;

use datafusion::config::OptimizerOptions;

pub use constants::inline_subqueries;

pub fn configure(options: &mut OptimizerOptions) {
    // Scans bring their own partitions. All other sources stay in one, and so keep their order.
    options.enable_round_robin_repartition = false;
    // Both of these hand a LIMIT down past a window function that needs the rows which it cuts off.
    options.enable_topk_aggregation = false;
    options.enable_window_limits = false;
    // A DISTINCT that was given a limit fails if its input later turns out to be sorted.
    options.enable_distinct_aggregation_soft_limit = false;
    // The sides of each join are chosen with its order.
    options.join_reordering = false;
    // A join hands up to this many keys to the scan of its other side, which seeks to each.
    options.hash_join_inlist_pushdown_max_distinct_values = 2048;
}
