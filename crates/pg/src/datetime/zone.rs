//! Time zones: names from the IANA database, POSIX rules, fixed offsets and abbreviations.
//!
//! Offsets are seconds east of Greenwich. A local time that a transition skips or repeats is read as PostgreSQL reads
//! it: with the offset before a gap, and after an overlap.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use jiff::tz::{AmbiguousOffset, Offset};

use super::Interval;
use super::calendar::{DAYS_PER_CYCLE, SECOND};
use crate::{Error, Result, SqlState};

/// POSIX allows offsets of up to a week.
const OFFSET_HOURS_MAX: i32 = 167;
/// What a POSIX zone with daylight saving but no dates follows: the rule of the United States.
const DEFAULT_POSIX_RULE: &str = ",M3.2.0,M11.1.0";

/// A named set of rules that maps instants to offsets. Zones are equal when their names are.
#[derive(Clone, Debug)]
pub struct TimeZone {
    name: Arc<str>,
    rules: Rules,
}

#[derive(Clone, Debug)]
enum Rules {
    Fixed { offset: i32, abbreviation: Arc<str> },
    Changing(jiff::tz::TimeZone),
}

impl TimeZone {
    pub fn utc() -> Self {
        Self::fixed("UTC", "UTC", 0)
    }

    /// Reads a value of the `TimeZone` setting: a name, a POSIX rule, hours east, or `INTERVAL '..'`.
    pub fn from_setting(text: &str) -> Result<Self> {
        let interval = text.get(..8).filter(|word| word.eq_ignore_ascii_case("interval")).map(|_| &text[8..]);
        let zone = if let Some(quoted) = interval {
            Interval::parse(quoted.trim().trim_matches('\'')).and_then(Self::from_interval).ok()
        } else if let Ok(hours) = text.parse::<f64>() {
            (hours.abs() <= f64::from(OFFSET_HOURS_MAX)).then(|| Self::from_offset((hours * 3600.0) as i32))
        } else {
            Self::named(text)
        };
        zone.ok_or_else(|| {
            Error::new(SqlState::InvalidParameterValue, format!("invalid value for parameter \"TimeZone\": \"{text}\""))
        })
    }

    /// Reads the operand of `AT TIME ZONE`: an abbreviation, a name or a POSIX rule.
    pub fn lookup(text: &str) -> Result<Self> {
        match abbreviation_offset(text) {
            Some(offset) => Ok(Self::fixed(text, text, offset)),
            None => abbreviated_zone(text).or_else(|| Self::named(text)).ok_or_else(|| unknown_zone(text)),
        }
    }

    pub(super) fn from_interval(interval: Interval) -> Result<Self> {
        match i32::try_from(interval.micros / SECOND) {
            Ok(offset) if interval.months == 0 && interval.days == 0 => Ok(Self::from_offset(offset)),
            _ => Err(Error::new(
                SqlState::InvalidParameterValue,
                format!("interval time zone \"{interval}\" must not include months or days"),
            )),
        }
    }

    pub(super) fn named(text: &str) -> Option<Self> {
        let Some(zone) = jiff::tz::db().get(text).ok().filter(|zone| !zone.is_unknown()) else {
            return Self::posix(&text.to_ascii_uppercase());
        };
        Some(match zone.iana_name().unwrap_or(text) {
            name @ ("UTC" | "Etc/UTC") => Self::fixed(name, "UTC", 0),
            name => Self { name: name.into(), rules: Rules::Changing(zone.clone()) },
        })
    }

    /// POSIX counts hours west, so `UTC+3` is three hours behind Greenwich.
    fn posix(text: &str) -> Option<Self> {
        let (abbreviation, rest) = match text.strip_prefix('<') {
            Some(bracketed) => bracketed.split_once('>')?,
            None => text.split_at(text.find(|c: char| c.is_ascii_digit() || c == '+' || c == '-')?),
        };
        if rest.contains(|c: char| c.is_ascii_alphabetic()) {
            let rule = if rest.contains(',') { "" } else { DEFAULT_POSIX_RULE };
            let zone = jiff::tz::TimeZone::posix(&format!("{text}{rule}")).ok()?;
            return Some(Self { name: text.into(), rules: Rules::Changing(zone) });
        }
        let mut parts = rest.strip_prefix(['+', '-']).unwrap_or(rest).split(':');
        let mut west = 0;
        for (seconds, greatest) in [(3600, OFFSET_HOURS_MAX), (60, 59), (1, 60)] {
            let part = parts.next().map_or(Some(0), |digits| digits.parse::<i32>().ok())?;
            west += seconds * Some(part).filter(|part| (0..=greatest).contains(part))?;
        }
        let offset = if rest.starts_with('-') { west } else { -west };
        parts.next().is_none().then(|| Self::fixed(text, abbreviation, offset))
    }

    pub(super) fn from_offset(offset: i32) -> Self {
        let (east, west) = (offset_text(offset), offset_text(-offset));
        Self::fixed(&format!("<{east}>{}", if offset == 0 { "-00" } else { &west }), &east, offset)
    }

    fn fixed(name: &str, abbreviation: &str, offset: i32) -> Self {
        Self { name: name.into(), rules: Rules::Fixed { offset, abbreviation: abbreviation.into() } }
    }

