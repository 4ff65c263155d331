//! Respells the clauses of a query that sqlparser has no hook for, as ones that it can read.
//!
//! | Written | Parsed as |
//! |---|---|
//! | `TABLE t` | `SELECT * FROM t` |
//! | `SELECT WHERE a` | `SELECT "no columns" WHERE a` |
//! | `FROM ONLY t` | `FROM t`, since no table inherits from another |
//! | `FROM t at`, `FROM t before`, `FROM t changes` | `FROM t AS at`: other dialects begin a clause with these words |
//! | `FROM t(m.extra INTEGER)` | `FROM t(m.extra::INTEGER)` |
//! | `FROM t u(m.extra INTEGER)` | `FROM t(m.extra::INTEGER) u` |
//! | `FROM t(a INT) u FOR SYSTEM_TIME AS OF x` | `FROM t FOR SYSTEM_TIME AS OF (x) (a::INT) u`. It prints as the first |
//! | `FROM ROWS FROM (f(), g())` | `FROM "rows from"(f(), g())` |
//! | `CURRENT_DATE()`, `CURRENT_TIME()` | `LOCALTIMESTAMP`, since in Phoenix both have a date and a time |
//! | `GROUP BY DISTINCT a` | `GROUP BY "distinct sets", a` |
//! | `ORDER BY a USING >` | `ORDER BY a DESC` |
//! | `ORDER BY a ROWS 1 PRECEDING EXCLUDE TIES` | `ORDER BY a, "exclude ties" ROWS 1 PRECEDING` |
//! | `FETCH FIRST (1 + 1) ROWS ONLY` | `LIMIT (1 + 1)` |
//! | `FETCH FIRST (1 + 1) ROWS WITH TIES` | `LIMIT (1 + 1) FETCH FIRST ROWS WITH TIES` |
//! | `FOR NO KEY UPDATE`, `FOR KEY SHARE` | `FOR UPDATE OF "weaker lock"`, `FOR SHARE OF "weaker lock"` |
//! | `FOR KEY SHARE OF a` | `FOR SHARE OF "weaker lock".a` |
//! | `FOR UPDATE OF a, b` | `FOR UPDATE OF a FOR UPDATE OF b` |
//! | `FOR UPDATE LIMIT 1` | `LIMIT 1 FOR UPDATE` |
//!
//! Invariant: every token keeps the place in the text that it came from, so errors point at what was written.

use std::collections::VecDeque;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan, Whitespace};

use super::{RESERVED, RESERVED_EXCEPT_FOR_FUNCTIONS, is_one_of, is_reserved, marker};

const ENDS_FROM: &[&str] =
    &["where", "group", "having", "window", "order", "limit", "offset", "fetch", "returning", "values"];

/// Also drops white space and comments, except hints.
pub fn rewrite(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    tokens.retain(|token| match &token.token {
        Token::Whitespace(Whitespace::MultiLineComment(comment)) => comment.starts_with('+'),
        token => !matches!(token, Token::Whitespace(_)),
    });
    let output = Vec::with_capacity(tokens.len());
    let mut rewriter = Rewriter { input: tokens.into(), output, group: Group::default(), enclosing: Vec::new() };
    while let Some(token) = rewriter.input.pop_front() {
        rewriter.step(token);
    }
    rewriter.end_time();
    rewriter.release_locks();
    rewriter.output
}

/// A statement, or what lies within one pair of parentheses.
#[derive(Default)]
struct Group {
    has_select: bool,
    in_from: bool,
    /// These parentheses follow a name in FROM: they hold arguments or dynamic columns.
    follows_relation: bool,
    /// Where in the output the last item of FROM begins, if it does with a name.
    item_start: Option<usize>,
    /// What stood between a table's name and its FOR SYSTEM_TIME, held back until the time, this group, ends.
    after_time: Vec<TokenWithSpan>,
    /// The alias that stood before these dynamic columns, held back until they end.
    alias: Vec<TokenWithSpan>,
    has_order: bool,
    /// Where in the output a window's frame begins.
    frame_start: Option<usize>,
    /// The count of a FETCH is being read as that of a LIMIT.
    in_fetch: bool,
    /// Locking clauses, held back until the query ends.
    locks: Vec<TokenWithSpan>,
}

