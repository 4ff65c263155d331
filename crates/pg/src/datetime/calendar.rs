//! The proleptic Gregorian calendar, over PostgreSQL's range of years, which is far wider than jiff's.
//!
//! Days count from 1970-01-01. Years are astronomical: 0 is 1 BC. Fields are `i64` and every caller derives them from
//! 32-bit input, so nothing here can overflow.

/// These four are in microseconds.
pub(super) const SECOND: i64 = 1_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// The calendar repeats, weekdays included, every 400 years.
pub(super) const DAYS_PER_CYCLE: i64 = 146_097;
/// The Julian day number of 1970-01-01.
pub(super) const JULIAN_1970: i64 = 2_440_588;
/// From 0000-03-01, where a year ends with its leap day, to 1970-01-01.
const DAYS_FROM_MARCH_0: i64 = 719_468;

pub(super) const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const DAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CivilDate {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl CivilDate {
    pub fn new(year: i64, month: i64, day: i64) -> Self {
        Self { year, month, day }
    }

    pub fn from_days(days: i64) -> Self {
        let shifted = days + DAYS_FROM_MARCH_0;
        let (cycle, day_of_cycle) = (shifted.div_euclid(DAYS_PER_CYCLE), shifted.rem_euclid(DAYS_PER_CYCLE));
        let year_of_cycle = (day_of_cycle - day_of_cycle / 1460 + day_of_cycle / 36_524 - day_of_cycle / 146_096) / 365;
        let day_of_year = day_of_cycle - (365 * year_of_cycle + year_of_cycle / 4 - year_of_cycle / 100);
        let month_from_march = (5 * day_of_year + 2) / 153;
        let month = (month_from_march + 2) % 12 + 1;
        Self {
            year: cycle * 400 + year_of_cycle + i64::from(month <= 2),
            month,
            day: day_of_year - (153 * month_from_march + 2) / 5 + 1,
        }
    }

    pub fn days(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let (cycle, year_of_cycle) = (year.div_euclid(400), year.rem_euclid(400));
        let day_of_year = (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1;
        cycle * DAYS_PER_CYCLE + year_of_cycle * 365 + year_of_cycle / 4 - year_of_cycle / 100 + day_of_year
            - DAYS_FROM_MARCH_0
    }

    pub fn is_valid(self) -> bool {
        (1..=12).contains(&self.month) && (1..=self.days_in_month()).contains(&self.day)
    }

    pub fn days_in_month(self) -> i64 {
        match self.month {
            2 if self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0) => 29,
            2 => 28,
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    /// The same day of another month, or that month's last day.
    pub fn add_months(self, months: i64) -> Self {
        let total = self.year * 12 + self.month - 1 + months;
        let first = Self::new(total.div_euclid(12), total.rem_euclid(12) + 1, 1);
        Self { day: self.day.min(first.days_in_month()), ..first }
    }

    pub fn day_of_year(self) -> i64 {
        self.days() - Self::new(self.year, 1, 1).days() + 1
    }

    /// The ISO 8601 year and week, which are those of the week's Thursday.
    pub fn iso_week(self) -> (i64, i64) {
        let thursday = Self::from_days(monday_of(self.days()) + 3);
        (thursday.year, (thursday.day_of_year() - 1) / 7 + 1)
    }
}

/// Sunday is 0.
pub(super) fn weekday(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}

/// Monday is 1 and Sunday 7.
pub(super) fn iso_weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7) + 1
}

pub(super) fn monday_of(days: i64) -> i64 {
    days - iso_weekday(days) + 1
}

pub(super) fn iso_week_start(iso_year: i64, week: i64) -> i64 {
    monday_of(CivilDate::new(iso_year, 1, 4).days()) + (week - 1) * 7
}

/// The year as people count it, with no year 0: negative before Christ.
pub(super) fn signed_year(year: i64) -> i64 {
    if year > 0 { year } else { year - 1 }
}

/// Which century (`length` 100) or millennium (1000) holds the year. The first begins with year 1.
pub(super) fn era_number(year: i64, length: i64) -> i64 {
    signed_year((year - 1).div_euclid(length) + 1)
}

/// Microseconds as a clock shows them. Every field has the sign of the whole.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ClockTime {
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub microsecond: i64,
}

impl ClockTime {
    pub fn from_micros(micros: i64) -> Self {
        Self {
            hour: micros / HOUR,
            minute: micros % HOUR / MINUTE,
            second: micros % MINUTE / SECOND,
            microsecond: micros % SECOND,
        }
    }

    /// Microseconds since midnight, if this is a time of day. 24:00:00 and a leap second are allowed.
    pub fn time_of_day(self) -> Option<i64> {
        let in_range = (0..=24).contains(&self.hour)
            && (0..60).contains(&self.minute)
            && (0..=60).contains(&self.second)
            && (0..=SECOND).contains(&self.microsecond);
        in_range
            .then(|| self.hour * HOUR + self.minute * MINUTE + self.second * SECOND + self.microsecond)
            .filter(|micros| *micros <= DAY)
    }
}
