//! The time of a row, from one cell or from several.

use bulkhead_sdk::model::Ticks;
use bulkhead_sdk::read::{Day, Stamp, TimeFormat, clock};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::zones::is_zone_word;
use crate::record::Record;

const HOUR: i64 = 3600 * Ticks::PER_SECOND;

/// Where a row's time is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub(crate) columns: Vec<usize>,
    /// What each of several columns holds. Without these, their cells are read as one, with spaces between them.
    pub(crate) parts: Vec<Part>,
    pub(crate) format: TimeFormat,
    /// The zone that the file states for all of its rows.
    pub(crate) zone: Option<String>,
    /// The ticks that a [`Part::Period`] lasts.
    pub(crate) period: i64,
    /// Whether `08:00-08:15` is an interval, and not a time with an offset.
    pub(crate) has_intervals: bool,
}

/// What one column holds of a time. They are read in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    /// Perhaps with its time of day.
    Date,
    Year,
    Month,
    Day,
    DayOfYear,
    /// `8:30`, or in digits `830` or `083000`.
    Time,
    /// In digits, where `830` is 00:08:30.
    Hhmmss,
    Hour,
    /// 1 to 24, for the hour that starts at 0 to 23.
    HourEnding,
    /// Counted from 1 at midnight.
    Period,
    Minute,
    Second,
    Millisecond,
    AmPm,
    Zone,
}

/// A time as it is written.
pub(crate) struct Reading<'a> {
    pub(crate) stamp: Stamp,
    /// Such as `CEST`.
    pub(crate) zone: Option<&'a str>,
}

impl Axis {
    pub(crate) fn column_of(&self, part: Part) -> Option<usize> {
        self.columns.get(self.parts.iter().position(|&its| its == part)?).copied()
    }

    #[inline]
    pub(crate) fn read<'a>(&self, record: &Record<'a>, joined: &mut String) -> Option<Reading<'a>> {
        if let ([column], []) = (self.columns.as_slice(), self.parts.as_slice()) {
            return read_cell(&self.format, self.start_of(record.cell(*column)));
        }
        // A date whose time of day is lacking is not midnight.
        let cells = || self.columns.iter().map(|&column| self.start_of(record.cell(column)));
        if cells().any(str::is_empty) {
            return None;
        }
        let parts = || self.parts.iter().copied().zip(cells());
        let has_digits = |(part, cell): (Part, &str)| {
            matches!(part, Part::Time | Part::Hhmmss) && cell.len() < 6 && !cell.contains(':')
        };
        // A pattern would take the unpadded 130 for 13:00.
        if (self.parts.is_empty() || matches!(self.format, TimeFormat::Pattern(_)))
            && !parts().any(has_digits)
            && let Some(stamp) = self.format.read(record.join(&self.columns, ' ', joined))
        {
            return Some(Reading { stamp, zone: None });
        }
        let mut sum = Sum { year: None, month: 1, day: 1, reading: None, clock: 0 };
        parts().try_for_each(|(part, cell)| sum.add(part, cell, self))?;
        sum.finish()
    }

    #[inline]
    fn start_of<'a>(&self, cell: &'a str) -> &'a str {
        if self.has_intervals { split_interval(cell).map_or(cell, |(start, _)| start) } else { cell }
    }
}

/// The parts so far.
struct Sum<'a> {
    year: Option<i16>,
    month: i8,
    day: i8,
    reading: Option<Reading<'a>>,
    clock: i64,
}

impl<'a> Sum<'a> {
    fn add(&mut self, part: Part, cell: &'a str, axis: &Axis) -> Option<()> {
        let number = |least, most| cell.parse::<i64>().ok().filter(|number| (least..=most).contains(number));
        match part {
            Part::Date => {
                self.reading = Some(
                    read_cell(&axis.format, cell)
                        .or_else(|| read_cell(&TimeFormat::Calendar, cell))
                        .or_else(|| date_in_digits(cell))?,
                )
            }
            Part::Year => self.year = Some(number(0, 68).map(|year| year + 2000).or(number(1000, 9999))? as i16),
            Part::Month => self.month = number(1, 12)? as i8,
            Part::Day => self.day = number(1, 31)? as i8,
            Part::DayOfYear => {
                let date = Date::new(self.year?, 1, 1).ok()?.with().day_of_year(number(1, 366)? as i16).build().ok()?;
                (self.month, self.day) = (date.month(), date.day());
            }
            Part::Time => match clock_in_digits(cell, cell.len() > 4) {
                Some(ticks) => self.clock += ticks,
                None => self.add_clock(cell)?,
            },
            Part::Hhmmss => self.clock += clock_in_digits(cell, true)?,
            Part::Hour => self.clock += number(0, 24)? * HOUR,
            Part::HourEnding => self.clock += (number(1, 24)? - 1) * HOUR,
            Part::Period => self.clock += (number(1, 1500)? - 1) * axis.period.min(24 * HOUR),
            Part::Minute => self.clock += number(0, 59)? * 60 * Ticks::PER_SECOND,
            Part::Second => {
                let seconds =
                    cell.replace(',', ".").parse::<f64>().ok().filter(|seconds| (0.0..61.0).contains(seconds))?;
                self.clock += f64::round(seconds * Ticks::PER_SECOND as f64) as i64;
            }
            Part::Millisecond => self.clock += number(0, 999)? * Ticks::PER_SECOND / 1000,
            Part::AmPm => {
                let clock = self.clock + std::mem::take(&mut self.dated()?.stamp.clock);
                (is_meridiem(cell) && clock < 13 * HOUR).then_some(())?;
                self.clock = clock % (12 * HOUR) + if cell.starts_with(['p', 'P']) { 12 * HOUR } else { 0 };
            }
            Part::Zone => self.dated()?.zone = Some(cell),
        }
        Some(())
    }

