//! Parses a path by recursive descent. Predicates and values share one grammar, and each operator checks which it got.

use std::iter::Peekable;
use std::vec::IntoIter;

use recursive::recursive;

use super::tokens::{Token, syntax_error, tokenize};
use super::{LAST_LEVEL, Method, Node, Path, Predicate, Step, number};
use crate::json::document::quoted;
use crate::{Comparison, Error, Result, bail};

impl Path {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser { tokens: tokenize(text)?.into_iter().peekable(), filters: 0, subscripts: 0 };
        if parser.tokens.peek().is_none() {
            return Err(Error::invalid_text("jsonpath", text));
        }
        let is_strict = !parser.eat("lax") && parser.eat("strict");
        let node = parser.disjunction()?;
        if parser.tokens.next().is_some() { Err(syntax_error()) } else { Ok(Self { is_strict, node }) }
    }
}

impl Node {
    fn predicate(self) -> Result<Box<Predicate>> {
        if let Self::Predicate(predicate) = self { Ok(predicate) } else { Err(syntax_error()) }
    }

    fn value(self) -> Result<Self> {
        if matches!(self, Self::Predicate(_)) { Err(syntax_error()) } else { Ok(self) }
    }
}

impl From<Predicate> for Node {
    fn from(predicate: Predicate) -> Self {
        Self::Predicate(predicate.into())
    }
}

struct Parser<'a> {
    tokens: Peekable<IntoIter<Token<'a>>>,
    /// How many of each the parser is inside, which `@` and `last` need.
    filters: usize,
    subscripts: usize,
}

