//! Runs a path over the text of a jsonb value, depth first. Every value is jsonb text, and most are slices of the target.
//!
//! An error of class 22, a data exception, is the data not fitting the path: it makes a predicate unknown, and a silent
//! call keeps it quiet. Any other error ends the call.

use std::borrow::Cow;
use std::cmp::Ordering;

use recursive::recursive;

use super::{LAST_LEVEL, Method, Node, Path, Predicate, Step, number};
use crate::form::parse_float;
use crate::json::document::{Document, Kind, quoted};
use crate::limits::check_length;
use crate::numeric::Rounding;
use crate::{Comparison, Error, Numeric, Result, Session, bail, error, text};

type Values<'a> = Vec<Cow<'a, str>>;

/// The values that were found before the end, or before a data exception.
pub(super) struct Found<'a> {
    pub values: Values<'a>,
    pub failure: Option<Error>,
}

impl Found<'_> {
    /// A lax path has its answer at the first value, whatever would have followed.
    pub fn exists(&self, is_strict: bool) -> Option<bool> {
        let has_any = !self.values.is_empty();
        (self.failure.is_none() || has_any && !is_strict).then_some(has_any)
    }
}

impl Path {
    pub fn evaluate<'a>(&'a self, target: &'a str, variables: &'a str, session: &'a dyn Session) -> Result<Found<'a>> {
        if Document(variables).kind() != Kind::Object {
            bail!(InvalidParameterValue, "\"vars\" argument is not an object");
        }
        let is_lax = !self.is_strict;
        Context { root: target, variables, current: target, last: 0, is_lax, is_forgiving: is_lax, session }
            .attempt(&self.node)
    }
}

#[derive(Clone, Copy)]
struct Context<'a> {
    root: &'a str,
    variables: &'a str,
    /// The values of `@` and `last`.
    current: &'a str,
    last: i64,
    is_lax: bool,
    /// A step that does not suit its value finds nothing: so in a lax path, and after `.**`.
    is_forgiving: bool,
    session: &'a dyn Session,
}

