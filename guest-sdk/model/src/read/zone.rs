//! Wall-clock times to instants.

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::Ticks;

const MINUTE: i64 = 60 * Ticks::PER_SECOND;

/// When a wall clock showed some time.
#[derive(Clone, Copy, Debug)]
pub enum Local {
    /// As on nearly every day.
    Once(Ticks),
    /// Before and after it was put back.
    Twice(Ticks, Ticks),
    /// It was put forward over that time, which would otherwise have been this instant.
    Skipped(Ticks),
}

impl Local {
    /// The reading that is closest to `time`.
    pub fn nearest(self, time: Ticks) -> Ticks {
        match self {
            Self::Twice(earlier, later) if later.0.abs_diff(time.0) < earlier.0.abs_diff(time.0) => later,
            Self::Once(instant) | Self::Twice(instant, _) | Self::Skipped(instant) => instant,
        }
    }
}

/// A time zone that remembers its last answer, since neighbouring rows tend to share their minute.
#[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", description = "An IANA time zone, or an offset such as +01:00.", example = &"Europe/Berlin")]
pub struct Zone {
    rules: TimeZone,
    last: Option<(i64, AmbiguousOffset)>,
    fixed: Option<i32>,
}

impl Default for Zone {
    fn default() -> Self {
        Self::new(TimeZone::UTC)
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

/// Reads an offset such as `+01:00`, or with the feature `time-zones` a name such as `Europe/Berlin`.
impl std::str::FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let fixed = || jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name);
        TimeZone::get(name).or_else(|_| fixed()).map(Self::new).map_err(|_| {
            format!("{name:?} is not known; give a name like \"Europe/Berlin\" or an offset like \"+01:00\"")
        })
    }
}

impl Zone {
    fn new(rules: TimeZone) -> Self {
        Self { fixed: rules.to_fixed_offset().ok().map(Offset::seconds), rules, last: None }
    }

    /// What the wall clock shows at `instant`, counted as if it were UTC.
    pub fn wall(&self, instant: Ticks) -> Ticks {
        let offset = i64::from(self.rules.to_offset(instant.to_timestamp()).seconds());
        Ticks(instant.0.saturating_add(offset * Ticks::PER_SECOND)).clamp(Ticks::MIN, Ticks::MAX)
    }

    /// Writes `instant` as the wall clock shows it, by a pattern as for `strftime`.
    pub fn format(&self, instant: Ticks, pattern: &str) -> Result<String, jiff::Error> {
        jiff::fmt::strtime::format(pattern, &instant.to_timestamp().to_zoned_datetime(self.rules.clone()))
    }

    /// Whether its clocks are ever put forward or back.
    pub fn has_changes(&self) -> bool {
        self.fixed.is_none()
    }

    /// When the clock was last put forward or back, up to `instant`.
    pub fn last_change(&self, instant: Ticks) -> Option<Ticks> {
        let just_after = Ticks(instant.0.saturating_add(1)).to_timestamp();
        Some(self.rules.preceding(just_after).next()?.timestamp().into())
    }

    /// An `offset` that is written with the time wins over the zone.
    #[inline]
    pub fn locate(&mut self, wall: Ticks, offset: Option<i32>) -> Local {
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
