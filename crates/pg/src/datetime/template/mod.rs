//! The templates of `to_char`, `to_date` and `to_timestamp`, such as `FMDay, DD Mon YYYY HH24:MI`.
//!
//! A template is parsed once into items, which [`write`] fills in from a value and [`read`] matches against text.

mod read;
mod write;

use crate::text::LetterCase;

pub(super) struct Template {
    items: Vec<Item>,
}

#[derive(Clone, Copy)]
enum Item {
    Field(Field),
    /// A space or punctuation. In input it matches any one such character, or none.
    Separator(char),
    /// Other text, or anything in double quotes. In input it skips one character.
    Literal(char),
}

#[derive(Clone, Copy)]
struct Field {
    code: Code,
    /// The code as the manual spells it.
    name: &'static str,
    case: LetterCase,
    /// `FM`: no padding.
    fill_mode: bool,
    /// `TH` or `th`.
    ordinal: Option<LetterCase>,
}

#[derive(Clone, Copy, PartialEq)]
enum Code {
    /// The year's last so many digits; four means all of them.
    Year(u32),
    IsoYear(u32),
    YearWithComma,
    Century,
    Era,
    Quarter,
    Month,
    MonthName,
    MonthAbbreviation,
    RomanMonth,
    WeekOfYear,
    WeekOfMonth,
    IsoWeek,
    DayOfYear,
    IsoDayOfYear,
    Day,
    Weekday,
    IsoWeekday,
    DayName,
    DayAbbreviation,
    JulianDay,
    Hour12,
    Hour24,
    Meridiem,
    Minute,
    Second,
    SecondOfDay,
    /// So many decimals of the second.
    Fraction(u32),
    ZoneAbbreviation,
    ZoneHours,
    ZoneMinutes,
    ZoneOffset,
    /// `FX`: from here on, input must match the template's spacing.
    Exact,
}

/// A code comes before any that is a prefix of it.
const CODES: &[(&str, Code)] = &[
    ("YYYY", Code::Year(4)),
    ("Y,YYY", Code::YearWithComma),
    ("YYY", Code::Year(3)),
    ("YY", Code::Year(2)),
    ("Y", Code::Year(1)),
    ("IYYY", Code::IsoYear(4)),
    ("IYY", Code::IsoYear(3)),
    ("IY", Code::IsoYear(2)),
    ("IDDD", Code::IsoDayOfYear),
    ("ID", Code::IsoWeekday),
    ("IW", Code::IsoWeek),
    ("I", Code::IsoYear(1)),
    ("CC", Code::Century),
    ("AD", Code::Era),
    ("BC", Code::Era),
    ("A.D.", Code::Era),
    ("B.C.", Code::Era),
    ("Q", Code::Quarter),
    ("MM", Code::Month),
    ("MONTH", Code::MonthName),
    ("MON", Code::MonthAbbreviation),
    ("RM", Code::RomanMonth),
    ("WW", Code::WeekOfYear),
    ("W", Code::WeekOfMonth),
    ("DAY", Code::DayName),
    ("DY", Code::DayAbbreviation),
    ("DDD", Code::DayOfYear),
    ("DD", Code::Day),
    ("D", Code::Weekday),
    ("J", Code::JulianDay),
    ("HH24", Code::Hour24),
    ("HH12", Code::Hour12),
    ("HH", Code::Hour12),
    ("AM", Code::Meridiem),
    ("PM", Code::Meridiem),
    ("A.M.", Code::Meridiem),
    ("P.M.", Code::Meridiem),
    ("MI", Code::Minute),
    ("SSSSS", Code::SecondOfDay),
    ("SSSS", Code::SecondOfDay),
    ("SS", Code::Second),
    ("MS", Code::Fraction(3)),
    ("US", Code::Fraction(6)),
    ("FF1", Code::Fraction(1)),
    ("FF2", Code::Fraction(2)),
    ("FF3", Code::Fraction(3)),
    ("FF4", Code::Fraction(4)),
    ("FF5", Code::Fraction(5)),
    ("FF6", Code::Fraction(6)),
    ("TZH", Code::ZoneHours),
    ("TZM", Code::ZoneMinutes),
    ("TZ", Code::ZoneAbbreviation),
    ("OF", Code::ZoneOffset),
    ("FX", Code::Exact),
];

const ROMAN_MONTHS: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

impl Code {
    fn is_name(self) -> bool {
        matches!(self, Self::MonthName | Self::MonthAbbreviation | Self::DayName | Self::DayAbbreviation)
    }

    fn is_number(self) -> bool {
        use Code::*;
        !self.is_name()
            && !matches!(self, Era | RomanMonth | Meridiem | ZoneAbbreviation | ZoneHours | ZoneOffset | Exact)
    }
}

impl Template {
    pub fn parse(mut text: &str) -> Self {
        let mut items = Vec::new();
        while !text.is_empty() {
            // `TM` asks for the locale's names, which are English, and unpadded.
            let prefix = ["FM", "fm", "TM", "tm"].into_iter().find(|prefix| text.starts_with(prefix)).unwrap_or("");
            text = &text[prefix.len()..];
            if let Some(field) = Field::take(&mut text, prefix) {
                items.push(Item::Field(field));
            } else {
                crate::text::take_template_text(&mut text, |character, quoted| {
                    let separates = !quoted && (character.is_ascii_punctuation() || character.is_ascii_whitespace());
                    items.push(if separates { Item::Separator(character) } else { Item::Literal(character) });
                });
            }
        }
        Self { items }
    }
}

impl Field {
    fn take(text: &mut &str, prefix: &str) -> Option<Self> {
        let (name, code, case) = CODES.iter().find_map(|&(name, code)| {
            let case = LetterCase::of(text.get(..name.len())?, name)?;
            (case != LetterCase::Capitalized || code.is_name()).then_some((name, code, case))
        })?;
        *text = &text[name.len()..];
        let ordinal = text.get(..2).and_then(|suffix| LetterCase::of(suffix, "TH"));
        let ordinal = ordinal.filter(|case| *case != LetterCase::Capitalized);
        if ordinal.is_some() {
            *text = &text[2..];
        }
        let fill_mode = prefix.eq_ignore_ascii_case("FM") || (!prefix.is_empty() && code.is_name());
        Some(Self { code, name, case, fill_mode, ordinal })
    }

    /// The two words of a meridiem or an era, with points if the code has them.
    fn words(self) -> [&'static str; 2] {
        match (self.code, self.name.contains('.')) {
            (Code::Era, false) => ["AD", "BC"],
            (Code::Era, true) => ["A.D.", "B.C."],
            (_, false) => ["AM", "PM"],
            (_, true) => ["A.M.", "P.M."],
        }
    }
}
