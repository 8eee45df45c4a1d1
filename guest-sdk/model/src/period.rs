use std::{fmt, str::FromStr, time::Duration};

use jiff::{SignedDuration, Span};
use serde::{Deserialize, Serialize};

/// A length of time as settings write it: `"250ms"`, `"15m"`, `"1h 30m"` or `"45d"`. It is at least one tick.
///
/// ```
/// let period: bulkhead_model::Period = "1d".parse()?;
/// assert_eq!(period.get().as_secs(), 86_400);
/// # Ok::<(), bulkhead_model::PeriodError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(description = "A length of time, such as 250ms, 15m or 45d.", example = &"15m")]
pub struct Period(Duration);

/// Why a text is not a period.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a length of time; write a positive number and a unit, such as \"250ms\", \"10s\", \"15m\", \"1h\" or \"45d\""
)]
pub struct PeriodError(String);

impl Period {
    const TICK: Duration = Duration::from_nanos(100);

    /// This many seconds, or one tick for none.
    pub const fn seconds(seconds: u32) -> Self {
        Self(if seconds == 0 { Self::TICK } else { Duration::from_secs(seconds as u64) })
    }

    /// The length.
    pub const fn get(self) -> Duration {
        self.0
    }
}

/// One tick, for none.
impl From<Duration> for Period {
    fn from(length: Duration) -> Self {
        Self(length.max(Self::TICK))
    }
}

impl FromStr for Period {
    type Err = PeriodError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let length = text.trim().parse().ok().and_then(length_of).filter(|&length| length >= Self::TICK);
        length.map(Self).ok_or_else(|| PeriodError(text.into()))
    }
}

/// Months and years have none. `Span::to_duration` would do this too, but links time zones into every plugin.
fn length_of(span: Span) -> Option<Duration> {
    let days = i64::from(span.get_weeks()) * 7 + i64::from(span.get_days());
    let rest = SignedDuration::try_from(span.weeks(0).days(0)).ok()?;
    rest.checked_add(SignedDuration::from_hours(days * 24))?.try_into().ok()
}

impl TryFrom<String> for Period {
    type Error = PeriodError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.to_string()
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_and_weeks_have_a_fixed_length_and_months_have_none() {
        let seconds = |text: &str| text.parse::<Period>().ok().map(|period| period.get().as_secs_f64());
        assert_eq!(seconds(" 2w 1d 1h 500ms "), Some(15.0 * 86_400.0 + 3600.5));
        assert_eq!(seconds("P1DT1S"), Some(86_401.0));
        for text in ["1mo", "1y 1d", "1d 1h ago", "-1d", "0s", "50ns", "10"] {
            assert_eq!(seconds(text), None, "{text}");
        }
    }
}
