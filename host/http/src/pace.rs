//! When a request may go out. Guests keep no state between calls, so the host keeps this for all of them.

use std::time::{Duration, SystemTime};
use std::{fmt, num::NonZeroU32};

use bulkhead_model::Period;
use http::{HeaderMap, StatusCode, header::RETRY_AFTER};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::Instant;

/// For a 429 that does not say how long to wait.
const DEFAULT_PAUSE: Duration = Duration::from_secs(1);
/// Spares a server that says `0`.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// Keeps one wrong header from silencing a source for days.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

/// So many requests in a period: `"10/s"` or `"100/15m"`. They are spaced evenly, so no such period holds more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Rate {
    /// How many.
    pub requests: NonZeroU32,
    /// In how long.
    pub period: Period,
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let rate = text.split_once('/').and_then(|(requests, period)| {
            let one = if period.trim_start().starts_with(char::is_alphabetic) { "1" } else { "" };
            Some(Self { requests: requests.trim().parse().ok()?, period: format!("{one}{period}").parse().ok()? })
        });
        rate.ok_or_else(|| format!("{text:?} is not a rate; write requests per period, as in \"10/s\" or \"100/15m\""))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.requests, self.period)
    }
}

/// Why a request has no turn before its deadline.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum NoTurn {
    /// The grant's rate is used up.
    Rate,
    /// The source asked for a pause, of which this much is left.
    Paused(Duration),
}

pub(crate) struct Pacer {
    spacing: Duration,
    /// Held while waiting, so that turns go first come first served, and a cancelled request uses none.
    next_turn: tokio::sync::Mutex<Instant>,
    paused_until: Mutex<Instant>,
}

impl Pacer {
    pub(crate) fn new(rate: Option<Rate>) -> Self {
        let spacing = rate.map(|rate| rate.period.get() / rate.requests.get()).unwrap_or_default();
        Self { spacing, next_turn: Instant::now().into(), paused_until: Instant::now().into() }
    }

    /// Waits for a turn, or fails as soon as it is clear that none will come before `deadline`.
    pub(crate) async fn turn(&self, deadline: Instant) -> Result<(), NoTurn> {
        self.pause_end(deadline)?;
        let mut next_turn = self.next_turn.lock().await;
        // Another call may be told to pause while this one sleeps.
        loop {
            let (due, now) = (self.pause_end(deadline)?.max(*next_turn), Instant::now());
            if due <= now {
                *next_turn = now + self.spacing;
                return Ok(());
            } else if due >= deadline {
                return Err(NoTurn::Rate);
            }
            tokio::time::sleep_until(due).await;
        }
    }

    fn pause_end(&self, deadline: Instant) -> Result<Instant, NoTurn> {
        match *self.paused_until.lock() {
            end if end >= deadline => Err(NoTurn::Paused(end - Instant::now())),
            end => Ok(end),
        }
    }

    /// Holds every request back for this long.
    pub(crate) fn pause(&self, length: Duration) {
        let mut until = self.paused_until.lock();
        *until = (*until).max(Instant::now() + length);
    }
}

/// The pause that a reply asks for, if it asks for one.
pub(crate) fn requested_pause(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let pause = match status {
        StatusCode::TOO_MANY_REQUESTS => retry_after(headers).unwrap_or(DEFAULT_PAUSE),
        StatusCode::SERVICE_UNAVAILABLE => retry_after(headers)?,
        _ => return None,
    };
    Some(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
}

/// The header holds either seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    text.parse().map(Duration::from_secs).or_else(|_| httpdate::parse_http_date(text).map(until)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn asking(retry_after: &str) -> HeaderMap {
        HeaderMap::from_iter([(RETRY_AFTER, retry_after.parse().unwrap())])
    }

    #[test]
    fn a_rate_is_requests_per_period() {
        let read = |text: &str| Rate::try_from(text.to_owned()).map(|rate| rate.to_string()).ok();
        assert_eq!(["10/s", "6 / min", "100/15m"].map(|text| read(text).unwrap()), ["10/1s", "6/1m", "100/15m"]);
        assert_eq!(["10", "0/s", "1/0s", "-1/s", "1/parsec"].map(read), [const { None }; 5]);
    }

    #[tokio::test(start_paused = true)]
    async fn turns_are_spaced_and_one_past_the_deadline_is_refused() {
        let (pacer, start) = (Pacer::new(Rate::try_from("2/s".to_owned()).ok()), Instant::now());
        let turn = async || pacer.turn(start + SECOND * 5 / 4).await.map(|()| start.elapsed().as_millis());
        assert_eq!(tokio::join!(biased; turn(), turn(), turn(), turn()), (Ok(0), Ok(500), Ok(1000), Err(NoTurn::Rate)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_holds_back_every_call() {
        let (pacer, start) = (Pacer::new(None), Instant::now());
        assert_eq!(requested_pause(StatusCode::SERVICE_UNAVAILABLE, &HeaderMap::new()), None);
        pacer.pause(requested_pause(StatusCode::SERVICE_UNAVAILABLE, &asking("30")).unwrap());
        assert_eq!(pacer.turn(start + 10 * SECOND).await, Err(NoTurn::Paused(30 * SECOND)));
        assert_eq!(pacer.turn(start + 60 * SECOND).await.map(|()| start.elapsed()), Ok(30 * SECOND));
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_may_be_a_date_and_has_a_longest_length() {
        for retry_after in ["Fri, 31 Dec 9999 23:59:59 GMT", "18446744073709551615"] {
            let pacer = Pacer::new(None);
            pacer.pause(requested_pause(StatusCode::TOO_MANY_REQUESTS, &asking(retry_after)).unwrap());
            assert_eq!(pacer.turn(Instant::now() + SECOND).await, Err(NoTurn::Paused(LONGEST_PAUSE)));
        }
    }
}
