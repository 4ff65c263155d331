//! Stored expressions as PostgreSQL prints them, since migration tools compare that text with what they expect.
//!
//! ```text
//! written   price between 0 and 9.5 or code in ('a', 'b')
//! plain     (((price >= (0)::numeric) AND (price <= 9.5)) OR (code = ANY (ARRAY['a'::text, 'b'::text])))
//! pretty    price >= 0::numeric AND price <= 9.5 OR (code = ANY (ARRAY['a'::text, 'b'::text]))
//! ```
//!
//! Invariant: each cast that is added is one that binding would make anyway. Rarer forms stay as they were written.

use bennu_pg::text::quote_identifier;
use bennu_pg::{Category, Comparison, Reg, Result, Type};
use recursive::recursive;
use sqlparser::ast::{
    self, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator, Value,
};

use super::type_name;
use crate::bind::{Binder, Clause, Scope, type_of};
use crate::catalog::{Expression, Table, map_relation_names};
use crate::syntax::dialect::marker;
use crate::syntax::words::fold;
use crate::syntax::{QualifiedName, without_parentheses};
use crate::system::viewer::Viewer;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::system) enum Style {
    /// Every operator has its parentheses.
    Plain,
    Pretty,
}

impl Style {
    pub fn new(pretty: bool) -> Self {
        if pretty { Self::Pretty } else { Self::Plain }
    }
}

/// How tightly a piece of text holds together, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Rank {
    /// `= ANY (..)`, and forms that are not respelt.
    Other,
    Or,
    And,
    Not,
    Operator,
    Sum,
    Product,
    Term,
    Call,
}

/// Text with no parentheses around it yet.
struct Piece(Rank, String);

pub(in crate::system) struct Speller<'a> {
    viewer: &'a Viewer,
    binder: Binder,
    scope: Scope,
    style: Style,
}

impl<'a> Speller<'a> {
    pub fn new(viewer: &'a Viewer, table: Option<&Table>, style: Style) -> Self {
        let place = |column: &crate::catalog::Column| datafusion::common::Column::new_unqualified(&column.label);
        let scope = table.map_or_else(Scope::empty, |table| Scope::of_table(table, table.name(), place));
        Self { viewer, binder: viewer.binder(), scope, style }
    }

    pub fn stored(&mut self, expression: &Expression) -> Result<String> {
        self.whole(&expression.parse()?)
    }

    pub fn whole(&mut self, expr: &Expr) -> Result<String> {
        self.piece(expr).map(|piece| self.within(piece, Rank::Other))
    }

    /// A value for a column. Its cast to the column's type goes unsaid.
    pub fn assigned(&mut self, expr: &Expr, ty: &Type) -> Result<String> {
        if is_untyped(expr) { self.argument(expr, Some(ty)) } else { self.whole(expr) }
    }

    /// In an index, all but a call needs parentheses of its own.
    pub fn index_term(&mut self, expr: &Expr) -> Result<String> {
        Ok(match self.piece(expr)? {
            Piece(Rank::Call, call) => call,
            other => format!("({})", self.within(other, Rank::Other)),
        })
    }

    /// A relation's name or OID as a constant.
    pub fn regclass(&self, text: &str) -> String {
        format!("{}::regclass", quoted(&self.relation_name(text)))
    }

    fn relation_name(&self, text: &str) -> String {
        let (catalog, path) = (&self.viewer.catalog, &self.viewer.path);
        catalog.resolve_text(path, text).map_or_else(|_| text.to_owned(), |it| catalog.shortest_name(path, &it))
    }

    /// The text for a place that needs at least this rank.
    fn within(&self, Piece(rank, text): Piece, least: Rank) -> String {
        let least = if self.style == Style::Plain { Rank::Term } else { least };
        if rank < least { format!("({text})") } else { text }
    }

    fn type_of(&mut self, expr: &Expr) -> Result<Type> {
        Ok(self.binder.expression(expr, &self.scope, Clause::Check)?.ty.plain())
    }

    /// The types that an operator or function takes these arguments as, where that is known.
    fn parameters(&mut self, name: &str, arguments: &[&Expr]) -> Result<Vec<Option<Type>>> {
        let types = arguments.iter().map(|argument| self.type_of(argument)).collect::<Result<Vec<_>>>()?;
        let found = self.binder.typing.parameters_for(name, &types).unwrap_or_default();
        Ok((0..arguments.len()).map(|position| found.get(position).cloned()).collect())
    }

