//! Casts: which exist and where they may be used, and the expression that performs one.
//!
//! Invariant: the result of a cast has exactly the type that was asked for, its modifier enforced.

mod convert;
pub(crate) mod modifier;
mod number;

use std::sync::{Arc, LazyLock};

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Volatility;

pub(crate) use convert::map_elements;

use crate::datetime::TimeZone;
use crate::routine::{Function, Role, columns_kernel};
use crate::{DetachedSession, Modifier, Reg, Result, Session, Type, Typed, Typing, bail};

/// Where a cast is wanted. Each context allows all that the earlier ones do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CastContext {
    /// To fit an operator or function.
    Implicit,
    /// To store a value in a column.
    Assignment,
    Explicit,
}

pub(crate) fn exists(from: &Type, to: &Type, context: CastContext) -> bool {
    least_context(from, to).is_some_and(|least| least <= context)
}

/// The table of casts.
fn least_context(from: &Type, to: &Type) -> Option<CastContext> {
    use CastContext::*;
    use Type::*;
    let rank = |ty| [Int2, Int4, Int8, Numeric, Float4, Float8].iter().position(|number| number == ty);
    let (from, to) = (from.base(), to.base());
    Some(match (from, to) {
        _ if from == to => Implicit,
        (_, Unknown | Any | AnyElement | AnyArray | AnyNonArray | AnyCompatible | AnyCompatibleArray | AnyRecord) => {
            return None;
        }
        (Unknown, _) => Implicit,
        _ if let Some((from, to)) = rank(from).zip(rank(to)) => {
            if from < to {
                Implicit
            } else {
                Assignment
            }
        }
        (Int4, Bool | Char) | (Bool | Char, Int4) => Explicit,
        (Int2 | Int4 | Int8 | Oid, Oid | Reg(_)) | (Reg(_), Oid) => Implicit,
        (Reg(self::Reg::Proc | self::Reg::Procedure), Reg(self::Reg::Proc | self::Reg::Procedure)) => Implicit,
        (Oid | Reg(_), Int4 | Int8) => Assignment,
        (Text | Varchar | Bpchar, Text | Varchar | Bpchar | Name) | (Name | Char | NodeTree, Text) => Implicit,
        (Text | Varchar, Reg(self::Reg::Class)) => Implicit,
        (Text | Varchar | Bpchar, Char) => Assignment,
        (Date, Timestamp | Timestamptz) | (Timestamp, Timestamptz) | (Time, Interval) => Implicit,
        (Timestamp | Timestamptz, Date | Time) | (Timestamptz, Timestamp) | (Interval, Time) => Assignment,
        (Json, Jsonb) | (Jsonb, Json) => Assignment,
        (Jsonb, Bool | Int2 | Int4 | Int8 | Numeric | Float4 | Float8) => Explicit,
        (Array(_) | Int2Vector | OidVector, Array(element)) => return least_context(from.element()?, element),
        (Record(from), Record(to)) if from.len() == to.len() => {
            let mut contexts = from.iter().zip(to.iter()).map(|((_, from), (_, to))| least_context(from, to));
            return contexts.try_fold(Implicit, |most, context| Some(most.max(context?)));
        }
        (_, Text | Varchar | Bpchar | Name) => Assignment,
        (Text | Varchar | Bpchar | Name, _) => Explicit,
        _ => return None,
    })
}

/// Whether every value of `from` is already, in its Arrow form, the same value of `to`.
fn is_relabelling(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (from.base(), to) {
        _ if from == to => true,
        (Numeric, _) if *to.base() == Numeric && to.decimal().is_some() => from.decimal() == to.decimal(),
        (Numeric, Numeric) => from.decimal().is_none(),
        (Text | Varchar | Name | Char | NodeTree, Text | Varchar | Bpchar) => true,
        (Json | Jsonb, Text | Varchar | Json) | (Oid | Reg(_), Oid | Reg(_)) => true,
        (Array(_) | Int2Vector | OidVector, Array(to)) => from.element().is_some_and(|from| is_relabelling(from, to)),
        (from, to) => from == to,
    }
}

/// Whether a cast's result can depend on the session's settings, clock or catalog.
fn reads_session(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (from.base(), to.base()) {
        (Record(_), _) => true,
        (from, to) if from.element().is_some() || to.element().is_some() => {
            reads_session(from.element().unwrap_or(from), to.element().unwrap_or(to))
        }
        (from, to) if from == to => false,
        (Timestamptz, _) | (_, Timestamptz) => true,
        (Float4 | Float8 | Reg(_), to) => to.is_string(),
        (from, Date | Time | Timestamp | Reg(_)) => from.is_string(),
        _ => false,
    }
}

pub(crate) fn function(from: &Type, to: &Type, context: CastContext, session: &Arc<dyn Session>) -> Function {
    // Only an explicit cast behaves differently, so the other two count as one expression.
    let context = context.max(CastContext::Assignment);
    let kernel = columns_kernel(move |call| convert::convert(call, context));
    let name = match to.decimal() {
        Some((precision, scale)) => format!("numeric({precision},{scale})"),
        None => to.to_string(),
    };
    Function::new(name, vec![from.clone()], to.clone(), session, kernel)
        .with_role(Role::Cast(context))
        .with_volatility(if reads_session(from, to) { Volatility::Stable } else { Volatility::Immutable })
}

