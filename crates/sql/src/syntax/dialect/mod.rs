//! Bennu's dialect of sqlparser: PostgreSQL's syntax, with Phoenix's additions to queries and expressions.
//!
//! sqlparser reads the clauses of a query. Expressions are read here, through its hook, because its own grammar differs
//! from PostgreSQL's in precedence (`a IS DISTINCT FROM b AND c`, `-2 ^ 2`, `a ~ b || c`), and backtracks in a way
//! that takes exponential time on nested calls. Clauses that it has no hook for are respelt by [`rewrite`].
//!
//! Invariant: a syntax tree prints as text that parses to a tree with the same meaning, since the catalog stores text.

mod call;
mod expression;
mod refusals;
mod tokens;

use std::any::TypeId;

use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, PostgreSqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

pub use refusals::{check, unreadable_form};
pub use tokens::rewrite;

/// Syntax that sqlparser's tree has no place for is a call of a function with one of these names.
///
/// Stored views and defaults hold them, so they are part of the stored format.
pub mod marker {
    pub const BETWEEN_SYMMETRIC: &str = "between symmetric";
    pub const NEXT_VALUE_FOR: &str = "next value for";
    pub const ROWS_FROM: &str = "rows from";

    // These stand as plain names.
    pub const DISTINCT_SETS: &str = "distinct sets";
    pub const NO_COLUMNS: &str = "no columns";
    pub const EXCLUDE_CURRENT_ROW: &str = "exclude current row";
    pub const EXCLUDE_GROUP: &str = "exclude group";
    pub const EXCLUDE_TIES: &str = "exclude ties";
    pub const WEAKER_LOCK: &str = "weaker lock";
}

type Parsed<T> = Result<T, ParserError>;

#[derive(Debug, Default, Clone, Copy)]
pub struct BennuDialect;

macro_rules! enable {
    ($($feature:ident),* $(,)?) => { $(fn $feature(&self) -> bool { true })* };
}

impl Dialect for BennuDialect {
    /// sqlparser tests for PostgreSQL by type in many places.
    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    fn identifier_quote_style(&self, _identifier: &str) -> Option<char> {
        Some('"')
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '"'
    }

    fn is_identifier_start(&self, character: char) -> bool {
        PostgreSqlDialect {}.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        PostgreSqlDialect {}.is_identifier_part(character)
    }

    /// Reads a whole expression, which leaves sqlparser no operator to see.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        Some(expression::expression(parser))
    }

    fn get_next_precedence(&self, _parser: &Parser) -> Option<Parsed<u8>> {
        Some(Ok(0))
    }

    fn is_column_alias(&self, _keyword: &Keyword, parser: &mut Parser) -> bool {
        !is_one_of(&parser.get_current_token().token, RESERVED)
    }

    fn is_table_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        let token = &parser.get_current_token().token;
        *keyword != Keyword::SET && !is_one_of(token, RESERVED) && !is_one_of(token, RESERVED_EXCEPT_FOR_FUNCTIONS)
    }

    // `supports_geometric_types` is what makes `?` an operator.
    enable!(
        supports_array_typedef_with_brackets,
        supports_comment_optimizer_hint,
        supports_empty_projections,
        supports_geometric_types,
        supports_group_by_expr,
        supports_interval_options,
        supports_nested_comments,
        supports_string_escape_constant,
        supports_table_versioning,
        supports_unicode_string_literal,
    );
}

/// Words that PostgreSQL takes as a name only in quotes, in order.
#[rustfmt::skip]
pub const RESERVED: &[&str] = &[
    "all", "analyse", "analyze", "and", "any", "array", "as", "asc", "asymmetric", "both", "case", "cast", "check",
    "collate", "column", "constraint", "create", "current_catalog", "current_date", "current_role", "current_time",
    "current_timestamp", "current_user", "default", "deferrable", "desc", "distinct", "do", "else", "end", "except",
    "false", "fetch", "for", "foreign", "from", "grant", "group", "having", "in", "initially", "intersect", "into",
    "lateral", "leading", "limit", "localtime", "localtimestamp", "not", "null", "offset", "on", "only", "or", "order",
    "placing", "primary", "references", "returning", "select", "session_user", "some", "symmetric", "table", "then",
    "to", "trailing", "true", "union", "unique", "user", "using", "variadic", "when", "where", "window", "with",
];

#[rustfmt::skip]
pub const RESERVED_EXCEPT_FOR_FUNCTIONS: &[&str] = &[
    "cross", "current_schema", "full", "ilike", "inner", "is", "isnull", "join", "left", "like", "natural", "notnull",
    "outer", "overlaps", "right", "similar", "tablesample",
];

/// Whether the token is a word that names a table or a column only in quotes.
pub fn is_reserved(token: &Token) -> bool {
    is_one_of(token, RESERVED) || is_one_of(token, RESERVED_EXCEPT_FOR_FUNCTIONS)
}

/// Whether the token is one of these lower-case words, in any letter case and not in quotes.
fn is_one_of(token: &Token, words: &[&str]) -> bool {
    matches!(token, Token::Word(word)
        if word.quote_style.is_none() && words.iter().any(|wanted| word.value.eq_ignore_ascii_case(wanted)))
}
