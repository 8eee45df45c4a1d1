//! Finds times that were counted in another unit, or from another epoch.

use bulkhead_model::Ticks;
use bulkhead_sandbox::now;

use crate::survey::Sample;
use crate::verdict::{Flaw, Verdict};

/// The years 1000 and 3000. No source's newest row lies outside them.
const EARLIEST: Ticks = Ticks::from_unix_seconds(-30_610_224_000);
const LATEST: Ticks = Ticks::from_unix_seconds(32_503_680_000);
/// The year 1990.
const RECENT: Ticks = Ticks::from_unix_seconds(631_152_000);

const MISCOUNTED: Flaw = Flaw {
    symptom: "Every chart of the present is empty or flat, as the rows lie centuries or decades away.",
    fix: "Ticks count 100 ns from the year 1. Convert with `Ticks::from_unix_seconds` or `bulkhead_sdk::time::unix_ms` \
          and its like, in the unit that the source uses, and convert the window's ends back.",
};

pub(super) fn check(sample: &Sample) -> Verdict {
    let newest = sample.window.end;
    match mistake(newest, now()) {
        Some(mistake) => Err(MISCOUNTED.found(format_args!("its newest row is at {newest}, {mistake}"))),
        None => Ok(format!("its newest row is at {newest}")),
    }
}

fn mistake(time: Ticks, now: Ticks) -> Option<String> {
    let (ticks, since_1970) = (i128::from(time.0), i128::from(time.unix_ticks()));
    let readings = [
        ("Unix seconds were taken for ticks", ticks * 1_000_000_000),
        ("Unix milliseconds were taken for ticks", ticks * 1_000_000),
        ("Unix microseconds were taken for ticks", ticks * 1000),
        ("ticks were counted from 1970", ticks * 100),
        ("Unix nanoseconds were taken for ticks", ticks),
        ("seconds were taken for milliseconds, or those for microseconds", since_1970 * 100_000),
    ];
    let plausible = RECENT..=now + std::time::Duration::from_secs(366 * 86_400);
    // A forecast may reach decades ahead.
    let is_odd = !(RECENT..LATEST).contains(&time);
    let explained = readings.into_iter().map(|(how, nanos)| (how, Ticks::from_unix_nanos(nanos)));
    match explained.into_iter().find(|(_, meant)| plausible.contains(meant)).filter(|_| is_odd) {
        Some((how, meant)) => Some(format!("which would be {meant} if {how}")),
        None => (!(EARLIEST..LATEST).contains(&time)).then(|| "where no source has rows".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_wrong_unit_is_named_and_old_data_is_left_alone() {
        let (seconds, now) = (1_772_323_200, Ticks::from_unix_seconds(1_772_323_200));
        for (time, unit) in [
            (Ticks(seconds), "Unix seconds"),
            (Ticks(seconds * 1000), "Unix milliseconds"),
            (Ticks(seconds * 1_000_000), "Unix microseconds"),
            (Ticks(seconds * 10_000_000), "ticks were counted from 1970"),
            (Ticks(seconds * 1_000_000_000), "Unix nanoseconds"),
            (Ticks(Ticks::UNIX_EPOCH.0 + seconds * 10_000), "seconds were taken for milliseconds"),
        ] {
            assert!(mistake(time, now).unwrap().starts_with(&format!("which would be {now} if {unit}")), "{unit}");
        }
        for time in ["1880-01-01T00:00Z", "1970-01-01T01:00Z", "2020-03-01T00:00Z", "2050-01-01T00:00Z"] {
            assert_eq!(mistake(time.parse().unwrap(), now), None, "{time}");
        }
    }
}
