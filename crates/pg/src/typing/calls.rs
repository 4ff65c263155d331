//! Calls of operators and functions: choosing the overload, casting the arguments, and building the expression.

use crate::cast::{self, CastContext};
use crate::compare::Comparison;
use crate::routine::resolve::{self, Choice, Resolved};
use crate::routine::{Function, Implementation};
use crate::{Call, Error, Result, Routine, RoutineKind, Type, Typed, Typing, bail, error};

/// Functions that PostgreSQL has and Bennu does not, so that calling one is not mistaken for a slip.
const UNSUPPORTED: &str = include_str!("unsupported.txt");

/// A call of a set-returning function.
pub struct RowSet {
    /// For each input row, an array of the rows to unnest; NULL for none. Its elements are records if there are several
    /// columns.
    pub rows: Typed,
    /// The name of the only column, if the function gives it one.
    pub column: Option<&'static str>,
}

impl Typing {
    /// Whether some routine of this kind has this name.
    pub fn has(&self, kind: RoutineKind, name: &str) -> bool {
        self.routines.named(name).iter().any(|routine| routine.kind == kind)
    }

    /// A binary operator, by PostgreSQL's symbol: `+`, `<>`, `||`, `~~` and so on.
    pub fn operator(&mut self, symbol: &str, left: Typed, right: Typed) -> Result<Typed> {
        match Comparison::from_symbol(symbol) {
            Some(comparison) => self.compare(comparison, left, right),
            None => self.apply_operator(symbol, vec![left, right]),
        }
    }

    pub fn prefix_operator(&mut self, symbol: &str, operand: Typed) -> Result<Typed> {
        self.apply_operator(symbol, vec![operand])
    }

    fn apply_operator(&mut self, symbol: &str, operands: Vec<Typed>) -> Result<Typed> {
        let resolved = self.resolve_operator(symbol, &types_of(&operands))?;
        self.apply(resolved, operands)
    }

    /// A plain function, COALESCE, NULLIF, GREATEST and LEAST among them. A type's name may serve as a cast to it.
    pub fn function(&mut self, name: &str, mut arguments: Vec<Typed>) -> Result<Typed> {
        match self.resolve(RoutineKind::Scalar, name, &types_of(&arguments)) {
            Ok(resolved) => self.apply(resolved, arguments),
            Err(error) => match (Type::from_name(name, &[]), arguments.pop()) {
                (Ok(ty), Some(value))
                    if arguments.is_empty()
                        && ty.name() == name
                        && cast::exists(&value.ty, &ty, CastContext::Explicit) =>
                {
                    self.cast(value, &ty, CastContext::Explicit)
                }
                _ => Err(error),
            },
        }
    }