impl Parser<'_> {
    /// Takes this symbol or keyword, if it is next.
    fn eat(&mut self, wanted: &str) -> bool {
        let is_wanted = |token: &Token| matches!(token, Token::Symbol(text) | Token::Word(text) if text.eq_ignore_ascii_case(wanted));
        self.tokens.next_if(is_wanted).is_some()
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.eat(wanted) { Ok(()) } else { Err(syntax_error()) }
    }

    fn string(&mut self) -> Result<String> {
        if let Some(Token::String(text)) = self.tokens.next() { Ok(text) } else { Err(syntax_error()) }
    }

    fn parenthesized(&mut self) -> Result<Node> {
        self.expect("(")?;
        let node = self.disjunction()?;
        self.expect(")").map(|()| node)
    }

    #[recursive]
    fn disjunction(&mut self) -> Result<Node> {
        let mut node = self.conjunction()?;
        while self.eat("||") {
            node = Predicate::Or(node.predicate()?, self.conjunction()?.predicate()?).into();
        }
        Ok(node)
    }

    fn conjunction(&mut self) -> Result<Node> {
        let mut node = self.comparison()?;
        while self.eat("&&") {
            node = Predicate::And(node.predicate()?, self.comparison()?.predicate()?).into();
        }
        Ok(node)
    }

    fn comparison(&mut self) -> Result<Node> {
        let left = self.sum()?;
        let comparison = match self.tokens.peek() {
            Some(Token::Symbol("==")) => Some(Comparison::Equal),
            Some(Token::Symbol(symbol)) => Comparison::from_symbol(symbol),
            _ => None,
        };
        let predicate = if let Some(comparison) = comparison {
            self.tokens.next();
            Predicate::Compare(left.value()?, comparison, self.sum()?.value()?)
        } else if self.eat("starts") {
            self.expect("with")?;
            match self.tokens.peek() {
                Some(Token::String(_) | Token::Variable(_)) => Predicate::StartsWith(left.value()?, self.primary()?),
                _ => return Err(syntax_error()),
            }
        } else if self.eat("like_regex") {
            self.like_regex(left.value()?)?
        } else {
            return Ok(left);
        };
        Ok(predicate.into())
    }

    fn like_regex(&mut self, operand: Node) -> Result<Predicate> {
        let pattern = self.string()?;
        let written = if self.eat("flag") { self.string()? } else { String::new() };
        if written.contains(|flag| !"ismxq".contains(flag)) {
            bail!(SyntaxError, "unrecognized flag in like_regex: \"{written}\"");
        }
        if written.contains('x') && !written.contains('q') {
            return Err(Error::unsupported("the \"x\" flag of like_regex"));
        }
        let flags: String = "ismxq".chars().filter(|flag| written.contains(*flag)).collect();
        super::evaluate::like_regex("", &pattern, &flags)?;
        Ok(Predicate::LikeRegex { operand, pattern, flags })
    }

    fn sum(&mut self) -> Result<Node> {
        self.arithmetic("+-", |parser| parser.arithmetic("*/%", Self::unary))
    }

    fn arithmetic(&mut self, operators: &str, operand: fn(&mut Self) -> Result<Node>) -> Result<Node> {
        let mut node = operand(self)?;
        while let Some(operator) = operators.chars().find(|operator| self.eat(operator.encode_utf8(&mut [0; 4]))) {
            node = Node::Arithmetic(node.value()?.into(), operator, operand(self)?.value()?.into());
        }
        Ok(node)
    }

    #[recursive]
    fn unary(&mut self) -> Result<Node> {
        if self.eat("!") {
            return Ok(Predicate::Not(self.primary()?.predicate()?).into());
        }
        let negates = self.eat("-");
        if !negates && !self.eat("+") {
            return self.steps();
        }
        Ok(match self.unary()?.value()? {
            Node::Constant(text) if let Some(value) = number(&text) => {
                Node::Constant(if negates { -&value } else { value }.to_string())
            }
            operand => Node::Sign { negates, operand: operand.into() },
        })
    }

    fn primary(&mut self) -> Result<Node> {
        if self.tokens.peek() == Some(&Token::Symbol("(")) {
            let node = self.parenthesized()?;
            if self.eat("is") {
                return self.expect("unknown").and(node.predicate()).map(|inner| Predicate::IsUnknown(inner).into());
            }
            return Ok(node);
        }
        if self.eat("exists") {
            return Ok(Predicate::Exists(self.parenthesized()?.value()?).into());
        }
        if self.eat("last") {
            return if self.subscripts > 0 {
                Ok(Node::Last)
            } else {
                bail!(SyntaxError, "LAST is allowed only in array subscripts")
            };
        }
        Ok(match self.tokens.next() {
            Some(Token::Symbol("$")) => Node::Root,
            Some(Token::Symbol("@")) if self.filters > 0 => Node::Current,
            Some(Token::Symbol("@")) => bail!(SyntaxError, "@ is not allowed in root expressions"),
            Some(Token::Word(word @ ("true" | "false" | "null"))) => Node::Constant(word.into()),
            Some(Token::String(text)) => Node::Constant(quoted(&text)),
            Some(Token::Number(value)) => Node::Constant(value.to_string()),
            Some(Token::Variable(name)) => Node::Variable(name),
            _ => return Err(syntax_error()),
        })
    }

    fn steps(&mut self) -> Result<Node> {
        let (start, mut steps) = match self.primary()? {
            Node::Steps(start, steps) => (*start, steps),
            start => (start, Vec::new()),
        };
        loop {
            steps.push(if self.eat(".") {
                self.member()?
            } else if self.eat("[") {
                self.elements()?
            } else if self.eat("?") {
                self.filters += 1;
                let filter = self.parenthesized()?.predicate()?;
                self.filters -= 1;
                Step::Filter(*filter)
            } else {
                return Ok(if steps.is_empty() { start } else { Node::Steps(start.into(), steps) });
            });
        }
    }

    fn member(&mut self) -> Result<Step> {
        Ok(match self.tokens.next() {
            Some(Token::Symbol("*")) => Step::EveryMember,
            Some(Token::Symbol("**")) if self.eat("{") => {
                let first = self.level()?;
                let last = if self.eat("to") { self.level()? } else { first };
                self.expect("}").map(|()| Step::Descendants(first, last))?
            }
            Some(Token::Symbol("**")) => Step::Descendants(0, LAST_LEVEL),
            Some(Token::Word(name)) if self.eat("(") => {
                let name = name.to_ascii_lowercase();
                match Method::ALL.into_iter().find(|method| method.name() == name) {
                    Some(method) => self.expect(")").map(|()| Step::Method(method))?,
                    None if matches!(&*name, "datetime" | "keyvalue") => {
                        return Err(Error::unsupported(format_args!("the jsonpath method .{name}()")));
                    }
                    None => return Err(syntax_error()),
                }
            }
            Some(Token::Word(name)) => Step::Member(name.into()),
            Some(Token::String(name)) => Step::Member(name),
            _ => return Err(syntax_error()),
        })
    }

    fn level(&mut self) -> Result<u32> {
        if self.eat("last") {
            return Ok(LAST_LEVEL);
        }
        match self.tokens.next() {
            Some(Token::Number(level)) if level.scale() == Some(0) => level.to_integer("integer"),
            _ => Err(syntax_error()),
        }
    }

    fn elements(&mut self) -> Result<Step> {
        if self.eat("*") {
            return self.expect("]").map(|()| Step::EveryElement);
        }
        self.subscripts += 1;
        let mut ranges = Vec::new();
        while ranges.is_empty() || self.eat(",") {
            let first = self.sum()?.value()?;
            ranges.push((first, if self.eat("to") { Some(self.sum()?.value()?) } else { None }));
        }
        self.subscripts -= 1;
        self.expect("]").map(|()| Step::Elements(ranges))
    }
}
