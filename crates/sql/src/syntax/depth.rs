//! A bound on the depth of the syntax tree, taken from the tokens before any tree exists.
//!
//! sqlparser limits its own recursion, but builds `a + b + c + ..` and `.. UNION .. UNION ..` in loops, as trees as
//! deep as the chain is long. Merely dropping such a tree can overflow the stack.
//!
//! Invariant: each level of a tree takes at least one token of a run, where a run is the tokens between two commas,
//! ANDs, ORs or WHENs. Those four only widen the tree, since the dialect balances chains of AND and OR.

use bennu_pg::{Error, Result, error};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// Lets about 500 operators, or as many joins or UNIONs, stand in one chain.
const DEPTH_MAX: usize = 1_024;

/// What lies within one pair of parentheses, brackets, or CASE and END.
#[derive(Default)]
struct Group {
    is_case: bool,
    /// Joins and set operations chain across commas.
    chained: usize,
    run: usize,
    deepest_group_in_run: usize,
    deepest_run: usize,
    /// BETWEENs whose AND is still to come.
    open_betweens: usize,
}

impl Group {
    fn end_run(&mut self) {
        self.deepest_run = self.deepest_run.max(self.run + self.deepest_group_in_run);
        (self.run, self.deepest_group_in_run) = (0, 0);
    }

    fn depth(&self) -> usize {
        self.chained + self.deepest_run.max(self.run + self.deepest_group_in_run)
    }
}

pub fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut enclosing: Vec<Group> = Vec::new();
    let mut group = Group::default();
    let mut after_period = false;
    for token in tokens.iter().map(|token| &token.token) {
        let keyword = match token {
            Token::Whitespace(_) => continue,
            Token::Word(word) if !after_period => word.keyword,
            _ => Keyword::NoKeyword,
        };
        after_period = *token == Token::Period;
        match (token, keyword) {
            (Token::SemiColon, _) => (enclosing, group) = Default::default(),
            (Token::LParen | Token::LBracket, _) | (_, Keyword::CASE) => {
                group.run += 1;
                let inner = Group { is_case: keyword == Keyword::CASE, ..Group::default() };
                enclosing.push(std::mem::replace(&mut group, inner));
            }
            (Token::RParen | Token::RBracket, _) => while close(&mut group, &mut enclosing).is_case {},
            (_, Keyword::END) if group.is_case => drop(close(&mut group, &mut enclosing)),
            (_, Keyword::BETWEEN) => (group.run, group.open_betweens) = (group.run + 1, group.open_betweens + 1),
            (_, Keyword::AND) if group.open_betweens > 0 => group.open_betweens -= 1,
            (Token::Comma, _) | (_, Keyword::AND | Keyword::OR | Keyword::WHEN) => group.end_run(),
            (_, Keyword::JOIN | Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT) => {
                group.chained += 2;
                group.end_run();
            }
            _ => group.run += 1,
        }
        if group.depth() + enclosing.len() > DEPTH_MAX {
            return Err(too_deep());
        }
    }
    Ok(())
}

/// Steps out of the innermost group, and gives it.
fn close(group: &mut Group, enclosing: &mut Vec<Group>) -> Group {
    let inner = std::mem::replace(group, enclosing.pop().unwrap_or_default());
    group.deepest_group_in_run = group.deepest_group_in_run.max(inner.depth());
    inner
}

pub fn too_deep() -> Error {
    error!(StatementTooComplex, "statement is nested too deeply").with_hint(
        "A statement may nest about 100 levels, and chain about 500 operators, joins or UNIONs. \
         Lists, and chains of AND or OR, may be of any length.",
    )
}

/// Joins items pairwise, in order, so that the result is only logarithmically deep.
pub fn balanced<T>(mut items: Vec<T>, mut join: impl FnMut(T, T) -> T) -> Option<T> {
    while items.len() > 1 {
        let mut rest = items.into_iter();
        items = Vec::with_capacity(rest.len().div_ceil(2));
        while let Some(left) = rest.next() {
            items.push(if let Some(right) = rest.next() { join(left, right) } else { left });
        }
    }
    items.pop()
}
