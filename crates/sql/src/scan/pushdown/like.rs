//! What a LIKE pattern says of the start of the text that it matches.

use bennu_store::value::Datum;

use super::{Cut, ValueSet};

pub(super) struct Prefix {
    pub text: String,
    pub rest: Rest,
}

/// What a pattern allows after its prefix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rest {
    Nothing,
    Anything,
    Something,
}

impl Prefix {
    /// `None` if the prefix ends in a lone backslash, which is for LIKE itself to judge.
    pub fn of(pattern: &str) -> Option<Self> {
        let (mut text, mut characters) = (String::new(), pattern.chars());
        let rest = loop {
            match characters.next() {
                None => break Rest::Nothing,
                Some('%') if characters.all(|character| character == '%') => break Rest::Anything,
                Some('%' | '_') => break Rest::Something,
                Some('\\') => text.push(characters.next()?),
                Some(character) => text.push(character),
            }
        };
        Some(Self { text, rest })
    }

    /// The texts that may match. All of them do unless the rest is [`Rest::Something`].
    pub fn values(self) -> ValueSet {
        let datum = |text: String| Datum::Bytes(text.into());
        if self.rest == Rest::Nothing {
            return ValueSet::points([datum(self.text)]);
        }
        let end = successor(self.text.clone()).map_or(Cut::BEFORE_NULL, |next| Cut::Before(datum(next)));
        ValueSet::range(if self.text.is_empty() { Cut::Start } else { Cut::Before(datum(self.text)) }, end)
    }
}

/// The least text after all that start with `prefix`. UTF-8 sorts as its code points do.
fn successor(mut prefix: String) -> Option<String> {
    loop {
        if let Some(next) = (prefix.pop()?..=char::MAX).nth(1) {
            prefix.push(next);
            return Some(prefix);
        }
    }
}
