//! The common type of values that end up in one column: UNION, CASE, VALUES, ARRAY, COALESCE and the like.

use datafusion::logical_expr::Expr;

use crate::cast::{self, CastContext};
use crate::{Modifier, Result, Type, Typed, Typing, bail, error};

impl Typing {
    /// The type that values of all these types take together. `construct` names their place in messages, as in "UNION".
    pub fn common_type<'a>(&self, construct: &str, types: impl IntoIterator<Item = &'a Type>) -> Result<Type> {
        let types: Vec<&Type> = types.into_iter().collect();
        let common = common_type(types.iter().copied()).map_err(|(first, second)| {
            error!(DatatypeMismatch, "{construct} types {first} and {second} cannot be matched")
        })?;
        if let Some(odd) = types.iter().find(|ty| !cast::exists(ty, &common, CastContext::Implicit)) {
            bail!(CannotCoerce, "{construct} could not convert type {} to {}", odd.plain(), common.plain());
        }
        Ok(common)
    }

    /// Casts values to their common type, which it also returns.
    pub fn unify(&mut self, construct: &str, values: Vec<Typed>) -> Result<(Vec<Expr>, Type)> {
        // A NULL fits any type, so it need not cost a numeric its decimal form.
        let is_null =
            |value: &&Typed| value.ty == Type::Unknown && value.as_literal().is_some_and(|value| value.is_null());
        let common =
            self.common_type(construct, values.iter().filter(|value| !is_null(value)).map(|value| &value.ty))?;
        let common = if values.iter().any(|value| is_null(&value)) { common.computed() } else { common };
        let cast = |value| Ok(self.cast(value, &common, CastContext::Implicit)?.expr);
        Ok((values.into_iter().map(cast).collect::<Result<_>>()?, common))
    }
}

/// The common type, or the first two types that have none. A modifier survives only if every value has it.
pub(crate) fn common_type<'a>(types: impl IntoIterator<Item = &'a Type>) -> Result<Type, (Type, Type)> {
    let mut common: Option<Type> = None;
    let mut has_unknown = false;
    for ty in types {
        common = match common {
            _ if *ty == Type::Unknown => {
                has_unknown = true;
                continue;
            }
            Some(common) if common == *ty => Some(common),
            Some(common) => Some(common_of_two(&common, ty).ok_or_else(|| (common.plain(), ty.plain()))?),
            None => Some(ty.clone()),
        };
    }
    Ok(match common {
        None => Type::Text,
        Some(common) if has_unknown || common.modifier() == Some(Modifier::Unsigned) => common.plain(),
        Some(common) => common,
    })
}

fn common_of_two(first: &Type, second: &Type) -> Option<Type> {
    if let (Some((first_precision, scale)), Some((second_precision, second_scale))) = (first.digits(), second.digits())
        && scale == second_scale
        && !(first.is_integer() && second.is_integer())
    {
        return Some(Type::known_scale(first_precision.max(second_precision), scale));
    }
    match (first.base(), second.base()) {
        (Type::Array(first), Type::Array(second)) => common_of_two(first, second).map(Type::array),
        (Type::Record(first), Type::Record(second)) if first.len() == second.len() => {
            let field = |((name, first), (_, second)): (&(String, Type), &(String, Type))| {
                Some((name.clone(), common_type([first, second]).ok()?))
            };
            first.iter().zip(second.iter()).map(field).collect::<Option<_>>().map(Type::Record)
        }
        (first, second) if first.category() != second.category() => None,
        (first, second) => {
            let converts = |from, to| cast::exists(from, to, CastContext::Implicit);
            let second_is_wider = !first.is_preferred() && converts(first, second) && !converts(second, first);
            Some(if second_is_wider { second } else { first }.plain())
        }
    }
}
