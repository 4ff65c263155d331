//! What the `to_char` templates of numbers and of dates have in common.

/// How a template spells a code, which is how the code's words come out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LetterCase {
    Upper,
    Lower,
    Capitalized,
}

impl LetterCase {
    /// The case in which `text` spells an upper-case code, if it does.
    pub fn of(text: &str, code: &str) -> Option<Self> {
        [Self::Upper, Self::Lower, Self::Capitalized].into_iter().find(|case| case.apply(code).eq(text.chars()))
    }

    pub fn write(self, word: &str, out: &mut String) {
        out.extend(self.apply(word));
    }

    fn apply(self, word: &str) -> impl Iterator<Item = char> {
        word.char_indices().map(move |(index, letter)| match (self, index) {
            (Self::Upper, _) | (Self::Capitalized, 0) => letter.to_ascii_uppercase(),
            _ => letter.to_ascii_lowercase(),
        })
    }
}

/// The English ending of the ordinal with these digits.
pub(crate) fn ordinal_suffix(digits: &str) -> &'static str {
    match digits.as_bytes() {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    }
}

/// Takes what is not a code from the start of a template: one character, or all that is in double quotes.
/// `emit` is given each character, and whether it was quoted.
pub(crate) fn take_template_text(template: &mut &str, mut emit: impl FnMut(char, bool)) {
    let mut characters = template.chars();
    match characters.next() {
        Some('"') => {
            while let Some(character) = characters.next().filter(|character| *character != '"') {
                emit(if character == '\\' { characters.next().unwrap_or(character) } else { character }, true);
            }
        }
        Some('\\') if characters.as_str().starts_with('"') => {
            characters.next().into_iter().for_each(|quote| emit(quote, false))
        }
        Some(character) => emit(character, false),
        None => {}
    }
    *template = characters.as_str();
}