struct Rewriter {
    input: VecDeque<TokenWithSpan>,
    output: Vec<TokenWithSpan>,
    group: Group,
    enclosing: Vec<Group>,
}

impl Rewriter {
    fn step(&mut self, token: TokenWithSpan) {
        if !self.group.after_time.is_empty() && self.follows_time(&token.token) {
            self.end_time();
        }
        match &token.token {
            Token::LParen | Token::LBracket => {
                if self.starts_from_item(self.output.len()) {
                    self.group.item_start = None;
                }
                let inner = Group {
                    alias: self.take_alias_before_dynamic_columns(),
                    in_from: self.starts_from_item(self.output.len()),
                    follows_relation: self.follows_relation(),
                    ..Group::default()
                };
                self.enclosing.push(std::mem::replace(&mut self.group, inner));
            }
            Token::RParen | Token::RBracket | Token::SemiColon => {
                self.release_locks();
                let ended = std::mem::replace(&mut self.group, self.enclosing.pop().unwrap_or_default());
                self.output.push(token);
                return self.output.extend(ended.alias);
            }
            Token::SingleQuotedString(rest) => {
                // SQL continues a string on the next line.
                if let Some(TokenWithSpan { token: Token::SingleQuotedString(start), span }) = self.output.last_mut()
                    && span.end.line < token.span.start.line
                {
                    start.push_str(rest);
                    span.end = token.span.end;
                    return;
                }
            }
            Token::Word(word) if self.behind(1) != &Token::Period => return self.word(word.keyword, token),
            _ => {}
        }
        self.output.push(token);
    }

    fn word(&mut self, keyword: Keyword, mut token: TokenWithSpan) {
        let starts_item = self.starts_from_item(self.output.len());
        if starts_item {
            self.group.item_start = Some(self.output.len());
        }
        match keyword {
            Keyword::FOR if self.sees(&["system_time", "as", "of"]) && self.start_time(&token) => return,
            Keyword::SELECT if self.sees_no_columns() => {
                self.group.has_select = true;
                self.output.push(token.clone());
                return self.emit(Token::make_word(marker::NO_COLUMNS, Some('"')), token.span);
            }
            Keyword::SELECT => (self.group.has_select, self.group.in_from) = (true, false),
            Keyword::FROM if self.group.has_select && !is_one_of(self.behind(1), &["distinct"]) => {
                self.group.in_from = true;
            }
            Keyword::CURRENT_DATE | Keyword::CURRENT_TIME
                if (self.ahead(0), self.ahead(1)) == (&Token::LParen, &Token::RParen) =>
            {
                self.input.drain(..2);
                return self.emit(Token::make_keyword("LOCALTIMESTAMP"), token.span);
            }
            Keyword::ONLY if starts_item => return,
            Keyword::AT | Keyword::BEFORE | Keyword::CHANGES if self.follows_relation() => {
                self.emit(Token::make_keyword("AS"), token.span);
            }
            Keyword::ROWS if starts_item && is_one_of(self.ahead(0), &["from"]) => {
                self.input.pop_front();
                return self.emit(Token::make_word(marker::ROWS_FROM, Some('"')), token.span);
            }
            Keyword::TABLE if self.starts_query() => {
                for respelt in [Token::make_keyword("FROM"), Token::Mul, Token::make_keyword("SELECT")] {
                    self.input.push_front(TokenWithSpan::new(respelt, token.span));
                }
                return;
            }
            Keyword::FOR if self.group.has_select || self.behind(1) == &Token::RParen => {
                if let Some((strength, is_weaker)) = self.lock_strength() {
                    return self.hold_lock(strength, is_weaker, token.span);
                }
            }
            Keyword::ALL if self.follows_group_by() => return,
            Keyword::DISTINCT if self.follows_group_by() => {
                self.emit(Token::make_word(marker::DISTINCT_SETS, Some('"')), token.span);
                return self.emit(Token::Comma, token.span);
            }
            Keyword::ORDER => self.group.has_order = true,
            Keyword::USING if self.group.has_order && matches!(self.ahead(0), Token::Lt | Token::Gt) => {
                let direction = if *self.ahead(0) == Token::Lt { "ASC" } else { "DESC" };
                self.input.pop_front();
                return self.emit(Token::make_keyword(direction), token.span);
            }
            Keyword::FETCH if self.sees_computed_fetch() => {
                self.input.pop_front();
                self.group.in_fetch = true;
                return self.word(Keyword::LIMIT, TokenWithSpan::new(Token::make_keyword("LIMIT"), token.span));
            }
            Keyword::ROW | Keyword::ROWS if self.group.in_fetch => return self.end_fetch(token),
            Keyword::ROWS | Keyword::RANGE | Keyword::GROUPS if !self.group.has_select => {
                self.group.frame_start = Some(self.output.len());
            }
            Keyword::EXCLUDE if self.move_exclusion(token.span) => return,
            Keyword::ON | Keyword::RETURNING => self.release_locks(),
            _ => {}
        }
        if self.group.in_from && is_one_of(&token.token, ENDS_FROM) {
            self.group.in_from = false;
        }
        if let Token::Word(word) = &mut token.token
            && self.is_plain_name(keyword)
        {
            word.keyword = Keyword::NoKeyword;
        }
        if self.follows_dynamic_column(&token.token) {
            self.emit(Token::DoubleColon, token.span);
        }
        self.output.push(token);
    }

