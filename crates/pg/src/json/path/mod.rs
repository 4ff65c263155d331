//! SQL/JSON paths: the type `jsonpath`, the `jsonb_path_` functions, and the operators `@?` and `@@`.
//!
//! A path is held as the text that PostgreSQL would print for it, and parsed once for all the rows that it meets.

mod evaluate;
mod parse;
mod print;
mod tokens;

use std::rc::Rc;

use super::document::{Document, Kind};
use crate::Type::{Bool, JsonPath, Jsonb};
use crate::limits::join;
use crate::routine::Recent;
use crate::{Call, Comparison, Numeric, Result, Routines, Type, bail};
use evaluate::Found;

struct Path {
    /// A lax path looks inside arrays unasked, and finds nothing where a strict one fails.
    is_strict: bool,
    node: Node,
}

/// Something that gives a sequence of values.
enum Node {
    Root,
    Current,
    Last,
    Variable(String),
    /// A scalar, as jsonb text.
    Constant(String),
    Steps(Box<Node>, Vec<Step>),
    Sign {
        negates: bool,
        operand: Box<Node>,
    },
    Arithmetic(Box<Node>, char, Box<Node>),
    Predicate(Box<Predicate>),
}

enum Step {
    Member(String),
    EveryMember,
    EveryElement,
    /// Subscripts, each perhaps the start of a range.
    Elements(Vec<(Node, Option<Node>)>),
    /// `.**`, between two depths. [`LAST_LEVEL`] stands for `last`.
    Descendants(u32, u32),
    Filter(Predicate),
    Method(Method),
}

const LAST_LEVEL: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Type,
    Size,
    Double,
    Abs,
    Floor,
    Ceiling,
}

impl Method {
    const ALL: [Self; 6] = [Self::Type, Self::Size, Self::Double, Self::Abs, Self::Floor, Self::Ceiling];

    fn name(self) -> &'static str {
        ["type", "size", "double", "abs", "floor", "ceiling"][self as usize]
    }
}

/// Something that is true, false or unknown.
enum Predicate {
    And(Box<Predicate>, Box<Predicate>),
    Or(Box<Predicate>, Box<Predicate>),
    Not(Box<Predicate>),
    IsUnknown(Box<Predicate>),
    Exists(Node),
    Compare(Node, Comparison, Node),
    StartsWith(Node, Node),
    LikeRegex { operand: Node, pattern: String, flags: String },
}

/// jsonpath's input: checks the text and gives its normal form.
pub(crate) fn normalize_path(text: &str) -> Result<String> {
    Ok(Path::parse(text)?.to_string())
}

pub(super) fn register(routines: &mut Routines) {
    const NAMES: &[&str] = &["target", "path", "vars", "silent"];
    const DEFAULTS: &[&str] = &["{}", "false"];
    const PARAMETERS: [Type; 4] = [Jsonb, JsonPath, Jsonb, Bool];
    routines.function("jsonb_path_exists", PARAMETERS, Bool).named(NAMES).defaults(DEFAULTS).rows(exists);
    routines.function("jsonb_path_match", PARAMETERS, Bool).named(NAMES).defaults(DEFAULTS).rows(matches);
    routines.set_function("jsonb_path_query", PARAMETERS, Jsonb).named(NAMES).defaults(DEFAULTS).rows(query);
    routines.function("jsonb_path_query_first", PARAMETERS, Jsonb).named(NAMES).defaults(DEFAULTS).rows(
        |call: &Call, target: &str, path: &str, variables: &str, silent: bool| {
            query(call, target, path, variables, silent).map(|values| values.into_iter().next())
        },
    );
    routines.function("jsonb_path_query_array", PARAMETERS, Jsonb).named(NAMES).defaults(DEFAULTS).rows(
        |call: &Call, target: &str, path: &str, variables: &str, silent: bool| -> Result<String> {
            Ok(format!("[{}]", join(query(call, target, path, variables, silent)?, ", ")?))
        },
    );
    for (symbol, test) in [("@?", exists as fn(&Call, &str, &str, &str, bool) -> _), ("@@", matches)] {
        routines
            .function(symbol, [Jsonb, JsonPath], Bool)
            .rows(move |call: &Call, target: &str, path: &str| test(call, target, path, "{}", true));
    }
}

fn parsed(text: &str) -> Result<Rc<Path>> {
    thread_local!(static PATHS: Recent<Path> = const { Recent::new() });
    PATHS.with(|paths| paths.get(text, (), || Path::parse(text)))
}

fn query(call: &Call, target: &str, path: &str, variables: &str, silent: bool) -> Result<Vec<String>> {
    match parsed(path)?.evaluate(target, variables, call.session().as_ref())? {
        Found { failure: Some(error), .. } if !silent => Err(error),
        Found { values, .. } => Ok(values.into_iter().map(Into::into).collect()),
    }
}

fn exists(call: &Call, target: &str, path: &str, variables: &str, silent: bool) -> Result<Option<bool>> {
    let path = parsed(path)?;
    let found = path.evaluate(target, variables, call.session().as_ref())?;
    match (found.exists(path.is_strict), found.failure) {
        (None, Some(error)) if !silent => Err(error),
        (answer, _) => Ok(answer),
    }
}

fn matches(call: &Call, target: &str, path: &str, variables: &str, silent: bool) -> Result<Option<bool>> {
    match query(call, target, path, variables, silent)?.as_slice() {
        [only] if Document(only).kind() == Kind::Boolean => Ok(Some(only == "true")),
        [only] if Document(only).kind() == Kind::Null => Ok(None),
        _ if silent => Ok(None),
        _ => bail!(SingletonSqlJsonItemRequired, "single boolean result is expected"),
    }
}

fn number(value: &str) -> Option<Numeric> {
    (Document(value).kind() == Kind::Number).then(|| value.parse().ok())?
}
