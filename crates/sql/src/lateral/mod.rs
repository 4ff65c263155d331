//! The lateral join, the one plan node that Bennu adds to DataFusion's.
//!
//! For each row of its input a [`Lateral`] evaluates some arguments, asks a [`Generator`] for the rows that they give,
//! and puts each of those beside the input row. Only the generator varies:
//!
//! | Generator | Gives | For |
//! |---|---|---|
//! | [`Subquery`] | a plan's rows, with the arguments as its outer values | subqueries that cannot become joins |
//! | [`Unnest`] | the elements of lists, in step | set-returning functions |
//! | [`Series`] | integers, without ever holding them all | `generate_series` |
//! | [`Shared`] | a plan's rows, computed once for the statement | a CTE that is read twice |

mod exec;
mod generator;
mod node;
mod series;
mod shared;
mod subquery;
mod unnest;

pub use exec::LateralPlanner;
pub use generator::Generator;
pub use node::{Lateral, Unmatched};
pub use series::Series;
pub use shared::{Shared, SharedRows};
pub use subquery::Subquery;
pub use unnest::Unnest;