    fn add_clock(&mut self, cell: &'a str) -> Option<()> {
        let (text, zone) = match cell.rsplit_once(' ') {
            Some((text, word)) if is_zone_word(word) => (text, Some(word)),
            _ => (cell, None),
        };
        // Of an interval, the start.
        let (ticks, offset) = clock(text).or_else(|| clock(split_interval(text)?.0))?;
        self.clock += ticks;
        let reading = self.dated().filter(|reading| reading.stamp.clock == 0)?;
        (reading.stamp.offset, reading.zone) = (offset.or(reading.stamp.offset), zone);
        Some(())
    }

    fn dated(&mut self) -> Option<&mut Reading<'a>> {
        if self.reading.is_none() {
            let day = Day::Known(Date::new(self.year?, self.month, self.day).ok()?);
            self.reading = Some(Reading { stamp: Stamp { day, clock: 0, offset: None }, zone: None });
        }
        self.reading.as_mut()
    }

    fn finish(mut self) -> Option<Reading<'a>> {
        self.dated()?.stamp.clock += self.clock;
        self.reading
    }
}

/// One cell. In the calendar's format it may name its zone, or be an interval, whose start then counts.
#[inline]
pub(crate) fn read_cell<'a>(format: &TimeFormat, text: &'a str) -> Option<Reading<'a>> {
    match format.read(text) {
        Some(stamp) => Some(Reading { stamp, zone: None }),
        None if *format == TimeFormat::Calendar && text.contains(':') => read_adorned(text),
        None => None,
    }
}

#[cold]
fn read_adorned(text: &str) -> Option<Reading<'_>> {
    let words = || text.split_whitespace().map(|word| word.trim_matches(['(', ')', '[', ']']));
    let zone = words().rfind(|word| is_zone_word(word));
    let mut rest: Vec<_> = words().filter(|word| !is_zone_word(word)).collect();
    // Java and `date` put the year last.
    if let [.., clock, year] = rest.as_mut_slice()
        && clock.contains(':')
        && year.len() == 4
        && year.bytes().all(|byte| byte.is_ascii_digit())
    {
        std::mem::swap(clock, year);
    }
    let rest = rest.join(" ");
    let is_end = |end: &str| TimeFormat::Calendar.read(end).is_some() || clock(end).is_some();
    let interval =
        [" - ", " – ", " to ", "/"].into_iter().find_map(|dash| rest.split_once(dash).filter(|(_, end)| is_end(end)));
    let stamp = TimeFormat::Calendar
        .read(&rest)
        .or_else(|| TimeFormat::Calendar.read(interval.or(split_interval(&rest))?.0))?;
    Some(Reading { stamp, zone })
}

/// What comes before a dash and the time of day after it, as in `08:00-08:15`.
pub(crate) fn split_interval(text: &str) -> Option<(&str, &str)> {
    let (start, end) = text.rsplit_once(['-', '–'])?;
    (start.contains(':') && end.contains(':') && clock(end.trim()).is_some()).then(|| (start.trim(), end.trim()))
}

fn date_in_digits(cell: &str) -> Option<Reading<'_>> {
    Some(Reading { stamp: TimeFormat::Calendar.read(&format!("{cell} 0:00"))?, zone: None })
}

/// Ticks since midnight, of HHMM or HHMMSS that may have lost its leading zeros.
pub(crate) fn clock_in_digits(cell: &str, has_seconds: bool) -> Option<i64> {
    let digits = i64::from(cell.parse::<u32>().ok()?) * if has_seconds { 1 } else { 100 };
    let (hour, minute, second) = (digits / 10_000, digits / 100 % 100, digits % 100);
    (minute < 60 && second < 60 && digits <= 240_000).then(|| (hour * 3600 + minute * 60 + second) * Ticks::PER_SECOND)
}

pub(crate) fn is_meridiem(cell: &str) -> bool {
    ["am", "pm", "a.m.", "p.m."].iter().any(|word| word.eq_ignore_ascii_case(cell))
}
