//! Aggregates and window functions.

use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, WindowFrame};

use crate::{Result, Routines, Typed, Typing};

#[derive(Clone, Debug, Default)]
pub struct AggregateCall {
    pub arguments: Vec<Typed>,
    pub distinct: bool,
    pub order_by: Vec<SortKey>,
    pub within_group: Vec<SortKey>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct SortKey {
    pub value: Typed,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug)]
pub struct Window {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    pub frame: WindowFrame,
}

pub(crate) struct Aggregation;

pub(crate) fn register(_: &mut Routines) {}

impl Typing {
    pub fn aggregate(&mut self, _name: &str, _call: AggregateCall) -> Result<Typed> {
        todo!()
    }

    pub fn window(&mut self, _name: &str, _call: AggregateCall, _window: Window) -> Result<Typed> {
        todo!()
    }
}
