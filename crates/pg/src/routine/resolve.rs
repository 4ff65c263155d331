//! Overload resolution, as the chapter "Type Conversion" of PostgreSQL's manual describes it.
//!
//! It works on types alone: the caller casts the arguments to the types that come out.

use super::Routine;
use crate::cast::{self, CastContext};
use crate::typing::common_type;
use crate::{Category, Result, Type, bail};

/// An overload, with the type that each argument must take and the type of the result.
pub(crate) struct Resolved<'a> {
    pub routine: &'a Routine,
    pub parameters: Vec<Type>,
    pub result: Type,
}

pub(crate) enum Choice<'a> {
    None,
    One(&'a Routine),
    Ambiguous,
}

impl Routine {
    /// The declared type of an argument.
    pub(crate) fn parameter(&self, index: usize) -> &Type {
        &self.parameters[index.min(self.parameters.len() - 1)]
    }

    fn takes(&self, count: usize) -> bool {
        count + self.defaults.len() >= self.parameters.len() && (self.variadic || count <= self.parameters.len())
    }

    /// Replaces the polymorphic types of the signature by what these arguments make them.
    pub(crate) fn instantiate(&self, arguments: &[Type]) -> Result<Resolved<'_>> {
        let Some(bound) = Polymorphs::of(self, arguments) else {
            bail!(DatatypeMismatch, "arguments of {} are not all alike", self.name);
        };
        let parameter = |(index, argument): (usize, &Type)| match self.parameter(index) {
            Type::Any | Type::AnyRecord => Ok(argument.clone()),
            // A vector stays one, so that the routine can tell where its subscripts start.
            Type::AnyArray if argument.lower_bound() == 0 => Ok(argument.clone()),
            declared => bound.substitute(declared),
        };
        let parameters = arguments.iter().enumerate().map(parameter).collect::<Result<_>>()?;
        Ok(Resolved { routine: self, parameters, result: bound.substitute(&self.result)? })
    }
}

/// What the two families of polymorphic types stand for in one call.
struct Polymorphs {
    element: Option<Type>,
    compatible: Type,
}

impl Polymorphs {
    fn of(routine: &Routine, arguments: &[Type]) -> Option<Self> {
        let (mut elements, mut compatibles) = (Vec::new(), Vec::new());
        for (index, argument) in arguments.iter().enumerate() {
            match routine.parameter(index) {
                Type::AnyElement | Type::AnyNonArray | Type::AnyArray if *argument == Type::Unknown => {
                    elements.push(argument)
                }
                Type::AnyCompatibleArray if *argument == Type::Unknown => compatibles.push(argument),
                Type::AnyNonArray if argument.element().is_some() => return None,
                Type::AnyElement | Type::AnyNonArray => elements.push(argument),
                Type::AnyArray => elements.push(argument.element()?),
                Type::AnyCompatible => compatibles.push(argument),
                Type::AnyCompatibleArray => compatibles.push(argument.element()?),
                _ => {}
            }
        }
        let mut known = elements.iter().filter(|ty| ***ty != Type::Unknown).map(|ty| ty.plain());
        let first = known.next();
        if known.any(|other| Some(other) != first) {
            return None;
        }
        let element = first.and_then(|_| Some(common_type(elements).ok()?.computed()));
        let compatible = common_type(compatibles.iter().copied()).ok()?.computed();
        let all_convert = compatibles.iter().all(|ty| cast::exists(ty, &compatible, CastContext::Implicit));
        all_convert.then_some(Self { element, compatible })
    }

    fn substitute(&self, declared: &Type) -> Result<Type> {
        Ok(match (declared, &self.element) {
            (Type::AnyElement | Type::AnyNonArray, Some(element)) => element.clone(),
            (Type::AnyArray, Some(element)) => element.clone().array(),
            (Type::AnyElement | Type::AnyNonArray | Type::AnyArray, None) => {
                bail!(DatatypeMismatch, "could not determine polymorphic type because input has type unknown")
            }
            (Type::AnyCompatible, _) => self.compatible.clone(),
            (Type::AnyCompatibleArray, _) => self.compatible.clone().array(),
            (Type::Record(fields), _) => {
                let field = |(name, ty): &(String, Type)| Ok((name.clone(), self.substitute(ty)?));
                Type::Record(fields.iter().map(field).collect::<Result<_>>()?)
            }
            _ => declared.clone(),
        })
    }
}

