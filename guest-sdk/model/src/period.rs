use std::{fmt, str::FromStr, time::Duration};

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

/// A length of time as settings write it: `"250ms"`, `"15m"`, `"1h 30m"` or `"45d"`. It is at least one tick.
///
/// ```
/// let period: bulkhead_model::Period = "1d".parse()?;
/// assert_eq!(period.get().as_secs(), 86_400);
/// # Ok::<(), bulkhead_model::PeriodError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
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

impl FromStr for Period {
    type Err = PeriodError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let length = text.trim().parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let length = length.and_then(Duration::try_from).ok().filter(|&length| length >= Self::TICK);
        length.map(Self).ok_or_else(|| PeriodError(text.into()))
    }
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