impl<'a> Context<'a> {
    fn attempt(self, node: &'a Node) -> Result<Found<'a>> {
        let mut values = Vec::new();
        match self.run(node, &[], &mut values) {
            Err(error) if !error.state.code().starts_with("22") => Err(error),
            outcome => Ok(Found { values, failure: outcome.err() }),
        }
    }

    /// The values of an operand. In a lax path, an array stands for its elements.
    fn operand(self, node: &'a Node) -> Result<Values<'a>> {
        let mut values = Vec::new();
        self.run(node, if self.is_lax { &[Step::EveryElement] } else { &[] }, &mut values).map(|()| values)
    }

    /// Takes each value of `node` through `steps`.
    #[recursive]
    fn run(self, node: &'a Node, steps: &'a [Step], out: &mut Values<'a>) -> Result<()> {
        let value = match node {
            Node::Root => self.root.into(),
            Node::Current => self.current.into(),
            Node::Last => self.last.to_string().into(),
            Node::Constant(text) => text.into(),
            Node::Variable(name) => match Document(self.variables).field(name) {
                Some(value) => value.0.into(),
                None => bail!(UndefinedObject, "could not find jsonpath variable \"{name}\""),
            },
            Node::Steps(start, first) if steps.is_empty() => return self.run(start, first, out),
            Node::Steps(start, first) => {
                let mut values = Vec::new();
                self.run(start, first, &mut values)?;
                return values.into_iter().try_for_each(|value| self.follow(value, steps, out));
            }
            Node::Sign { negates, operand } => {
                return self.operand(operand)?.iter().try_for_each(|value| match number(value) {
                    Some(value) => self.follow(if *negates { -&value } else { value }.to_string().into(), steps, out),
                    None => bail!(SqlJsonNumberNotFound, "operand of a unary jsonpath operator is not a numeric value"),
                });
            }
            Node::Arithmetic(left, operator, right) => self.arithmetic(left, *operator, right)?.to_string().into(),
            Node::Predicate(predicate) => {
                self.test(predicate)?.map_or("null", |it| if it { "true" } else { "false" }).into()
            }
        };
        self.follow(value, steps, out)
    }

    fn arithmetic(self, left: &'a Node, operator: char, right: &'a Node) -> Result<Numeric> {
        let single = |node, side| {
            only_number(&self.operand(node)?).ok_or_else(|| {
                error!(
                    SingletonSqlJsonItemRequired,
                    "{side} operand of jsonpath operator {operator} is not a single numeric value"
                )
            })
        };
        let (left, right) = (single(left, "left")?, single(right, "right")?);
        match operator {
            '+' => left.plus(&right),
            '-' => left.minus(&right),
            '*' => left.times(&right),
            '/' => left.divided_by(&right),
            _ => left.remainder(&right),
        }
    }

    #[recursive]
    fn follow(self, value: Cow<'a, str>, steps: &'a [Step], out: &mut Values<'a>) -> Result<()> {
        let Some((step, rest)) = steps.split_first() else {
            out.push(value);
            return check_length(out.len());
        };
        let value = match value {
            Cow::Borrowed(text) => Document(text),
            Cow::Owned(computed) => {
                let mut values = Vec::new();
                self.follow(computed.as_str().into(), steps, &mut values)?;
                out.extend(values.into_iter().map(|value| value.into_owned().into()));
                return Ok(());
            }
        };
        let takes_arrays = matches!(
            step,
            Step::EveryElement | Step::Elements(_) | Step::Descendants(..) | Step::Method(Method::Type | Method::Size)
        );
        if self.is_lax && value.kind() == Kind::Array && !takes_arrays {
            return value.elements().try_for_each(|element| self.step(element, step, rest, out));
        }
        self.step(value, step, rest, out)
    }

    fn step(self, value: Document<'a>, step: &'a Step, rest: &'a [Step], out: &mut Values<'a>) -> Result<()> {
        let mut next = |value: Document<'a>| self.follow(value.0.into(), rest, out);
        match (step, value.kind()) {
            (Step::Member(name), _) => match value.field(name) {
                Some(member) => next(member),
                None => self.unsuited(|| error!(SqlJsonMemberNotFound, "JSON value does not contain key \"{name}\"")),
            },
            (Step::EveryMember, Kind::Object) => value.members().try_for_each(|(_, member)| next(member)),
            (Step::EveryMember, _) => self.unsuited(|| {
                error!(SqlJsonObjectNotFound, "jsonpath wildcard member accessor can only be applied to an object")
            }),
            (Step::EveryElement | Step::Elements(_) | Step::Method(Method::Size), kind)
                if kind != Kind::Array && !self.is_lax =>
            {
                self.unsuited(|| {
                    error!(SqlJsonArrayNotFound, "jsonpath accessor {step} can only be applied to an array")
                })
            }
            (Step::EveryElement, _) => value.elements_or_self().try_for_each(next),
            (Step::Elements(ranges), _) => {
                self.session.check_cancelled()?;
                let elements: Vec<_> = value.elements_or_self().collect();
                ranges
                    .iter()
                    .try_for_each(|range| self.elements(&elements, range)?.iter().copied().try_for_each(&mut next))
            }
            (&Step::Descendants(first, last), _) => {
                Self { is_forgiving: true, ..self }.descend(value, 0, (first, last), rest, out)
            }
            (Step::Filter(predicate), _) => match (Self { current: value.0, ..self }).test(predicate)? {
                Some(true) => next(value),
                _ => Ok(()),
            },
            (Step::Method(method), _) => self.follow(method.apply(value)?.into(), rest, out),
        }
    }

    fn unsuited(self, error: impl FnOnce() -> Error) -> Result<()> {
        if self.is_forgiving { Ok(()) } else { Err(error()) }
    }

    fn elements<'e, T>(self, elements: &'e [T], (first, last): &'a (Node, Option<Node>)) -> Result<&'e [T]> {
        let length = elements.len() as i64;
        let subscript = |node| {
            let mut values = Vec::new();
            Self { last: length - 1, ..self }.run(node, &[], &mut values)?;
            let index = only_number(&values).and_then(|index| index.trunc(0).to_integer::<i32>("integer").ok());
            index
                .map(i64::from)
                .ok_or_else(|| error!(InvalidSqlJsonSubscript, "jsonpath array subscript is not a single integer"))
        };
        let first = subscript(first)?;
        let last = last.as_ref().map_or(Ok(first), subscript)?;
        if first < 0 || first > last || last >= length {
            self.unsuited(|| error!(InvalidSqlJsonSubscript, "jsonpath array subscript is out of bounds"))?;
        }
        Ok(elements.get(first.max(0) as usize..(last + 1).clamp(0, length) as usize).unwrap_or(&[]))
    }

    #[recursive]
    fn descend(
        self,
        value: Document<'a>,
        level: u32,
        (first, last): (u32, u32),
        rest: &'a [Step],
        out: &mut Values<'a>,
    ) -> Result<()> {
        self.session.check_cancelled()?;
        let is_leaf = level > 0 && value.kind().is_scalar();
        if level >= first || is_leaf && (first, last) == (LAST_LEVEL, LAST_LEVEL) {
            self.follow(value.0.into(), rest, out)?;
        }
        let mut children = value.elements().chain(value.members().map(|(_, member)| member)).filter(|_| level < last);
        children.try_for_each(|child| self.descend(child, level + 1, (first, last), rest, out))
    }

    /// `None` is unknown.
    #[recursive]
    fn test(self, predicate: &'a Predicate) -> Result<Option<bool>> {
        self.session.check_cancelled()?;
        let connect = |left, right, decisive| {
            let left = self.test(left)?;
            let right = if left == Some(decisive) { left } else { self.test(right)? };
            Ok(if right == Some(!decisive) { left } else { right })
        };
        match predicate {
            Predicate::And(left, right) => connect(left, right, false),
            Predicate::Or(left, right) => connect(left, right, true),
            Predicate::Not(inner) => Ok(self.test(inner)?.map(|truth| !truth)),
            Predicate::IsUnknown(inner) => Ok(Some(self.test(inner)?.is_none())),
            Predicate::Exists(node) => Ok(self.attempt(node)?.exists(!self.is_lax)),
            Predicate::Compare(left, comparison, right) => {
                let Some((lefts, rights)) = self.tested(left)?.zip(self.tested(right)?) else { return Ok(None) };
                Ok(self.any(lefts.iter().flat_map(|left| rights.iter().map(|right| compare(left, *comparison, right)))))
            }
            Predicate::StartsWith(operand, prefix) => {
                let (Some(values), prefixes) = (self.tested(operand)?, self.attempt(prefix)?.values) else {
                    return Ok(None);
                };
                Ok(self.any(values.iter().map(|value| Some(string(value)?.starts_with(&*string(prefixes.first()?)?)))))
            }
            Predicate::LikeRegex { operand, pattern, flags } => {
                let Some(values) = self.tested(operand)? else { return Ok(None) };
                let truths =
                    values.iter().map(|value| string(value).map(|text| like_regex(&text, pattern, flags)).transpose());
                Ok(self.any(truths.collect::<Result<Vec<_>>>()?))
            }
        }
    }

    /// The values of a predicate's operand, unless it meets a data exception.
    fn tested(self, node: &'a Node) -> Result<Option<Values<'a>>> {
        match self.operand(node) {
            Err(error) if error.state.code().starts_with("22") => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Whether any is true. In a lax path one that is true outweighs one that is unknown, and in a strict one it does not.
    fn any(self, truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
        let (decisive, mut answer) = (self.is_lax.then_some(true), Some(false));
        for truth in truths.into_iter().filter(|truth| *truth != Some(false)) {
            if truth == decisive {
                return truth;
            }
            answer = truth;
        }
        answer
    }
}

impl Method {
    fn apply(self, value: Document) -> Result<String> {
        let not_numeric = || {
            error!(
                NonNumericSqlJsonItem,
                "jsonpath item method .{}() can only be applied to a numeric value",
                self.name()
            )
        };
        let numeric = || number(value.0).ok_or_else(not_numeric);
        let result = match self {
            Self::Type => return Ok(quoted(value.kind().name())),
            Self::Size => return Ok(value.elements_or_self().count().to_string()),
            Self::Abs => numeric()?.abs(),
            Self::Floor => numeric()?.rescale(0, Rounding::Down),
            Self::Ceiling => numeric()?.rescale(0, Rounding::Up),
            Self::Double => {
                let float = parse_float::<f64>(&value.unquoted()?)
                    .ok()
                    .filter(|float| float.is_finite())
                    .ok_or_else(not_numeric)?;
                number(value.0).unwrap_or_else(|| Numeric::from_f64(float, f64::DIGITS as usize))
            }
        };
        Ok(result.to_string())
    }
}

fn only_number(values: &[Cow<str>]) -> Option<Numeric> {
    if let [only] = values { number(only) } else { None }
}

fn string(value: &str) -> Option<Cow<'_, str>> {
    (Document(value).kind() == Kind::String).then(|| Document(value).unquoted().ok())?
}

/// Only scalars of one kind compare, but null differs from everything else.
fn compare(left: &str, comparison: Comparison, right: &str) -> Option<bool> {
    let order = match (Document(left).kind(), Document(right).kind()) {
        (Kind::Null, Kind::Null) => Ordering::Equal,
        (Kind::Null, _) | (_, Kind::Null) => return Some(comparison == Comparison::NotEqual),
        (Kind::Boolean, Kind::Boolean) => left.cmp(right),
        (Kind::Number, _) => number(left)?.cmp(&number(right)?),
        _ => string(left)?.cmp(&string(right)?),
    };
    Some(match comparison {
        Comparison::Equal | Comparison::NotDistinct => order.is_eq(),
        Comparison::NotEqual | Comparison::Distinct => order.is_ne(),
        Comparison::Less => order.is_lt(),
        Comparison::LessOrEqual => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::GreaterOrEqual => order.is_ge(),
    })
}

/// The flags are XQuery's, where a dot does not match a line break unless `s` says so.
pub(super) fn like_regex(value: &str, pattern: &str, flags: &str) -> Result<bool> {
    let line_breaks = match (flags.contains('s'), flags.contains('m')) {
        (true, true) => "w",
        (true, false) => "s",
        (false, true) => "n",
        (false, false) => "p",
    };
    text::regexp_like(value, pattern, &(flags.replace(['s', 'm', 'x'], "") + line_breaks))
}
