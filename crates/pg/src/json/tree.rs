//! A jsonb value as a tree, for the jobs that need all of it at once: normalising, ordering and containment.

use std::borrow::Cow;
use std::collections::HashSet;

use recursive::recursive;

use super::document::{Document, Kind, Tokens, validate, write_string};
use super::number::Number;
use crate::limits::check_size;
use crate::{Result, bail};

/// Far deeper than any real document, and shallow enough to drop a tree on any thread's stack.
const DEPTH_MAX: usize = 1000;

/// jsonb's input: checks the text and gives its normal form.
pub fn normalize(text: &str) -> Result<String> {
    validate(text)?;
    normalize_valid(text)
}

pub(super) fn normalize_valid(text: &str) -> Result<String> {
    let mut out = String::with_capacity(text.len() + text.len() / 8);
    Node::parse(text)?.write(&mut out)?;
    Ok(out)
}

/// Appends prefix-free bytes that are equal, and order, as jsonb values do.
pub fn comparable_key(text: &str, out: &mut Vec<u8>) -> Result<()> {
    match Node::parse(text)? {
        // PostgreSQL sorts an empty array, at the top level only, before everything.
        Node::Array(elements) if elements.is_empty() => out.push(0),
        node => node.write_key(out),
    }
    Ok(())
}

pub(super) enum Node<'a> {
    Null,
    String(Cow<'a, str>),
    Number(Number<'a>),
    Boolean(bool),
    Array(Vec<Node<'a>>),
    /// In [`key_order`], with no key twice.
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
}

fn key_order(key: &str) -> (usize, &str) {
    (key.len(), key)
}

/// Puts an object's members in jsonb's order. Of equal keys the last stays.
pub(super) fn sort_members<T>(members: &mut Vec<(Cow<str>, T)>) {
    members.reverse();
    members.sort_by(|a, b| key_order(&a.0).cmp(&key_order(&b.0)));
    members.dedup_by(|a, b| a.0 == b.0);
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Ok(Self::next(&mut Tokens(text), 0)?.unwrap_or(Self::Null))
    }

    /// The next value, or `None` at a closing bracket.
    #[recursive]
    fn next(tokens: &mut Tokens<'a>, depth: usize) -> Result<Option<Self>> {
        let Some(token) = tokens.next().filter(|token| !matches!(*token, "]" | "}")) else { return Ok(None) };
        Ok(Some(match Document(token).kind() {
            Kind::Null => Self::Null,
            Kind::String => Self::String(Document(token).unquoted()?),
            Kind::Number => Self::Number(Number::parse(token)?),
            Kind::Boolean => Self::Boolean(token == "true"),
            _ if depth == DEPTH_MAX => bail!(StatementTooComplex, "jsonb is nested more than {DEPTH_MAX} levels deep"),
            Kind::Array => {
                Self::Array(std::iter::from_fn(|| Self::next(tokens, depth + 1).transpose()).collect::<Result<_>>()?)
            }
            Kind::Object => {
                let mut members = Vec::new();
                while let Some(Self::String(key)) = Self::next(tokens, depth + 1)? {
                    members.push((key, Self::next(tokens, depth + 1)?.unwrap_or(Self::Null)));
                }
                sort_members(&mut members);
                Self::Object(members)
            }
        }))
    }

    #[recursive]
    fn write(&self, out: &mut String) -> Result<()> {
        let separator = |index| if index == 0 { "" } else { ", " };
        match self {
            Self::Null => out.push_str("null"),
            Self::String(text) => write_string(text, out),
            Self::Number(number) => {
                // An exponent makes few bytes into many.
                check_size(out.len())?;
                number.write(out);
            }
            Self::Boolean(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Array(elements) => {
                out.push('[');
                for (index, element) in elements.iter().enumerate() {
                    out.push_str(separator(index));
                    element.write(out)?;
                }
                out.push(']');
            }
            Self::Object(members) => {
                out.push('{');
                for (index, (key, value)) in members.iter().enumerate() {
                    out.push_str(separator(index));
                    write_string(key, out);
                    out.push_str(": ");
                    value.write(out)?;
                }
                out.push('}');
            }
        }
        Ok(())
    }

    /// Kinds order as the variants are listed; containers by their length first.
    #[recursive]
    fn write_key(&self, out: &mut Vec<u8>) {
        let write_text = |text: &str, out: &mut Vec<u8>| out.extend(text.bytes().chain([0]));
        match self {
            Self::Null => out.push(1),
            Self::String(text) => {
                out.push(2);
                write_text(text, out);
            }
            Self::Number(number) => {
                out.push(3);
                number.write_key(out);
            }
            Self::Boolean(value) => out.extend([4, u8::from(*value)]),
            Self::Array(elements) => {
                out.push(5);
                out.extend((elements.len() as u32).to_be_bytes());
                elements.iter().for_each(|element| element.write_key(out));
            }
            Self::Object(members) => {
                out.push(6);
                out.extend((members.len() as u32).to_be_bytes());
                for (key, value) in members {
                    write_text(key, out);
                    value.write_key(out);
                }
            }
        }
    }

    fn scalar_key(&self) -> Option<Vec<u8>> {
        (!matches!(self, Self::Array(_) | Self::Object(_))).then(|| {
            let mut key = Vec::new();
            self.write_key(&mut key);
            key
        })
    }

    /// `@>`. At the top level alone, an array also contains each of its scalars.
    pub fn contains(&self, other: Self) -> bool {
        match self {
            Self::Array(_) if other.scalar_key().is_some() => self.contains_alike(&Self::Array(vec![other])),
            _ => self.contains_alike(&other),
        }
    }

    #[recursive]
    fn contains_alike(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Object(members), Self::Object(wanted)) => wanted.iter().all(|(key, value)| {
                let found = members.binary_search_by(|(member, _)| key_order(member).cmp(&key_order(key)));
                found.is_ok_and(|index| members[index].1.contains_alike(value))
            }),
            (Self::Array(elements), Self::Array(wanted)) => {
                let scalars: HashSet<_> = elements.iter().filter_map(Self::scalar_key).collect();
                wanted.iter().all(|value| match value.scalar_key() {
                    Some(key) => scalars.contains(&key),
                    None => elements.iter().any(|element| element.contains_alike(value)),
                })
            }
            _ => self.scalar_key().is_some_and(|key| Some(key) == other.scalar_key()),
        }
    }
}
