//! Giving expressions PostgreSQL's types while a statement is bound.
//!
//! Invariant: a [`Typed`]'s expression evaluates to exactly the Arrow form of its type, and the operands of every
//! native DataFusion operator already have equal Arrow types, so DataFusion's own coercion has nothing to do.

mod calls;
mod common;
mod guard;
mod literal;
mod record;

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::Placeholder;

pub use calls::RowSet;
pub(crate) use calls::{exactly, types_of};
pub(crate) use common::common_type;
pub(crate) use guard::{can_repeat, only_where};

use crate::{Result, Routines, Session, Type, bail};

/// The protocol counts a statement's parameters in 16 bits.
const PARAMETERS_MAX: usize = u16::MAX as usize;

/// An expression and its PostgreSQL type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Typed {
    pub expr: Expr,
    pub ty: Type,
}

impl Typed {
    pub fn new(expr: Expr, ty: Type) -> Self {
        Self { expr, ty }
    }
}

/// Types the expressions of one statement, and learns the types of its parameters from how they are used.
pub struct Typing {
    routines: &'static Routines,
    session: Arc<dyn Session>,
    parameters: Vec<Type>,
}

impl Typing {
    /// `parameters` are the types that the client declared, with [`Type::Unknown`] for those it left open.
    pub fn new(routines: &'static Routines, session: Arc<dyn Session>, parameters: Vec<Type>) -> Self {
        Self { routines, session, parameters }
    }

    pub fn session(&self) -> &Arc<dyn Session> {
        &self.session
    }

    pub fn routines(&self) -> &'static Routines {
        self.routines
    }

    /// `$number`, as a placeholder. If its type is unknown, the first cast of it decides.
    pub fn parameter(&mut self, number: usize) -> Result<Typed> {
        if !(1..=PARAMETERS_MAX).contains(&number) {
            bail!(UndefinedParameter, "there is no parameter ${number}");
        }
        if self.parameters.len() < number {
            self.parameters.resize(number, Type::Unknown);
        }
        let ty = self.parameters[number - 1].clone();
        let placeholder = Placeholder::new_with_field(format!("${number}"), Some(ty.field("")));
        Ok(Typed::new(Expr::Placeholder(placeholder), ty))
    }

    /// The parameters' types as they are known so far.
    pub fn parameters(&self) -> &[Type] {
        &self.parameters
    }

    /// The parameters' types once the whole statement is bound. One that nothing gave a type is an error.
    pub fn parameter_types(&self) -> Result<Vec<Type>> {
        match self.parameters.iter().position(|ty| *ty == Type::Unknown) {
            Some(index) => bail!(IndeterminateDatatype, "could not determine data type of parameter ${}", index + 1),
            None => Ok(self.parameters.clone()),
        }
    }

    /// If `value` is a parameter, gives it the type `wanted` unless an earlier use has given it one.
    pub(crate) fn infer_parameter(&mut self, value: &Expr, wanted: &Type) -> Result<Option<Typed>> {
        let Expr::Placeholder(placeholder) = value else { return Ok(None) };
        let number = placeholder.id.trim_start_matches('$').parse().unwrap_or(0);
        if self.parameter(number)?.ty == Type::Unknown {
            self.parameters[number - 1] = wanted.plain();
        }
        self.parameter(number).map(Some)
    }
}

impl Typed {
    /// The value, if this is a constant.
    pub fn as_literal(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    /// The text, if this is a constant string that is not NULL.
    pub fn as_str(&self) -> Option<&str> {
        self.as_literal()?.try_as_str()?
    }
}