    /// The name that `SHOW TimeZone` gives.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Each zone of the IANA database at an instant: its name, abbreviation and offset, and whether it saves daylight.
    pub fn all_at(instant: i64) -> Vec<(String, String, i32, bool)> {
        let describe = |name: String| {
            let zone = jiff::tz::db().get(&name).ok()?;
            let rule = zone.to_offset_info(within_jiff_range(instant));
            Some((name, rule.abbreviation().to_owned(), rule.offset().seconds(), rule.dst().is_dst()))
        };
        jiff::tz::db().available().filter_map(|name| describe(name.to_string())).collect()
    }

    /// The offset in force at an instant, given in microseconds since 1970.
    pub(super) fn offset_at(&self, instant: i64) -> i32 {
        match &self.rules {
            Rules::Fixed { offset, .. } => *offset,
            Rules::Changing(zone) => zone.to_offset(within_jiff_range(instant)).seconds(),
        }
    }

    /// The offset that makes an instant of a local time.
    pub(super) fn offset_of_local(&self, local: i64) -> i32 {
        match &self.rules {
            Rules::Fixed { offset, .. } => *offset,
            Rules::Changing(zone) => {
                match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(within_jiff_range(local))).offset() {
                    AmbiguousOffset::Unambiguous { offset }
                    | AmbiguousOffset::Gap { before: offset, .. }
                    | AmbiguousOffset::Fold { after: offset, .. } => offset.seconds(),
                }
            }
        }
    }

    pub(super) fn abbreviation_at(&self, instant: i64) -> String {
        match &self.rules {
            Rules::Fixed { abbreviation, .. } => abbreviation.to_string(),
            Rules::Changing(zone) => zone.to_offset_info(within_jiff_range(instant)).abbreviation().to_owned(),
        }
    }
}

impl PartialEq for TimeZone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for TimeZone {}

impl Hash for TimeZone {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// An instant with the same offset in every zone. jiff stops at the year 9999; zones have no rules before 1800, and
/// their last rule repeats with the calendar.
fn within_jiff_range(micros: i64) -> jiff::Timestamp {
    const CYCLE: i64 = DAYS_PER_CYCLE * 86_400;
    let seconds = micros.div_euclid(SECOND);
    let seconds = if seconds > 2 * CYCLE { CYCLE + seconds % CYCLE } else { seconds.max(-CYCLE) };
    jiff::Timestamp::from_second(seconds).unwrap_or(jiff::Timestamp::UNIX_EPOCH)
}

pub(super) fn offset_text(offset: i32) -> String {
    let mut text = Vec::new();
    super::output::write_offset(offset, &mut text);
    text.into_iter().map(char::from).collect()
}

pub(super) fn unknown_zone(name: &str) -> Error {
    Error::new(SqlState::InvalidParameterValue, format!("time zone \"{name}\" not recognized"))
}

pub(super) fn abbreviation_offset(word: &str) -> Option<i32> {
    let (minutes, _) =
        ABBREVIATIONS.iter().find(|(_, names)| names.split(' ').any(|name| name.eq_ignore_ascii_case(word)))?;
    Some(minutes * 60)
}

/// Minutes east, for those of PostgreSQL's default abbreviations whose offset does not depend on the date.
const ABBREVIATIONS: &[(i32, &str)] = &[
    (0, "Z UTC GMT UT UCT ZULU WET AZOST EGST"),
    (-600, "HST TAHT"),
    (-570, "MART"),
    (-540, "AKST GAMT"),
    (-480, "PST AKDT"),
    (-420, "PDT MST"),
    (-360, "CST MDT GALT"),
    (-300, "EST CDT ACT COT PET"),
    (-240, "EDT AST AMT BOT"),
    (-210, "NST NFT"),
    (-180, "ADT BRA BRT CLST GFT PMST PYST UYT WGT"),
    (-150, "NDT"),
    (-120, "BRST FNT PMDT UYST WGST"),
    (-60, "AZOT EGT FNST"),
    (60, "CET BST MET MEZ WAT WETDST"),
    (120, "CEST EET BDST CETDST IST MEST MESZ METDST SAST"),
    (180, "EEST EAT EETDST FET IDT"),
    (210, "IRT"),
    (240, "MSD MUT RET SCT"),
    (270, "AFT"),
    (300, "MAWT MUST MVT PKT TFT TJT UZT"),
    (345, "NPT"),
    (360, "ALMT BDT BTT KGST PKST UZST XJT YEKST"),
    (390, "MMT"),
    (420, "ALMST CXT ICT WAST"),
    (480, "AWST BNT BORT CCT HKT MYT PHT WADT"),
    (525, "ACWST"),
    (540, "JST KST AWSST JAYT PWT ULAST WDT"),
    (570, "ACST CAST"),
    (600, "AEST CHUT DDUT KDT LIGT MPT PGT TRUT YAPT"),
    (630, "ACDT ACSST CADT LHST SADT"),
    (660, "AEDT AESST PONT VUT"),
    (720, "NZST NZT FJT GILT MHT TVT WAKT WFT"),
    (765, "CHAST"),
    (780, "NZDT FJST TOT"),
    (825, "CHADT"),
];

/// The zone behind an abbreviation whose offset has changed over the years.
pub(super) fn abbreviated_zone(word: &str) -> Option<TimeZone> {
    const ZONES: [(&str, &str); 7] = [
        ("MSK", "Europe/Moscow"),
        ("SGT", "Asia/Singapore"),
        ("ART", "America/Argentina/Buenos_Aires"),
        ("VET", "America/Caracas"),
        ("LKT", "Asia/Colombo"),
        ("GET", "Asia/Tbilisi"),
        ("YEKT", "Asia/Yekaterinburg"),
    ];
    ZONES.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).and_then(|(_, zone)| TimeZone::named(zone))
}
