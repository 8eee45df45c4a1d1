//! The same request must give the same rows, whatever else Atlas is asking.

use bulkhead_model::{Ticks, Window};
use futures::future::try_join_all;

use crate::rows::{count, difference};
use crate::survey::Sample;
use crate::verdict::{Flaw, Verdict};

const REPEATS: usize = 3;
/// As many as a connector runs at once by default.
const CONCURRENT_CALLS: usize = 8;

const UNREPEATABLE: Flaw = Flaw {
    symptom: "A chart changes each time that it is drawn, and its overlapping slices disagree at their seams.",
    fix: "Make rows depend on the request alone: use no clock, advance no cursor, and break ties in a fixed order. \
          If the source itself is still changing these rows, pass an earlier --to.",
};
const ENTANGLED: Flaw = Flaw {
    symptom: "A chart of several days or several assets shows gaps, or rows that belong to another slice.",
    fix: "Keep no session or cursor on the source that calls share. If the source can serve only one call at a time, \
          tell operators to set limits.concurrency = 1.",
};

pub(super) async fn repeats(sample: &Sample) -> Verdict {
    let (probe, window) = (&sample.probe, sample.tail());
    let first = probe.read(window).await?;
    for _ in 0..REPEATS {
        let again = probe.read(window).await?;
        if !again.is_identical(&first) {
            let difference = difference(&again, &first).unwrap_or_else(|| "the rows are in another order".into());
            return Err(
                UNREPEATABLE.found(format_args!("{} differs when repeated: {difference}", probe.describe(window)))
            );
        }
    }
    Ok(format!("{REPEATS} repeats gave the same {}", count(first.len())))
}

pub(super) async fn concurrency(sample: &Sample) -> Verdict {
    let (probe, tail) = (&sample.probe, sample.tail());
    // The windows overlap but differ, so that one call's rows show up in another's.
    let step = probe.axis().map_or(0, |_| (tail.end.0 - tail.start.0) / (2 * CONCURRENT_CALLS as i64));
    let shifted = |call: usize| Window {
        start: Ticks(tail.start.0 + call as i64 * step),
        end: Ticks(tail.end.0 - (CONCURRENT_CALLS - 1 - call) as i64 * step),
    };
    let windows: [Window; CONCURRENT_CALLS] = std::array::from_fn(shifted);
    let together = try_join_all(windows.map(|window| probe.read(window))).await?;
    for (window, together) in windows.into_iter().zip(together) {
        if let Some(difference) = difference(&together, &probe.read(window).await?) {
            let call = probe.describe(window);
            return Err(ENTANGLED.found(format_args!("{call} differs when others run beside it: {difference}")));
        }
    }
    Ok(format!("{CONCURRENT_CALLS} calls at once gave what each gives alone"))
}
