//! Translates PostgreSQL's advanced regular expressions into the syntax of Rust's regex crates.
//!
//! Every literal is written out escaped, so nothing that is special only to Rust leaks through.

use std::fmt::Write;
use std::str::Chars;

use crate::{Error, Result, bail, error};

/// PostgreSQL's bound on the counts in `{m,n}`.
const REPETITIONS_MAX: u32 = 255;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Flags {
    pub global: bool,
    ignore_case: bool,
    /// `.` and `[^..]` do not match a newline.
    stop_at_newline: bool,
    /// `^` and `$` match at each line.
    anchor_at_newline: bool,
    expanded: bool,
    literal: bool,
}

impl Flags {
    pub fn parse(letters: &str) -> Result<Self> {
        letters.chars().try_fold(Self::default(), Self::with)
    }

    fn with(mut self, letter: char) -> Result<Self> {
        match letter {
            'g' => self.global = true,
            'i' | 'c' => self.ignore_case = letter == 'i',
            'x' | 't' => self.expanded = letter == 'x',
            'q' => self.literal = true,
            'n' | 'm' | 'p' | 'w' | 's' => {
                self.stop_at_newline = matches!(letter, 'n' | 'm' | 'p');
                self.anchor_at_newline = matches!(letter, 'n' | 'm' | 'w');
            }
            'b' | 'e' => return Err(Error::unsupported("a basic or extended regular expression")),
            _ => bail!(InvalidParameterValue, "invalid regular expression option: \"{letter}\""),
        }
        Ok(self)
    }
}

pub(super) struct Translation {
    pub pattern: String,
    /// It has a back reference or a lookaround, which no automaton can match.
    pub needs_backtracking: bool,
    /// The whole expression takes the shortest match: its first quantifier is lazy, and it is not an alternation.
    pub prefers_shortest: bool,
}

pub(super) fn invalid(reason: impl std::fmt::Display) -> Error {
    error!(InvalidRegularExpression, "invalid regular expression: {reason}")
}

pub(super) fn translate(pattern: &str, flags: Flags) -> Result<Translation> {
    let (pattern, flags) = take_embedded_flags(pattern, flags)?;
    let mut translator = Translator {
        rest: pattern.chars(),
        flags,
        out: String::new(),
        depth: 0,
        has_operand: false,
        needs_backtracking: false,
        prefers_shortest: None,
    };
    for (applies, letter) in
        [(flags.ignore_case, "(?i)"), (!flags.stop_at_newline, "(?s)"), (flags.anchor_at_newline, "(?m)")]
    {
        translator.out.extend(applies.then_some(letter));
    }
    while let Some(character) = translator.rest.next() {
        translator.take(character)?;
    }
    if translator.depth > 0 {
        return Err(invalid("parentheses () not balanced"));
    }
    let Translator { out, needs_backtracking, prefers_shortest, .. } = translator;
    Ok(Translation { pattern: out, needs_backtracking, prefers_shortest: prefers_shortest == Some(true) })
}

fn take_embedded_flags(pattern: &str, flags: Flags) -> Result<(&str, Flags)> {
    if flags.literal {
        return Ok((pattern, flags));
    }
    if let Some(rest) = pattern.strip_prefix("***=") {
        return Ok((rest, flags.with('q')?));
    }
    let pattern = pattern.strip_prefix("***:").unwrap_or(pattern);
    match pattern
        .strip_prefix("(?")
        .filter(|rest| rest.starts_with(char::is_alphabetic))
        .and_then(|rest| rest.split_once(')'))
    {
        Some((letters, rest)) => {
            Ok((rest, letters.chars().try_fold(flags, Flags::with).map_err(|_| invalid("invalid embedded option"))?))
        }
        None => Ok((pattern, flags)),
    }
}

struct Translator<'a> {
    rest: Chars<'a>,
    flags: Flags,
    out: String,
    depth: usize,
    /// What was last written can take a quantifier.
    has_operand: bool,
    needs_backtracking: bool,
    prefers_shortest: Option<bool>,
}

