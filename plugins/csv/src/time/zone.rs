//! Wall-clock times to instants.

use bulkhead_sdk::model::Ticks;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use serde::{Deserialize, Serialize};

const MINUTE: i64 = 60 * Ticks::PER_SECOND;

/// When a wall clock showed some time.
#[derive(Clone, Copy)]
pub(crate) enum Local {
    Once(Ticks),
    /// Before and after it was put back.
    Twice(Ticks, Ticks),
    /// It was put forward over that time, which would otherwise have been this instant.
    Skipped(Ticks),
}

impl Local {
    /// The reading that is closest to `time`.
    pub(crate) fn nearest(self, time: Ticks) -> Ticks {
        match self {
            Self::Twice(earlier, later) if later.0.abs_diff(time.0) < earlier.0.abs_diff(time.0) => later,
            Self::Once(instant) | Self::Twice(instant, _) | Self::Skipped(instant) => instant,
        }
    }
}

/// A time zone that remembers its last answer, since neighbouring rows tend to share their minute.
pub(crate) struct Zone {
    rules: TimeZone,
    last: Option<(i64, AmbiguousOffset)>,
    fixed: Option<i32>,
}

impl Zone {
    pub(crate) fn new(rules: TimeZone) -> Self {
        Self { fixed: rules.to_fixed_offset().ok().map(Offset::seconds), rules, last: None }
    }

    /// An `offset` that is written with the time wins over the zone.
    #[inline]
    pub(crate) fn locate(&mut self, wall: Ticks, offset: Option<i32>) -> Local {
        let at = |seconds: i32| Ticks(wall.0 - i64::from(seconds) * Ticks::PER_SECOND).clamp(Ticks::MIN, Ticks::MAX);
        if let Some(seconds) = offset.or(self.fixed) {
            return Local::Once(at(seconds));
        }
        let minute = wall.0 / MINUTE;
        self.last.take_if(|(known, _)| *known != minute);
        let look_up = || self.rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(wall.to_timestamp())).offset();
        match self.last.get_or_insert_with(|| (minute, look_up())).1 {
            AmbiguousOffset::Unambiguous { offset } => Local::Once(at(offset.seconds())),
            AmbiguousOffset::Fold { before, after } => Local::Twice(at(before.seconds()), at(after.seconds())),
            AmbiguousOffset::Gap { before, .. } => Local::Skipped(at(before.seconds())),
        }
    }
}

/// Follows one run of rows (a wide file, or one tag of a long one) to tell the two passes of a repeated hour apart.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Track {
    wall: Option<Ticks>,
    /// The size of the last step that was not zero.
    step: i64,
    /// How many rows have had this wall time, and how many had the one before.
    rows_now: u64,
    rows_before: u64,
    /// Inside a repeated hour, whether this is the second time that the file goes through it.
    second_pass: Option<bool>,
    /// Steps forward less steps back.
    pub(crate) drift: i64,
    /// Whether any time has depended on the file's direction.
    pub(crate) met_repeated_hour: bool,
}

impl Track {
    /// The instant of the next row.
    #[inline]
    pub(crate) fn place(&mut self, wall: Ticks, local: Local, newest_first: bool) -> Ticks {
        let step = self.wall.replace(wall).map(|previous| wall.0 - previous.0);
        if step == Some(0) {
            self.rows_now += 1;
        } else {
            (self.rows_before, self.rows_now, self.step) = (self.rows_now, 1, step.map_or(0, i64::abs));
        }
        let step = step.unwrap_or(0);
        self.drift += step.signum();

        let previous_pass = self.second_pass.take();
        match local {
            Local::Once(instant) | Local::Skipped(instant) => instant,
            Local::Twice(earlier, later) => {
                let (length, progress) = (later.0 - earlier.0, if newest_first { -step } else { step });
                let turned = progress < 0 || (progress == 0 && self.repeats_by_the_clock(length));
                let second_pass = step.abs() < length && previous_pass.is_some_and(|second| second || turned);
                (self.second_pass, self.met_repeated_hour) = (Some(second_pass), true);
                if second_pass == newest_first { earlier } else { later }
            }
        }
    }

    /// Hourly rows never step back: they show 02:00 twice. Among denser rows, an equal time is just that.
    fn repeats_by_the_clock(&self, length: i64) -> bool {
        (self.step == 0 || 2 * self.step > length) && self.rows_now > self.rows_before
    }
}