    fn common_type<'e>(&mut self, values: impl IntoIterator<Item = &'e Expr>) -> Result<Option<Type>> {
        let types = values.into_iter().map(|value| self.type_of(value)).collect::<Result<Vec<_>>>()?;
        Ok(self.binder.typing.common_type("", &types).ok())
    }

    fn argument(&mut self, expr: &Expr, wanted: Option<&Type>) -> Result<String> {
        self.converted(expr, wanted).map(|piece| self.within(piece, Rank::Other))
    }

    fn arguments(&mut self, values: &[&Expr], wanted: &[Option<Type>]) -> Result<String> {
        let texts = values.iter().zip(wanted.iter().cycle()).map(|(value, ty)| self.argument(value, ty.as_ref()));
        Ok(texts.collect::<Result<Vec<_>>>()?.join(", "))
    }

    /// The expression with its implicit cast to `wanted` spelt out.
    fn converted(&mut self, expr: &Expr, wanted: Option<&Type>) -> Result<Piece> {
        match wanted.map(Type::plain).filter(|ty| *ty != Type::Unknown) {
            Some(wanted) if self.type_of(expr)? != wanted => self.cast(expr, &wanted),
            _ => self.piece(expr),
        }
    }

    fn cast(&mut self, expr: &Expr, ty: &Type) -> Result<Piece> {
        let name = type_name(ty);
        let constant =
            if let Expr::Value(value) = without_parentheses(expr) { value.value.clone().into_string() } else { None };
        let text = match (constant, ty) {
            (Some(text), Type::Reg(Reg::Class)) => self.regclass(&text),
            (Some(text), Type::Bool) => bennu_pg::parse_bool(&text)?.to_string(),
            (Some(text), _) => constant_of(&self.usual_text(text, ty), ty),
            (None, _) if is_untyped(expr) => format!("NULL::{name}"),
            (None, _) if is_empty_array(expr) => format!("ARRAY[]::{name}"),
            (None, _) if self.binder.expression(expr, &self.scope, Clause::Check)?.ty == *ty => {
                return self.piece(expr);
            }
            (None, _) => {
                let operand = self.piece(expr).map(|piece| self.within(piece, Rank::Term))?;
                if self.style == Style::Plain { format!("({operand})::{name}") } else { format!("{operand}::{name}") }
            }
        };
        Ok(Piece(Rank::Term, text))
    }

    /// A constant's text as its type writes it. A float's could lose digits so, and a modified type's could be cut.
    fn usual_text(&self, text: String, ty: &Type) -> String {
        if matches!(ty, Type::Float4 | Type::Float8 | Type::Modified(..) | Type::Array(_)) {
            return text;
        }
        let session = self.viewer.session.as_pg();
        ty.read_text(&text, &session).and_then(|value| ty.to_text(&value, &session)).ok().flatten().unwrap_or(text)
    }

    #[recursive]
    fn piece(&mut self, expr: &Expr) -> Result<Piece> {
        let not = |negated: &bool| if *negated { "!" } else { "" };
        Ok(match without_parentheses(expr) {
            Expr::Identifier(name) => Piece(Rank::Term, quote_identifier(&fold(name)).into()),
            Expr::Value(value) => match &value.value {
                Value::Number(digits, _) => self.number(expr, digits.clone())?,
                Value::Boolean(_) | Value::Null => Piece(Rank::Term, value.to_string()),
                _ => self.cast(expr, &Type::Text)?,
            },
            Expr::UnaryOp { op: UnaryOperator::Minus, expr: digits } if is_number(digits) => {
                self.number(expr, format!("-{digits}"))?
            }
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
                Piece(Rank::Not, format!("NOT {}", self.operand(expr, Rank::Not)?))
            }
            Expr::UnaryOp { op, expr } => Piece(Rank::Operator, format!("{op} {}", self.operand(expr, Rank::Term)?)),
            Expr::Cast { expr, data_type, .. } => self.cast(expr, &type_of(data_type)?)?,
            Expr::TypedString(typed)
                if let Ok(ty) = type_of(&typed.data_type)
                    && ty.modifier().is_none() =>
            {
                self.cast(&Expr::Value(typed.value.clone()), &ty)?
            }
            Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let rank = if *op == BinaryOperator::And { Rank::And } else { Rank::Or };
                let links = links(without_parentheses(expr), op)
                    .into_iter()
                    .map(|link| self.converted(link, Some(&Type::Bool)));
                let links = links.collect::<Result<Vec<_>>>()?;
                self.chain(rank, links)
            }
            Expr::BinaryOp { left, op, right } if is_symbol(op) => self.operator(left, &op.to_string(), right)?,
            Expr::Like { negated, expr, pattern, escape_char: None, .. } => {
                self.operator(expr, &format!("{}~~", not(negated)), pattern)?
            }
            Expr::ILike { negated, expr, pattern, escape_char: None, .. } => {
                self.operator(expr, &format!("{}~~*", not(negated)), pattern)?
            }
            Expr::Between { expr, negated, low, high } => self.between(expr, low, high, *negated)?,
            Expr::InList { expr, list, negated } if !matches!(without_parentheses(expr), Expr::Tuple(_)) => {
                self.in_list(expr, list, *negated)?
            }
            Expr::AnyOp { left, compare_op, right, .. } if is_symbol(compare_op) => {
                self.quantified(left, compare_op, "ANY", right)?
            }
            Expr::AllOp { left, compare_op, right } if is_symbol(compare_op) => {
                self.quantified(left, compare_op, "ALL", right)?
            }
            Expr::IsNull(expr) => self.test(expr, "IS NULL")?,
            Expr::IsNotNull(expr) => self.test(expr, "IS NOT NULL")?,
            Expr::IsTrue(expr) => self.test(expr, "IS TRUE")?,
            Expr::IsNotTrue(expr) => self.test(expr, "IS NOT TRUE")?,
            Expr::IsFalse(expr) => self.test(expr, "IS FALSE")?,
            Expr::IsNotFalse(expr) => self.test(expr, "IS NOT FALSE")?,
            Expr::Array(array) if !array.elem.is_empty() => {
                let ty = self.common_type(&array.elem)?;
                Piece(Rank::Term, format!("ARRAY[{}]", self.arguments(&Vec::from_iter(&array.elem), &[ty])?))
            }
            Expr::Function(function) if let Some(call) = self.call(function)? => call,
            other => {
                let mut written = other.clone();
                map_relation_names(&mut written, |text| Ok(self.relation_name(text)))?;
                let rank = match other {
                    Expr::Function(_) | Expr::Extract { .. } | Expr::Position { .. } => Rank::Call,
                    Expr::Case { .. } | Expr::Tuple(_) | Expr::CompoundFieldAccess { .. } => Rank::Term,
                    _ => Rank::Other,
                };
                Piece(rank, written.to_string())
            }
        })
    }

    fn number(&mut self, expr: &Expr, digits: String) -> Result<Piece> {
        let ty = self.type_of(expr)?;
        Ok(Piece(Rank::Term, constant_of(&self.usual_text(digits, &ty), &ty)))
    }

    fn operand(&mut self, expr: &Expr, least: Rank) -> Result<String> {
        self.piece(expr).map(|piece| self.within(piece, least))
    }

    fn test(&mut self, expr: &Expr, words: &str) -> Result<Piece> {
        Ok(Piece(Rank::Operator, format!("{} {words}", self.operand(expr, Rank::Term)?)))
    }

    fn chain(&self, rank: Rank, links: Vec<Piece>) -> Piece {
        let links: Vec<_> = links.into_iter().map(|link| self.within(link, rank)).collect();
        Piece(rank, links.join(if rank == Rank::And { " AND " } else { " OR " }))
    }

    fn operator(&mut self, left: &Expr, symbol: &str, right: &Expr) -> Result<Piece> {
        let (rank, left_least, right_least) = match symbol {
            "+" | "-" => (Rank::Sum, Rank::Sum, Rank::Product),
            "*" | "/" | "%" => (Rank::Product, Rank::Product, Rank::Term),
            _ => (Rank::Operator, Rank::Term, Rank::Term),
        };
        let types = self.operand_types(symbol, left, right)?;
        let (left, right) = (self.converted(left, types[0].as_ref())?, self.converted(right, types[1].as_ref())?);
        Ok(Piece(rank, format!("{} {symbol} {}", self.within(left, left_least), self.within(right, right_least))))
    }

    /// PostgreSQL has operators for integers of any two widths, and compares any two kinds of moment, so casts neither.
    fn operand_types(&mut self, symbol: &str, left: &Expr, right: &Expr) -> Result<Vec<Option<Type>>> {
        let types = [self.type_of(left)?, self.type_of(right)?];
        let compares_moments =
            Comparison::from_symbol(symbol).is_some() && types.iter().all(|ty| ty.category() == Category::DateTime);
        if compares_moments || types.iter().all(Type::is_integer) {
            return Ok(vec![None, None]);
        }
        self.parameters(symbol, &[left, right])
    }

    fn between(&mut self, value: &Expr, low: &Expr, high: &Expr, negated: bool) -> Result<Piece> {
        let (rank, above, below) = if negated { (Rank::Or, "<", ">") } else { (Rank::And, ">=", "<=") };
        let bounds = vec![self.operator(value, above, low)?, self.operator(value, below, high)?];
        Ok(self.chain(rank, bounds))
    }

    fn in_list(&mut self, left: &Expr, list: &[Expr], negated: bool) -> Result<Piece> {
        let (symbol, quantifier, rank) = if negated { ("<>", "ALL", Rank::And) } else { ("=", "ANY", Rank::Or) };
        let Some(element) =
            self.common_type([left].into_iter().chain(list))?.filter(|ty| list.len() > 1 && ty.element().is_none())
        else {
            let mut tests = list.iter().map(|item| self.operator(left, symbol, item)).collect::<Result<Vec<_>>>()?;
            return Ok(if tests.len() == 1 { tests.remove(0) } else { self.chain(rank, tests) });
        };
        let mut array = format!("ARRAY[{}]", self.arguments(&Vec::from_iter(list), &[Some(element.clone())])?);
        // A varchar has no operators of its own.
        let compared = if element == Type::Varchar { Type::Text } else { element.clone() };
        if compared != element {
            array = if self.style == Style::Plain { format!("({array})::text[]") } else { format!("{array}::text[]") };
        }
        let wanted = Some(&compared).filter(|ty| !ty.is_integer());
        let left = self.converted(left, wanted).map(|piece| self.within(piece, Rank::Term))?;
        Ok(Piece(Rank::Other, format!("{left} {symbol} {quantifier} ({array})")))
    }

    fn quantified(&mut self, left: &Expr, op: &BinaryOperator, quantifier: &str, right: &Expr) -> Result<Piece> {
        let array = self.type_of(left).map(Type::array).map(|ty| is_untyped(right).then_some(ty))?;
        let (left, right) = (self.operand(left, Rank::Term)?, self.argument(right, array.as_ref())?);
        Ok(Piece(Rank::Other, format!("{left} {op} {quantifier} ({right})")))
    }

    /// `None` unless its arguments are all given by position.
    fn call(&mut self, function: &ast::Function) -> Result<Option<Piece>> {
        let name = QualifiedName::from_ast(&function.name)?.name;
        let name = if name == marker::NEXT_VALUE_FOR { "nextval" } else { &name };
        let FunctionArguments::List(list) = &function.args else {
            return Ok(Some(Piece(Rank::Term, name.to_uppercase())));
        };
        let positional = list.args.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
            _ => None,
        });
        let Some(values) = positional.collect::<Option<Vec<_>>>() else { return Ok(None) };
        if let (marker::BETWEEN_SYMMETRIC, &[value, one, other]) = (name, &values[..]) {
            let orders = vec![self.between(value, one, other, false)?, self.between(value, other, one, false)?];
            return Ok(Some(self.chain(Rank::Or, orders)));
        }
        let (name, types) = match name {
            "coalesce" | "greatest" | "least" | "nullif" => {
                (name.to_uppercase(), vec![self.common_type(values.iter().copied())?])
            }
            _ if self.binder.typing.routines().named(name).is_empty()
                || name.starts_with("current_time")
                || name.starts_with("localtime") =>
            {
                return Ok(None);
            }
            _ => (quote_identifier(name).into(), self.parameters(name, &values)?),
        };
        Ok(Some(Piece(Rank::Call, format!("{name}({})", self.arguments(&values, &types)?))))
    }
}

