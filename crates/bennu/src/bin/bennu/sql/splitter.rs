//! Finds where statements end in text that arrives a line at a time.
//!
//! A script cannot be parsed whole: each statement must run before the next is read, since COPY's data lies between
//! them. Invariant: each byte is looked at once, so a statement of many lines costs no more than one of a long line.

/// What the next byte is inside of.
#[derive(Default)]
enum Within {
    #[default]
    Code,
    /// A string or a quoted name, which the same byte closes. A doubled quote closes it and opens another.
    Quotes { quote: u8, has_escapes: bool },
    /// A dollar-quoted string, with the tag that closes it.
    Dollars(String),
    /// So many nested block comments.
    Comments(usize),
}

#[derive(Debug)]
pub struct Statement {
    pub sql: String,
    pub first_line: usize,
}

#[derive(Default)]
pub struct Splitter {
    within: Within,
    /// The statement so far, from its first word.
    unfinished: Option<Statement>,
}

impl Splitter {
    /// Whether a new statement could start here.
    pub fn is_between_statements(&self) -> bool {
        self.unfinished.is_none() && matches!(self.within, Within::Code)
    }

    /// Takes a line, with its line ending, and gives the statements that it completes.
    pub fn push(&mut self, line: &str, line_number: usize) -> Vec<Statement> {
        let mut complete = Vec::new();
        let (mut start, mut at) = (0, 0);
        while let Some(rest @ [first, ..]) = line.as_bytes().get(at..) {
            let is_code = matches!(self.within, Within::Code);
            let is_blank = first.is_ascii_whitespace() || rest.starts_with(b"--") || rest.starts_with(b"/*");
            if is_code && !is_blank && self.unfinished.is_none() {
                self.unfinished = Some(Statement { sql: String::new(), first_line: line_number });
                start = at;
            }
            at += self.step(rest);
            if is_code
                && *first == b';'
                && let Some(mut statement) = self.unfinished.take()
            {
                statement.sql += &line[start..at];
                complete.push(statement);
            }
        }
        if let Some(statement) = &mut self.unfinished {
            statement.sql += &line[start..];
        }
        complete
    }

    /// What is left at the end of the input: a last statement with no semicolon, or one cut short.
    pub fn finish(&mut self, line_number: usize) -> Option<Statement> {
        let Self { within, unfinished } = std::mem::take(self);
        // A comment that never ends has swallowed statements, and the parser has the words for that.
        let open_comment = || Statement { sql: "/*".to_owned(), first_line: line_number };
        unfinished.or_else(|| matches!(within, Within::Comments(_)).then(open_comment))
    }

    /// Passes over the next token, or the next byte of a long one, and gives its length.
    fn step(&mut self, rest: &[u8]) -> usize {
        let (within, length) = match (&self.within, rest) {
            (Within::Code, [b'-', b'-', ..]) => return rest.len(),
            (Within::Code, [b'/', b'*', ..]) => (Within::Comments(1), 2),
            (Within::Code, [b'e' | b'E', b'\'', ..]) => (Within::Quotes { quote: b'\'', has_escapes: true }, 2),
            (Within::Code, [quote @ (b'\'' | b'"'), ..]) => (Within::Quotes { quote: *quote, has_escapes: false }, 1),
            (Within::Code, [b'$', after @ ..]) => {
                let length = after.iter().take_while(|&&byte| is_word_byte(byte)).count();
                if after.get(length) != Some(&b'$') || after.first().is_some_and(u8::is_ascii_digit) {
                    return 1;
                }
                (Within::Dollars(String::from_utf8_lossy(&rest[..length + 2]).into_owned()), length + 2)
            }
            // A word is taken whole, so that neither a last `e` nor a `$` in it opens a string.
            (Within::Code, _) => {
                return rest.iter().take_while(|&&byte| is_word_byte(byte) || byte == b'$').count().max(1);
            }
            (Within::Quotes { has_escapes: true, .. }, [b'\\', _, ..] | [b'\'', b'\'', ..]) => return 2,
            (Within::Quotes { quote, .. }, [byte, ..]) if byte == quote => (Within::Code, 1),
            (Within::Dollars(tag), _) if rest.starts_with(tag.as_bytes()) => (Within::Code, tag.len()),
            (Within::Comments(depth), [b'/', b'*', ..]) => (Within::Comments(depth + 1), 2),
            (Within::Comments(1), [b'*', b'/', ..]) => (Within::Code, 2),
            (Within::Comments(depth), [b'*', b'/', ..]) => (Within::Comments(depth - 1), 2),
            _ => return 1,
        };
        self.within = within;
        length
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}