/// Casts a column now, outside any plan.
pub fn cast_array(
    array: &ArrayRef,
    from: &Type,
    to: &Type,
    context: CastContext,
    session: &Arc<dyn Session>,
) -> Result<ArrayRef> {
    if is_relabelling(from, to) {
        return Ok(array.clone());
    }
    check(from, to, context)?;
    function(from, to, context, session).evaluate(vec![array.clone()], array.len())
}

fn check(from: &Type, to: &Type, context: CastContext) -> Result<()> {
    if !exists(from, to, context) {
        bail!(CannotCoerce, "cannot cast type {} to {}", from.plain(), to.plain());
    }
    Ok(())
}

impl Typing {
    pub fn can_cast(&self, from: &Type, to: &Type, context: CastContext) -> bool {
        exists(from, to, context)
    }

    /// A constant is cast at once if its result can never differ. A parameter of unknown type takes the type `to`.
    pub fn cast(&mut self, value: Typed, to: &Type, context: CastContext) -> Result<Typed> {
        if is_relabelling(&value.ty, to) {
            return Ok(Typed::new(value.expr, to.clone()));
        }
        if *to == Type::AnyRecord && matches!(value.ty, Type::Record(_)) {
            return Ok(value);
        }
        check(&value.ty, to, context)?;
        match (value.as_literal(), &value.ty, to) {
            (Some(constant), ..) if constant.is_null() => return Ok(Typed::null(to.clone())),
            // Long lists of constants are mostly of these two kinds.
            (Some(ScalarValue::Int32(Some(integer))), Type::Int4, Type::Int8) => {
                return Ok(Typed::int8((*integer).into()));
            }
            (Some(_), Type::Unknown, Type::Text | Type::Varchar) => return Ok(Typed::new(value.expr, to.clone())),
            // Input enforces a length as an assignment does, and an explicit cast must cut instead.
            (_, from, Type::Array(element))
                if from.element().is_none() && matches!(element.modifier(), Some(Modifier::Length(_))) =>
            {
                let unlimited = self.cast(value, &to.plain(), context)?;
                return self.cast(unlimited, to, context);
            }
            (_, Type::Unknown, _) => return self.cast_unknown(value, to, context),
            _ => {}
        }
        Ok(function(&value.ty, to, context, self.session()).call_or_fold(vec![value.expr]))
    }

    fn cast_unknown(&mut self, value: Typed, to: &Type, context: CastContext) -> Result<Typed> {
        if let Some(parameter) = self.infer_parameter(&value.expr, to)? {
            return self.cast(parameter, to, context);
        }
        if let Some(text) = value.as_str().filter(|_| !to.element().unwrap_or(to).is_string()) {
            let constant = to.read_text(text, self.session())?;
            // A statement is cached, so 'now' and times without a zone are read again at each execution.
            let is_fixed = !reads_session(&Type::Text, to)
                || matches!(to.element().unwrap_or(to), Type::Reg(_))
                || to.read_text(text, &ELSEWHERE).is_ok_and(|elsewhere| elsewhere == constant);
            if is_fixed {
                return Ok(Typed::literal(constant, to.clone()));
            }
        }
        self.cast(Typed::new(value.expr, Type::Text), to, if to.is_string() { context } else { CastContext::Explicit })
    }

    /// An implicit cast that leaves a value alone if only its modifier differs from `to`.
    /// An integer becomes a numeric in decimal form.
    pub fn coerce(&mut self, value: Typed, to: &Type) -> Result<Typed> {
        if value.ty.plain() == *to {
            return Ok(value);
        }
        if *to == Type::Numeric {
            if let (Type::Unknown, Some(text)) = (&value.ty, value.as_str()) {
                return Ok(Typed::numeric(&text.parse()?));
            }
            if let Some(&ScalarValue::Int32(Some(integer))) = value.as_literal().filter(|_| value.ty.is_integer()) {
                return Ok(Typed::numeric(&i64::from(integer).into()));
            }
            if let Some((precision, scale)) = value.ty.digits() {
                return self.cast(value, &Type::known_scale(precision, scale), CastContext::Implicit);
            }
        }
        self.cast(value, to, CastContext::Implicit)
    }

    /// Makes a value of unknown type text, as happens when nothing else gives it a type.
    pub fn known(&mut self, value: Typed) -> Result<Typed> {
        if value.ty == Type::Unknown { self.cast(value, &Type::Text, CastContext::Implicit) } else { Ok(value) }
    }
}

/// A session at a time and in a zone that no real one has. What reads the same here depends on neither.
static ELSEWHERE: LazyLock<Arc<dyn Session>> = LazyLock::new(|| {
    let zone = TimeZone::from_setting("<-0713>+07:13").unwrap_or_else(|_| TimeZone::utc());
    Arc::new(DetachedSession::new(zone, 1))
});
