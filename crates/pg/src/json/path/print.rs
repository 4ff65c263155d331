//! Writes a path as PostgreSQL does. Invariant: the text parses to a path that means the same.

use std::fmt::{Display, Formatter, Result};

use recursive::recursive;

use super::{LAST_LEVEL, Node, Path, Predicate, Step, number};
use crate::Comparison;
use crate::json::document::quoted;

/// How tightly an operator holds its operands.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Sign,
    Whole,
}

/// Something that is in parentheses unless its own binding, the second field, is tighter than that around it.
struct Within<'a>(&'a dyn Display, Binding, Binding);

impl Display for Within<'_> {
    #[recursive]
    fn fmt(&self, out: &mut Formatter) -> Result {
        let Self(inner, own, around) = self;
        if own > around { inner.fmt(out) } else { write!(out, "({inner})") }
    }
}

impl Display for Path {
    fn fmt(&self, out: &mut Formatter) -> Result {
        write!(out, "{}{}", if self.is_strict { "strict " } else { "" }, self.node.within(Binding::Sign))
    }
}

impl Node {
    fn binding(&self) -> Binding {
        match self {
            Self::Arithmetic(_, '+' | '-', _) => Binding::Sum,
            Self::Arithmetic(..) => Binding::Product,
            Self::Sign { .. } => Binding::Sign,
            Self::Predicate(predicate) => predicate.binding(),
            _ => Binding::Whole,
        }
    }

    fn within(&self, around: Binding) -> Within<'_> {
        Within(self, self.binding(), around)
    }
}

impl Display for Node {
    #[recursive]
    fn fmt(&self, out: &mut Formatter) -> Result {
        let own = self.binding();
        match self {
            Self::Root => out.write_str("$"),
            Self::Current => out.write_str("@"),
            Self::Last => out.write_str("last"),
            Self::Variable(name) => write!(out, "${}", quoted(name)),
            Self::Constant(text) => out.write_str(text),
            Self::Steps(start, steps) => {
                let is_number = matches!(&**start, Self::Constant(text) if number(text).is_some());
                start.within(if is_number { Binding::Whole } else { Binding::Sign }).fmt(out)?;
                steps.iter().try_for_each(|step| step.fmt(out))
            }
            Self::Sign { negates, operand } => {
                write!(out, "{}{}", if *negates { '-' } else { '+' }, operand.within(own))
            }
            Self::Arithmetic(left, operator, right) => {
                write!(out, "{} {operator} {}", left.within(own), right.within(own))
            }
            Self::Predicate(predicate) => predicate.fmt(out),
        }
    }
}

impl Display for Step {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let level = |level: u32| if level == LAST_LEVEL { "last".to_owned() } else { level.to_string() };
        match self {
            Self::Member(name) => write!(out, ".{}", quoted(name)),
            Self::EveryMember => out.write_str(".*"),
            Self::EveryElement => out.write_str("[*]"),
            Self::Elements(ranges) => {
                for (index, (first, last)) in ranges.iter().enumerate() {
                    write!(out, "{}{first}", if index == 0 { '[' } else { ',' })?;
                    last.iter().try_for_each(|last| write!(out, " to {last}"))?;
                }
                out.write_str("]")
            }
            Self::Descendants(0, LAST_LEVEL) => out.write_str(".**"),
            Self::Descendants(first, last) if first == last => write!(out, ".**{{{}}}", level(*first)),
            Self::Descendants(first, last) => write!(out, ".**{{{} to {}}}", level(*first), level(*last)),
            Self::Filter(predicate) => write!(out, "?({predicate})"),
            Self::Method(method) => write!(out, ".{}()", method.name()),
        }
    }
}

impl Predicate {
    fn binding(&self) -> Binding {
        match self {
            Self::Or(..) => Binding::Or,
            Self::And(..) => Binding::And,
            Self::Compare(..) | Self::StartsWith(..) | Self::LikeRegex { .. } => Binding::Comparison,
            _ => Binding::Whole,
        }
    }

    fn within(&self, around: Binding) -> Within<'_> {
        Within(self, self.binding(), around)
    }
}

impl Display for Predicate {
    #[recursive]
    fn fmt(&self, out: &mut Formatter) -> Result {
        let own = self.binding();
        match self {
            Self::And(left, right) => write!(out, "{} && {}", left.within(own), right.within(own)),
            Self::Or(left, right) => write!(out, "{} || {}", left.within(own), right.within(own)),
            Self::Not(inner) => write!(out, "!({inner})"),
            Self::IsUnknown(inner) => write!(out, "({inner}) is unknown"),
            Self::Exists(node) => write!(out, "exists ({node})"),
            Self::Compare(left, Comparison::Equal, right) => write!(out, "{left} == {right}"),
            Self::Compare(left, Comparison::NotEqual, right) => write!(out, "{left} != {right}"),
            Self::Compare(left, comparison, right) => write!(out, "{left} {} {right}", comparison.symbol()),
            Self::StartsWith(left, right) => write!(out, "{left} starts with {right}"),
            Self::LikeRegex { operand, pattern, flags } => {
                write!(out, "{} like_regex {}", operand.within(Binding::Sign), quoted(pattern))?;
                if flags.is_empty() { Ok(()) } else { write!(out, " flag \"{flags}\"") }
            }
        }
    }
}