    /// The types that an operator or a plain function takes these arguments as, if it can take them.
    pub fn parameters_for(&self, name: &str, arguments: &[Type]) -> Option<Vec<Type>> {
        let resolved = match name.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            true => self.resolve(RoutineKind::Scalar, name, arguments),
            false => self.resolve_operator(name, arguments),
        };
        resolved.ok().map(|resolved| resolved.parameters)
    }

    pub fn set_function(&mut self, name: &str, arguments: Vec<Typed>) -> Result<RowSet> {
        let resolved = self.resolve(RoutineKind::SetReturning, name, &types_of(&arguments))?;
        let column = resolved.routine.column;
        let rows = self.apply(Resolved { result: resolved.result.array(), ..resolved }, arguments)?;
        Ok(RowSet { rows, column })
    }

    /// Puts arguments that were given as `name => value` in their places, with defaults in the gaps.
    pub fn place_arguments(
        &self,
        name: &str,
        mut placed: Vec<Typed>,
        mut named: Vec<(String, Typed)>,
    ) -> Result<Vec<Typed>> {
        if named.is_empty() {
            return Ok(placed);
        }
        let undefined = || error!(UndefinedFunction, "function {name} does not take these named arguments");
        let has_names =
            |routine: &&Routine| named.iter().all(|(name, _)| routine.parameter_names.contains(&name.as_str()));
        let routine = self.routines.named(name).iter().find(has_names).ok_or_else(undefined)?;
        let required = routine.parameters.len() - routine.defaults.len();
        for (index, parameter) in routine.parameter_names.iter().enumerate().skip(placed.len()) {
            placed.push(match named.iter().position(|(name, _)| name == parameter) {
                Some(found) => named.swap_remove(found).1,
                None => Typed::unknown(routine.defaults[index.checked_sub(required).ok_or_else(undefined)?]),
            });
        }
        if let Some((repeated, _)) = named.first() {
            bail!(SyntaxError, "argument name \"{repeated}\" used more than once");
        }
        Ok(placed)
    }

    /// A call of a kernel that is in no table, for expressions with their own syntax. Calls with the same name and
    /// types are taken to be equal, so the name must tell apart anything that the closure captures.
    pub fn kernel(
        &self,
        name: impl Into<String>,
        arguments: Vec<Typed>,
        result: Type,
        kernel: impl Fn(&Call) -> Result<arrow::array::ArrayRef> + Send + Sync + 'static,
    ) -> Typed {
        let (arguments, types) = arguments.into_iter().map(|argument| (argument.expr, argument.ty)).unzip();
        Function::new(name, types, result, &self.session, std::sync::Arc::new(kernel)).call_or_fold(arguments)
    }

    pub(crate) fn resolve_operator(&self, symbol: &str, operands: &[Type]) -> Result<Resolved<'static>> {
        let overloads = self.routines.named(Comparison::from_symbol(symbol).map_or(symbol, |_| "="));
        let spelling = || match operands {
            [left, right] => format!("{} {symbol} {}", left.plain(), right.plain()),
            _ => format!("{symbol} {}", list(operands)),
        };
        match resolve::choose(overloads.iter(), operands, true) {
            Choice::One(routine) => routine.instantiate(operands),
            Choice::None => Err(undefined("operator", format!("operator does not exist: {}", spelling()))),
            Choice::Ambiguous => Err(ambiguous("operator", format!("operator is not unique: {}", spelling()))),
        }
    }

    pub(crate) fn resolve(&self, kind: RoutineKind, name: &str, arguments: &[Type]) -> Result<Resolved<'static>> {
        let overloads = self.routines.named(name).iter().filter(|routine| routine.kind == kind);
        let spelling = || format!("function {name}({})", list(arguments));
        match resolve::choose(overloads, arguments, false) {
            Choice::One(routine) => routine.instantiate(arguments),
            Choice::None if UNSUPPORTED.split_whitespace().any(|known| known == name) => {
                Err(Error::unsupported(format_args!("function {name}")))
            }
            Choice::None => Err(undefined("function", format!("{} does not exist", spelling()))),
            Choice::Ambiguous => Err(ambiguous("function", format!("{} is not unique", spelling()))),
        }
    }

    /// Casts arguments to an overload's parameters, and adds the defaults of those left out.
    pub(crate) fn fit_arguments(&mut self, resolved: &Resolved, arguments: Vec<Typed>) -> Result<Vec<Typed>> {
        let routine = resolved.routine;
        let missing = routine.parameters.len().saturating_sub(arguments.len());
        let defaults = routine.defaults[routine.defaults.len() - missing..].iter().map(|text| Typed::unknown(*text));
        let parameters = resolved.parameters.iter().chain(&routine.parameters[routine.parameters.len() - missing..]);
        let fit = |(index, (argument, parameter)): (usize, (Typed, &Type))| match parameter {
            // A rewrite of `"any"` may want to choose the type itself.
            Type::Unknown if !matches!(routine.implementation, Implementation::Kernel(_)) => Ok(argument),
            Type::Unknown => self.known(argument),
            // A polymorphic parameter must have exactly the Arrow form of its fellows and of the result.
            _ if routine.parameter(index) != parameter => self.cast(argument, parameter, CastContext::Implicit),
            _ => self.coerce(argument, parameter),
        };
        arguments.into_iter().chain(defaults).zip(parameters).enumerate().map(fit).collect()
    }

    fn apply(&mut self, resolved: Resolved, arguments: Vec<Typed>) -> Result<Typed> {
        let arguments = self.fit_arguments(&resolved, arguments)?;
        let Resolved { routine, result, .. } = resolved;
        match &routine.implementation {
            Implementation::Kernel(kernel) => {
                let (arguments, types) = arguments.into_iter().map(|argument| (argument.expr, argument.ty)).unzip();
                let function = Function::new(routine.name, types, result, &self.session, kernel.clone());
                // Not folded here: a large result would stay in memory for as long as the statement is cached.
                Ok(function.with_volatility(routine.volatility).call(arguments))
            }
            Implementation::Rewrite(rewrite) => rewrite(self, arguments, result),
            Implementation::Aggregator(_) => Err(Error::internal(format_args!("{} is an aggregate", routine.name))),
        }
    }
}

pub(crate) fn types_of(values: &[Typed]) -> Vec<Type> {
    values.iter().map(|value| value.ty.clone()).collect()
}

/// The arguments of a rewrite whose declaration fixes their number.
pub(crate) fn exactly<T, const COUNT: usize>(arguments: Vec<T>) -> Result<[T; COUNT]> {
    arguments.try_into().map_err(|_| Error::internal("a routine's implementation does not match its declaration"))
}

fn list(types: &[Type]) -> String {
    types.iter().map(|ty| ty.plain().to_string()).collect::<Vec<_>>().join(", ")
}

fn undefined(noun: &str, message: String) -> Error {
    error!(UndefinedFunction, "{message}").with_hint(format!(
        "No {noun} matches the given name and argument types. You might need to add explicit type casts."
    ))
}

fn ambiguous(noun: &str, message: String) -> Error {
    error!(AmbiguousFunction, "{message}")
        .with_hint(format!("Could not choose a best candidate {noun}. You might need to add explicit type casts."))
}