/// What follows a backslash.
enum Escape {
    Character(char),
    Class(&'static str),
    Constraint(&'static str),
    BackReference(char),
}

impl Translator<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.as_str().strip_prefix(prefix);
        rest.map(|rest| self.rest = rest.chars()).is_some()
    }

    /// Takes the text up to a terminator, and the terminator.
    fn until(&mut self, terminator: &str) -> Option<String> {
        let (inside, rest) = self.rest.as_str().split_once(terminator)?;
        self.rest = rest.chars();
        Some(inside.to_owned())
    }

    fn write(&mut self, text: &str, is_operand: bool) {
        self.out.push_str(text);
        self.has_operand = is_operand;
    }

    fn literal(&mut self, character: char) {
        if character.is_alphanumeric() {
            self.out.push(character);
        } else {
            let _ = write!(self.out, "\\x{{{:x}}}", character as u32);
        }
        self.has_operand = true;
    }

    fn take(&mut self, character: char) -> Result<()> {
        match character {
            _ if self.flags.literal => self.literal(character),
            _ if self.flags.expanded && character.is_whitespace() => {}
            '#' if self.flags.expanded => drop(self.rest.find(|c| *c == '\n')),
            '.' => self.write(".", true),
            '^' => self.write("^", false),
            '$' => self.write("$", false),
            '|' => {
                self.prefers_shortest = self.prefers_shortest.filter(|_| self.depth > 0).or(Some(false));
                self.write("|", false);
            }
            '(' if self.eat("?#") => drop(self.until(")")),
            '(' => {
                let kind = ["?:", "?=", "?!", "?<=", "?<!"].into_iter().find(|kind| self.eat(kind));
                self.needs_backtracking |= kind.is_some_and(|kind| kind != "?:");
                self.depth += 1;
                self.out.push('(');
                self.write(kind.unwrap_or(""), false);
            }
            ')' => {
                self.depth = self.depth.checked_sub(1).ok_or_else(|| invalid("parentheses () not balanced"))?;
                self.write(")", true);
            }
            '*' | '+' | '?' => self.quantifier(character.encode_utf8(&mut [0; 4]), true)?,
            '{' if self.rest.as_str().starts_with(|c: char| c.is_ascii_digit()) => self.bound()?,
            '[' if self.eat("[:<:]]") => self.write("\\<", false),
            '[' if self.eat("[:>:]]") => self.write("\\>", false),
            '[' => self.brackets()?,
            '\\' => match self.escape()? {
                Escape::Character(character) => self.literal(character),
                Escape::Class(class) => self.write(class, true),
                Escape::Constraint(constraint) => self.write(constraint, false),
                Escape::BackReference(digit) => {
                    self.needs_backtracking = true;
                    self.write(&format!("(?:\\{digit})"), true);
                }
            },
            _ => self.literal(character),
        }
        Ok(())
    }

    fn quantifier(&mut self, text: &str, has_choice: bool) -> Result<()> {
        if !self.has_operand {
            return Err(invalid("quantifier operand invalid"));
        }
        let is_lazy = self.eat("?");
        self.prefers_shortest = self.prefers_shortest.or(has_choice.then_some(is_lazy));
        self.out.push_str(text);
        self.write(if is_lazy { "?" } else { "" }, false);
        Ok(())
    }

    fn bound(&mut self) -> Result<()> {
        let counts = self.until("}").ok_or_else(|| invalid("braces {} not balanced"))?;
        let (least, most) = counts.split_once(',').unwrap_or((&counts, &counts));
        let most = if most.is_empty() { Ok(REPETITIONS_MAX) } else { most.parse() };
        match (least.parse::<u32>(), most) {
            (Ok(least), Ok(most)) if least <= most && most <= REPETITIONS_MAX => {
                self.quantifier(&format!("{{{counts}}}"), counts.contains(','))
            }
            _ => Err(invalid("invalid repetition count(s)")),
        }
    }

