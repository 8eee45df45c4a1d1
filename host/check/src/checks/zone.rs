//! Tells when rows miss their windows as they would if the source and the connector disagreed on the time zone.

use bulkhead_model::{Ticks, Window};

use crate::survey::Sample;
use crate::verdict::{Miss, Verdict};

const HOUR: i64 = 3600 * Ticks::PER_SECOND;

/// In ticks, how far a zone can be from UTC: first the whole hours, and then the others that are in use.
pub(super) fn shifts() -> impl Iterator<Item = i64> {
    (1..=14).map(|hours| hours * HOUR).chain([14, 18, 22, 23, 26, 38, 42].map(|quarters| quarters * HOUR / 4))
}

/// Such as `5.5 h`.
pub(super) fn in_hours(shift: i64) -> String {
    format!("{} h", shift.abs() as f64 / HOUR as f64)
}

/// Adds the suspicion to a failure, if there are grounds for it.
pub(super) async fn with_suspicion(sample: &Sample, verdict: Verdict) -> Verdict {
    let Err(Miss::Failed { flaw, found, backtrace }) = verdict else { return verdict };
    let suspicion = miss(sample)
        .await
        .map(|shift| format!("; rows miss their windows by {}, so suspect the time zone", in_hours(shift)));
    Err(Miss::Failed { flaw, found: found + &suspicion.unwrap_or_default(), backtrace })
}

/// How far from a row a window must reach for the row to come, if that is as far as some zone is from UTC.
async fn miss(sample: &Sample) -> Option<i64> {
    let times = sample.times();
    let time = *times.get(times.len() / 2)?;
    let comes = async |reach: i64| {
        let other_end = Ticks(time.0 + reach).clamp(Ticks::MIN, Ticks::MAX);
        let rows = sample.probe.read(Window { start: time.min(other_end), end: time.max(other_end) }).await.ok()?;
        Some(sample.probe.times(&rows).contains(&time))
    };
    let mut shifts: Vec<_> = shifts().collect();
    shifts.sort_unstable();
    // A window that merely leaves out its ends, or rounds them, needs far less.
    if comes(HOUR / 2).await? || comes(-HOUR / 2).await? {
        return None;
    }
    for shift in shifts {
        if comes(shift).await? || comes(-shift).await? {
            return Some(shift);
        }
    }
    None
}