/// The operands of a run of AND, or of OR, from left to right.
fn links<'e>(chain: &'e Expr, joint: &BinaryOperator) -> Vec<&'e Expr> {
    let (mut links, mut pending) = (Vec::new(), vec![chain]);
    while let Some(next) = pending.pop() {
        match next {
            Expr::BinaryOp { left, op, right } if op == joint => pending.extend([&**right, &**left]),
            link => links.push(link),
        }
    }
    links
}

/// A quoted constant or NULL, which takes its type from its place.
fn is_untyped(expr: &Expr) -> bool {
    matches!(without_parentheses(expr), Expr::Value(value) if !matches!(value.value, Value::Number(..) | Value::Boolean(_)))
}

fn is_number(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(value) if matches!(value.value, Value::Number(..)))
}

fn is_empty_array(expr: &Expr) -> bool {
    matches!(without_parentheses(expr), Expr::Array(array) if array.elem.is_empty())
}

fn is_symbol(op: &BinaryOperator) -> bool {
    !matches!(op, BinaryOperator::Overlaps | BinaryOperator::PGCustomBinaryOperator(_))
}

/// Only a number that reads back as its own type stands bare.
fn constant_of(text: &str, ty: &Type) -> String {
    let is_number = text.starts_with(|first: char| first.is_ascii_digit());
    let is_bare = is_number && (*ty == Type::Int4 || (*ty == Type::Numeric && text.contains('.')));
    if is_bare { text.to_owned() } else { format!("{}::{}", quoted(text), type_name(ty)) }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