fn accepts(routine: &Routine, arguments: &[Type]) -> bool {
    let mut is_polymorphic = false;
    let each_converts = arguments.iter().enumerate().all(|(index, argument)| match routine.parameter(index) {
        Type::AnyRecord => matches!(argument, Type::Record(_)),
        Type::Any => true,
        Type::AnyElement | Type::AnyArray | Type::AnyNonArray | Type::AnyCompatible | Type::AnyCompatibleArray => {
            is_polymorphic = true;
            true
        }
        declared => cast::exists(argument, declared, CastContext::Implicit),
    });
    each_converts && (!is_polymorphic || Polymorphs::of(routine, arguments).is_some())
}

/// Picks among overloads. For a binary operator, an unknown operand is first taken to be of the other's type.
pub(crate) fn choose<'a>(
    overloads: impl Iterator<Item = &'a Routine>,
    arguments: &[Type],
    is_operator: bool,
) -> Choice<'a> {
    let arguments: Vec<Type> = arguments.iter().map(Type::plain).collect();
    let mut candidates: Vec<&Routine> = overloads.filter(|routine| routine.takes(arguments.len())).collect();

    let assumed = match arguments.as_slice() {
        [Type::Unknown, known] | [known, Type::Unknown] if is_operator => &[known.clone(), known.clone()],
        all => all,
    };
    if let Some(exact) = candidates.iter().find(|routine| routine.parameters == assumed) {
        return Choice::One(exact);
    }

    candidates.retain(|routine| accepts(routine, &arguments));
    if candidates.is_empty() {
        return Choice::None;
    }
    let known = || arguments.iter().enumerate().filter(|(_, argument)| **argument != Type::Unknown);
    keep_best(&mut candidates, |routine| known().filter(|(index, ty)| routine.parameter(*index) == *ty).count());
    keep_best(&mut candidates, |routine| {
        let suits = |declared: &Type, ty: &Type| {
            declared == ty || declared.is_preferred() && declared.category() == ty.category()
        };
        known().filter(|(index, ty)| suits(routine.parameter(*index), ty)).count()
    });
    if candidates.len() > 1 {
        narrow_by_unknown_categories(&mut candidates, &arguments);
    }
    if candidates.len() > 1
        && let Some((_, first)) = known().next()
        && known().all(|(_, ty)| ty == first)
    {
        let all_alike = vec![first.clone(); arguments.len()];
        candidates.retain(|routine| accepts(routine, &all_alike));
    }
    match candidates.as_slice() {
        [only] => Choice::One(only),
        _ => Choice::Ambiguous,
    }
}

fn keep_best(candidates: &mut Vec<&Routine>, score: impl Fn(&Routine) -> usize) {
    if candidates.len() > 1 {
        let best = candidates.iter().map(|routine| score(routine)).max();
        candidates.retain(|routine| Some(score(routine)) == best);
    }
}

/// Takes each unknown argument for a string if any candidate does, or else for the one category that they all want.
fn narrow_by_unknown_categories(candidates: &mut Vec<&Routine>, arguments: &[Type]) {
    let mut narrowed = candidates.clone();
    for index in (0..arguments.len()).filter(|&index| arguments[index] == Type::Unknown) {
        let declared = || candidates.iter().map(|routine| routine.parameter(index));
        let category = match candidates[0].parameter(index).category() {
            _ if declared().any(|ty| ty.category() == Category::String) => Category::String,
            first if declared().all(|ty| ty.category() == first) => first,
            _ => return,
        };
        let has_preferred = declared().any(|ty| ty.category() == category && ty.is_preferred());
        narrowed.retain(|routine| {
            let ty = routine.parameter(index);
            ty.category() == category && (ty.is_preferred() || !has_preferred)
        });
    }
    if !narrowed.is_empty() {
        *candidates = narrowed;
    }
}