    fn emit(&mut self, token: Token, span: Span) {
        self.output.push(TokenWithSpan::new(token, span));
    }

    fn ahead(&self, distance: usize) -> &Token {
        self.input.get(distance).map_or(&Token::EOF, |token| &token.token)
    }

    fn behind(&self, distance: usize) -> &Token {
        self.output.len().checked_sub(distance).map_or(&Token::EOF, |index| &self.output[index].token)
    }

    /// Where the dotted name that ends the output begins, if one does.
    fn start_of_last_name(&self) -> Option<usize> {
        let mut length = 1;
        while self.behind(length + 1) == &Token::Period {
            length += 2;
        }
        let is_name = |token| matches!(token, &Token::Word(_));
        (is_name(self.behind(1)) && is_name(self.behind(length)) && !is_one_of(self.behind(length), RESERVED))
            .then(|| self.output.len() - length)
    }

    fn starts_from_item(&self, index: usize) -> bool {
        let before = self.behind(self.output.len() - index + 1);
        self.group.in_from
            && (matches!(before, Token::Comma | Token::LParen) || is_one_of(before, &["from", "join", "lateral"]))
    }

    fn follows_relation(&self) -> bool {
        self.group.in_from && self.start_of_last_name().is_some_and(|start| self.starts_from_item(start))
    }

    /// Whether `word` is the type in `t(name type, ..)`.
    fn follows_dynamic_column(&self, word: &Token) -> bool {
        const CONTINUES_EXPRESSION: &[&str] = &["at", "between", "operator", "precision", "varying", "without"];
        self.group.follows_relation
            && ![RESERVED, RESERVED_EXCEPT_FOR_FUNCTIONS, CONTINUES_EXPRESSION].iter().any(|all| is_one_of(word, all))
            && self
                .start_of_last_name()
                .is_some_and(|start| matches!(self.behind(self.output.len() - start + 1), Token::LParen | Token::Comma))
    }

    /// Where in the output the first token is that follows the name of FROM's last item.
    fn after_item_name(&self) -> Option<usize> {
        let start = self.group.item_start.filter(|_| self.group.in_from)?;
        (start + 1..self.output.len()).step_by(2).find(|at| self.output[*at].token != Token::Period)
    }

