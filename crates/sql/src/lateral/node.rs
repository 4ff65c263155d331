//! The logical node of a lateral join.
//!
//! Invariant: its columns are its input's followed by its outputs, and it keeps the order of its input's rows. So
//! DataFusion may prune the input's columns, and move filters on them below the node.

use std::any::Any;
use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::{DFSchema, DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

use super::Generator;

/// What becomes of an input row that generates nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unmatched {
    Dropped,
    /// It comes out once, beside NULLs.
    Kept,
}

#[derive(Clone, Debug)]
pub struct Lateral {
    pub input: LogicalPlan,
    pub generator: Arc<dyn Generator>,
    pub arguments: Vec<Expr>,
    /// Nullable, and named as no column of the input is.
    pub outputs: Vec<FieldRef>,
    pub unmatched: Unmatched,
    schema: DFSchemaRef,
}

impl Lateral {
    pub fn new(
        input: LogicalPlan,
        generator: Arc<dyn Generator>,
        arguments: Vec<Expr>,
        outputs: Vec<FieldRef>,
        unmatched: Unmatched,
    ) -> Result<Self> {
        let inherited = input.schema().iter().map(|(qualifier, field)| (qualifier.cloned(), field.clone()));
        let fields = inherited.chain(outputs.iter().map(|field| (None, field.clone()))).collect();
        let schema = Arc::new(DFSchema::new_with_metadata(fields, HashMap::new())?);
        Ok(Self { input, generator, arguments, outputs, unmatched, schema })
    }

    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        let LogicalPlan::Extension(extension) = plan else { return None };
        extension.node.as_any().downcast_ref()
    }

    pub fn generator_as<T: Generator>(&self) -> Option<&T> {
        (self.generator.as_ref() as &dyn Any).downcast_ref()
    }

    pub fn into_plan(self) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(self) })
    }
}

impl UserDefinedLogicalNodeCore for Lateral {
    fn name(&self) -> &str {
        "Lateral"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        self.arguments.clone()
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        self.outputs.iter().map(|field| field.name().clone()).collect()
    }

    fn necessary_children_exprs(&self, needed: &[usize]) -> Option<Vec<Vec<usize>>> {
        let inherited = self.input.schema().fields().len();
        Some(vec![needed.iter().copied().filter(|column| *column < inherited).collect()])
    }

    fn fmt_for_explain(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Lateral: {}", self.generator)?;
        self.arguments.iter().try_for_each(|argument| write!(formatter, ", {argument}"))
    }

    fn with_exprs_and_inputs(&self, arguments: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Self::new(inputs.swap_remove(0), self.generator.clone(), arguments, self.outputs.clone(), self.unmatched)
    }
}

impl PartialEq for Lateral {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.generator, &other.generator)
            && (&self.input, &self.arguments, &self.outputs, self.unmatched)
                == (&other.input, &other.arguments, &other.outputs, other.unmatched)
    }
}

impl Eq for Lateral {}

impl PartialOrd for Lateral {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl Hash for Lateral {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.input, &self.arguments, &self.outputs).hash(state);
    }
}
