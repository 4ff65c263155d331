//! `to_char` and `to_number` for numbers, with templates such as `FM9,999.00`. The locale is "C".

mod read;
mod write;

use std::rc::Rc;

use super::{LetterCase, take_template_text};
use crate::Type::{Float4, Float8, Int4, Int8, Text};
use crate::routine::Recent;
use crate::{Numeric, Result, Routines, Type, bail};

pub(super) fn register(routines: &mut Routines) {
    routines
        .function("to_char", [Type::Numeric, Text], Text)
        .rows(|value: Numeric, text: &str| template(text)?.write(&value));
    routines
        .function("to_char", [Int4, Text], Text)
        .rows(|value: i32, text: &str| template(text)?.write(&i64::from(value).into()));
    routines
        .function("to_char", [Int8, Text], Text)
        .rows(|value: i64, text: &str| template(text)?.write(&value.into()));
    routines
        .function("to_char", [Float4, Text], Text)
        .rows(|value: f32, text: &str| template(text)?.write_float(value.into(), f32::DIGITS as usize));
    routines
        .function("to_char", [Float8, Text], Text)
        .rows(|value: f64, text: &str| template(text)?.write_float(value, f64::DIGITS as usize));
    routines
        .function("to_number", [Text, Text], Type::Numeric)
        .rows(|value: &str, text: &str| template(text)?.read(value));
}

fn template(text: &str) -> Result<Rc<Template>> {
    thread_local!(static TEMPLATES: Recent<Template> = const { Recent::new() });
    TEMPLATES.with(|templates| templates.get(text, (), || Template::parse(text)))
}

#[derive(Clone, Copy, PartialEq)]
enum Item {
    /// `9`, or `0`, which shows leading and trailing zeros.
    Digit {
        shows_zero: bool,
    },
    Point,
    Group,
    Currency,
    /// `S`: a sign that stays next to the digits.
    AnchoredSign,
    /// `MI`, `PL` and `SG`: a sign at this very place.
    PlacedSign {
        minus: bool,
        plus: bool,
    },
    /// `PR`: angle brackets round a negative number.
    Brackets,
    Roman(LetterCase),
    Ordinal(LetterCase),
    /// `V`: the digits after it multiply the value by ten each.
    Shift,
    Exponent,
    FillMode,
    /// `B`, `C` and `SP`, which PostgreSQL accepts and does nothing with.
    Ignored,
    Literal(char),
}

/// A code comes before any that is a prefix of it.
const CODES: &[(&str, Item)] = &[
    ("9", Item::Digit { shows_zero: false }),
    ("0", Item::Digit { shows_zero: true }),
    (".", Item::Point),
    ("D", Item::Point),
    (",", Item::Group),
    ("G", Item::Group),
    ("L", Item::Currency),
    ("MI", Item::PlacedSign { minus: true, plus: false }),
    ("PL", Item::PlacedSign { minus: false, plus: true }),
    ("SG", Item::PlacedSign { minus: true, plus: true }),
    ("SP", Item::Ignored),
    ("S", Item::AnchoredSign),
    ("PR", Item::Brackets),
    ("RN", Item::Roman(LetterCase::Upper)),
    ("TH", Item::Ordinal(LetterCase::Upper)),
    ("V", Item::Shift),
    ("EEEE", Item::Exponent),
    ("FM", Item::FillMode),
    ("B", Item::Ignored),
    ("C", Item::Ignored),
];

/// How the sign is shown.
#[derive(Clone, Copy, Default, PartialEq)]
enum Sign {
    /// A minus or a space before the digits.
    #[default]
    Plain,
    Before,
    After,
    Placed,
    Brackets,
}

#[derive(Default)]
struct Template {
    items: Vec<Item>,
    /// The digit places before and after the point, and after a `V`.
    whole_places: usize,
    decimal_places: usize,
    shift_places: usize,
    sign: Sign,
    has_point: bool,
    fill_mode: bool,
}

impl Template {
    fn parse(mut text: &str) -> Result<Self> {
        let mut items = Vec::new();
        while !text.is_empty() {
            let code = CODES.iter().find_map(|&(name, item)| {
                let case =
                    LetterCase::of(text.get(..name.len())?, name).filter(|case| *case != LetterCase::Capitalized)?;
                Some((name, item, case))
            });
            let Some((name, item, case)) = code else {
                take_template_text(&mut text, |character, _| items.push(Item::Literal(character)));
                continue;
            };
            text = &text[name.len()..];
            items.push(match item {
                Item::Roman(_) => Item::Roman(case),
                Item::Ordinal(_) => Item::Ordinal(case),
                _ => item,
            });
        }
        Self::of_items(items)
    }

    fn of_items(items: Vec<Item>) -> Result<Self> {
        let mut template = Self::default();
        let mut is_shifting = false;
        for (index, item) in items.iter().enumerate() {
            let digits_follow = || items[index..].iter().any(|item| matches!(item, Item::Digit { .. }));
            match (*item, template.sign) {
                (Item::Digit { .. }, Sign::Brackets) => bail!(SyntaxError, "digits must be ahead of \"PR\""),
                (Item::Digit { .. }, _) if is_shifting => template.shift_places += 1,
                (Item::Digit { .. }, _) if template.has_point => template.decimal_places += 1,
                (Item::Digit { .. }, _) => template.whole_places += 1,
                (Item::Point, _) if template.has_point => bail!(SyntaxError, "multiple decimal points"),
                (Item::Point, _) => template.has_point = true,
                (Item::Shift, _) => is_shifting = true,
                (Item::FillMode, _) => template.fill_mode = true,
                (Item::AnchoredSign, Sign::Plain) if !template.has_point && digits_follow() => {
                    template.sign = Sign::Before
                }
                (Item::AnchoredSign, Sign::Plain) => template.sign = Sign::After,
                (Item::Brackets, Sign::Plain) => template.sign = Sign::Brackets,
                (Item::PlacedSign { minus: true, .. }, Sign::Plain | Sign::Placed) => template.sign = Sign::Placed,
                (Item::PlacedSign { .. }, Sign::Plain | Sign::Placed) => {}
                (Item::AnchoredSign | Item::Brackets | Item::PlacedSign { .. }, _) => {
                    bail!(SyntaxError, "cannot use \"S\" or \"PR\" together with another sign")
                }
                _ => {}
            }
        }
        if is_shifting && template.has_point {
            bail!(SyntaxError, "cannot use \"V\" and decimal point together");
        }
        if items.contains(&Item::Exponent) && (template.fill_mode || is_shifting || template.sign != Sign::Plain) {
            bail!(SyntaxError, "\"EEEE\" is incompatible with other formats");
        }
        Ok(Self { items, ..template })
    }

    fn is_roman(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Roman(_)))
    }
}