    /// Takes `[AS] alias` off the output, if the parenthesis that opens here holds names with types.
    fn take_alias_before_dynamic_columns(&mut self) -> Vec<TokenWithSpan> {
        let is_name = |token: &Token| matches!(token, Token::Word(_)) && !is_reserved(token);
        let is_alias = |start: &usize| match &self.output[*start..] {
            [alias] => is_name(&alias.token),
            [word, alias] => is_one_of(&word.token, &["as"]) && is_name(&alias.token),
            _ => false,
        };
        let has_types = is_name(self.ahead(0)) && matches!(self.ahead(1), Token::Word(_) | Token::Period);
        let start = self.after_item_name().filter(|start| has_types && is_alias(start));
        start.map_or_else(Vec::new, |start| self.output.split_off(start))
    }

    /// Consumes SYSTEM_TIME AS OF, if anything stands between it and the table's name.
    fn start_time(&mut self, word_for: &TokenWithSpan) -> bool {
        let Some(name_end) = self.after_item_name() else { return false };
        let inner = Group { after_time: self.output.split_off(name_end), ..Group::default() };
        self.output.push(word_for.clone());
        self.output.extend(self.input.drain(..3));
        self.emit(Token::LParen, word_for.span);
        self.enclosing.push(std::mem::replace(&mut self.group, inner));
        true
    }

    fn follows_time(&self, token: &Token) -> bool {
        const JOINS: &[&str] = &["join", "inner", "full", "cross", "natural", "on", "using"];
        const OTHERS: &[&str] = &["as", "for", "tablesample", "union", "intersect", "except"];
        matches!(token, Token::Comma | Token::RParen | Token::SemiColon | Token::EOF)
            || [ENDS_FROM, JOINS, OTHERS].iter().any(|words| is_one_of(token, words))
            || is_one_of(token, &["left", "right"]) && *self.ahead(0) != Token::LParen
    }

    fn end_time(&mut self) {
        let Some(first) = self.group.after_time.first() else { return };
        self.emit(Token::RParen, first.span);
        self.output.append(&mut self.group.after_time);
        self.group = self.enclosing.pop().unwrap_or_default();
    }

    fn starts_query(&self) -> bool {
        let before = self.behind(1);
        let leads_in =
            is_one_of(before, &["union", "intersect", "except", "explain", "analyze", "verbose", "as", "for", "value"]);
        // The target is `t` or `s.t`, perhaps with `AS a`.
        let follows_target = [2, 4, 6].into_iter().any(|back| {
            is_one_of(self.behind(back), &["into"]) && is_one_of(self.behind(back + 1), &["insert", "upsert"])
        });
        matches!(before, Token::EOF | Token::SemiColon | Token::LParen | Token::RParen)
            || (leads_in || follows_target)
                && matches!(self.ahead(0), Token::Word(_))
                && !is_one_of(self.ahead(0), RESERVED)
            || is_one_of(before, &["all", "distinct"]) && is_one_of(self.behind(2), &["union", "intersect", "except"])
    }

    /// Whether the select list that begins here is empty, and FROM does not follow.
    fn sees_no_columns(&self) -> bool {
        !is_one_of(self.behind(1), &["as"])
            && (matches!(self.ahead(0), Token::RParen | Token::SemiColon | Token::EOF)
                || is_one_of(self.ahead(0), &["where", "union", "limit"]))
    }

    /// Whether sqlparser would take this word for another database's syntax, or read what follows it too narrowly.
    fn is_plain_name(&self, keyword: Keyword) -> bool {
        use Keyword::*;
        match keyword {
            BEFORE | CHANGES | CUBE | ROLLUP | TOP => true,
            AT => !self.sees(&["time", "zone"]),
            GROUPS | ORDER | PARTITION | RANGE | ROWS => false,
            _ => *self.behind(1) == Token::LParen && is_one_of(self.behind(2), &["over"]),
        }
    }