    fn brackets(&mut self) -> Result<()> {
        let unbalanced = || invalid("brackets [] not balanced");
        let opening = match self.eat("^") {
            true if self.flags.stop_at_newline => "[^\\n",
            true => "[^",
            false => "[",
        };
        self.out.push_str(opening);
        let start = self.out.len();
        loop {
            let is_first = self.out.len() == start;
            match self.rest.next().ok_or_else(unbalanced)? {
                ']' if !is_first => break,
                '-' if !is_first && !self.out.ends_with('-') && !self.rest.as_str().starts_with(']') => {
                    self.out.push('-')
                }
                '[' if self.eat(":") => {
                    let name = self.until(":]").ok_or_else(unbalanced)?;
                    self.out.push_str(named_class(&name).ok_or_else(|| invalid("invalid character class"))?);
                }
                '[' if self.eat(".") || self.eat("=") => {
                    return Err(Error::unsupported("a collating element in a regular expression"));
                }
                '\\' => match self.escape()? {
                    Escape::Character(character) => self.literal(character),
                    Escape::Class(class) => self.out.push_str(class),
                    _ => return Err(invalid("invalid escape \\ sequence")),
                },
                character => self.literal(character),
            }
        }
        self.write("]", true);
        Ok(())
    }

    fn escape(&mut self) -> Result<Escape> {
        self.try_escape().ok_or_else(|| invalid("invalid escape \\ sequence"))
    }

    fn try_escape(&mut self) -> Option<Escape> {
        use Escape::*;
        Some(match self.rest.next()? {
            'd' => Class("[0-9]"),
            'D' => Class("[^0-9]"),
            's' => Class("\\s"),
            'S' => Class("\\S"),
            'w' => Class("\\w"),
            'W' => Class("\\W"),
            'A' => Constraint("\\A"),
            'Z' => Constraint("\\z"),
            'm' => Constraint("\\<"),
            'M' => Constraint("\\>"),
            'y' => Constraint("\\b"),
            'Y' => Constraint("\\B"),
            'a' => Character('\x07'),
            'b' => Character('\x08'),
            'B' => Character('\\'),
            'e' => Character('\x1b'),
            'f' => Character('\x0c'),
            'n' => Character('\n'),
            'r' => Character('\r'),
            't' => Character('\t'),
            'v' => Character('\x0b'),
            'c' => Character(char::from(self.rest.next()? as u8 & 0x1f)),
            'u' => Character(self.code(16, 4, 4)?),
            'U' => Character(self.code(16, 8, 8)?),
            'x' => Character(self.code(16, 1, 8)?),
            '0' => Character(self.code(8, 0, 2)?),
            digit @ '1'..='9' => BackReference(digit),
            other if other.is_ascii_alphabetic() => return None,
            other => Character(other),
        })
    }

    /// A character given by its number.
    fn code(&mut self, radix: u32, least_digits: usize, most_digits: usize) -> Option<char> {
        let digits: Vec<u32> = self.rest.clone().take(most_digits).map_while(|c| c.to_digit(radix)).collect();
        self.rest = self.rest.as_str()[digits.len()..].chars();
        char::from_u32(digits.iter().fold(0, |code, digit| code * radix + digit))
            .filter(|_| digits.len() >= least_digits)
    }
}

fn named_class(name: &str) -> Option<&'static str> {
    Some(match name {
        "alpha" => "\\p{Alphabetic}",
        "alnum" => "\\p{Alphabetic}0-9",
        "upper" => "\\p{Uppercase}",
        "lower" => "\\p{Lowercase}",
        "digit" => "0-9",
        "xdigit" => "0-9a-fA-F",
        "word" => "\\w",
        "space" => "\\s",
        "blank" => "\\x20\\t",
        "punct" => "[:punct:]",
        "cntrl" => "\\p{Cc}",
        "print" => "\\P{Cc}",
        "graph" => "[^\\p{Cc}\\s]",
        "ascii" => "[:ascii:]",
        _ => return None,
    })
}