    fn follows_group_by(&self) -> bool {
        is_one_of(self.behind(1), &["by"]) && is_one_of(self.behind(2), &["group"])
    }

    /// Whether FETCH is followed by a count that is more than the one token that sqlparser reads.
    fn sees_computed_fetch(&self) -> bool {
        !matches!(self.behind(1), Token::EOF | Token::SemiColon)
            && is_one_of(self.ahead(0), &["first", "next"])
            && ![1, 2].into_iter().any(|distance| is_one_of(self.ahead(distance), &["row", "rows", "percent"]))
    }

    fn end_fetch(&mut self, rows: TokenWithSpan) {
        self.group.in_fetch = false;
        if self.sees(&["only"]) {
            self.input.pop_front();
        } else {
            ["FETCH", "FIRST"].into_iter().for_each(|word| self.emit(Token::make_keyword(word), rows.span));
            self.output.push(rows);
        }
    }

    /// Consumes what follows EXCLUDE, if it ends a frame.
    fn move_exclusion(&mut self, span: Span) -> bool {
        let spellings: [(&[&str], _); 4] = [
            (&["current", "row"], Some(marker::EXCLUDE_CURRENT_ROW)),
            (&["group"], Some(marker::EXCLUDE_GROUP)),
            (&["ties"], Some(marker::EXCLUDE_TIES)),
            (&["no", "others"], None),
        ];
        let found = spellings.into_iter().find(|(words, _)| self.sees(words));
        let (Some(start), Some((words, name))) = (self.group.frame_start, found) else { return false };
        self.input.drain(..words.len());
        if let Some(name) = name {
            let mut key =
                if self.group.has_order { vec![Token::Comma] } else { ["ORDER", "BY"].map(Token::make_keyword).into() };
            key.push(Token::make_word(name, Some('"')));
            self.output.splice(start..start, key.into_iter().map(|token| TokenWithSpan::new(token, span)));
        }
        true
    }

    /// Consumes what follows FOR, if it is a lock's strength. Gives its last word, and whether it names the KEY.
    fn lock_strength(&mut self) -> Option<(&'static str, bool)> {
        let spellings: [(&[&str], _); 4] = [
            (&["update"], "UPDATE"),
            (&["no", "key", "update"], "UPDATE"),
            (&["share"], "SHARE"),
            (&["key", "share"], "SHARE"),
        ];
        let (words, strength) = spellings.into_iter().find(|(words, _)| self.sees(words))?;
        self.input.drain(..words.len());
        Some((strength, words.len() > 1))
    }

    fn sees(&self, words: &[&str]) -> bool {
        words.iter().enumerate().all(|(distance, word)| is_one_of(self.ahead(distance), &[word]))
    }

    fn hold_lock(&mut self, strength: &str, is_weaker: bool, span: Span) {
        let keyword = |word| TokenWithSpan::new(Token::make_keyword(word), span);
        let mut targets = Vec::new();
        while targets.is_empty() && self.sees(&["of"]) || !targets.is_empty() && self.ahead(0) == &Token::Comma {
            self.input.pop_front();
            targets.push(self.input.pop_front());
        }
        if targets.is_empty() {
            targets.push(None);
        }
        let waiting = [&["nowait"][..], &["skip", "locked"]].into_iter().find(|words| self.sees(words));
        let waiting: Vec<_> = self.input.drain(..waiting.map_or(0, <[_]>::len)).collect();
        for target in targets {
            let weaker = is_weaker.then(|| TokenWithSpan::new(Token::make_word(marker::WEAKER_LOCK, Some('"')), span));
            let separators = [keyword("OF"), TokenWithSpan::new(Token::Period, span)];
            let name = separators.into_iter().zip(weaker.into_iter().chain(target)).flat_map(<[_; 2]>::from);
            self.group.locks.extend([keyword("FOR"), keyword(strength)].into_iter().chain(name).chain(waiting.clone()));
        }
    }

    fn release_locks(&mut self) {
        self.output.append(&mut self.group.locks);
    }
}
