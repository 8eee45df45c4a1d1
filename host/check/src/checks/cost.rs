//! Compares what one tick costs with what the whole sample does. If they are alike, the window is not what decides.

use std::time::{Duration, Instant};

use bulkhead_model::{Ticks, Window};

use crate::meter::Meter;
use crate::probe::{Probe, instant};
use crate::survey::Sample;
use crate::verdict::{Flaw, Miss, Verdict};

/// What is counted, and how much of it any call may take: room for a seek, a page, or a block of rows.
const ALLOWANCES: [(&str, u64); 4] =
    [("surplus rows", 1000), ("requests", 10), ("index reads", 100), ("bytes over HTTP", 1 << 20)];
/// A call is slow only if each of several tries takes both this long and this many times an idle call's time.
const SLOW: Duration = Duration::from_millis(250);
const SLOW_RATIO: u32 = 50;
const TRIES: usize = 5;

const SCANS: Flaw = Flaw {
    symptom: "Charts slow down as the history grows: a month's trend of 50 assets pays this cost 1,500 times.",
    fix: "Pass the window on to the source. Parse a file once, in describe, and keep it in the index to seek in.",
};

pub(super) async fn check(sample: &Sample, meter: &Meter) -> Verdict {
    let (probe, tick) = (&sample.probe, instant(sample.window.end));
    let (narrow, wide) = (counts(probe, tick, meter).await?, counts(probe, sample.window, meter).await?);
    for ((what, allowance), (narrow, wide)) in ALLOWANCES.into_iter().zip(narrow.into_iter().zip(wide)) {
        if narrow > allowance && narrow > wide / 2 {
            let (call, rows) = (probe.describe(tick), sample.rows.len());
            return Err(SCANS.found(format_args!("{call} took {narrow} {what}, where one for {rows} rows took {wide}")));
        }
    }
    let [_, requests, index_reads, _] = narrow;
    // The time of a request is mostly the network's. Reads of files are not counted, so there time must tell.
    if requests == 0 {
        time(probe, tick).await?;
    }
    Ok(format!("for one tick, requests: {requests}, index reads: {index_reads}"))
}

/// In the order of [`ALLOWANCES`].
async fn counts(probe: &Probe, window: Window, meter: &Meter) -> Result<[u64; 4], Miss> {
    let (rows, spent) = meter.measure(probe.read(window)).await;
    let surplus = probe.times(&rows?).iter().filter(|&&time| !window.contains(time)).count();
    Ok([surplus as u64, spent.requests, spent.index_reads, spent.http_bytes])
}

async fn time(probe: &Probe, tick: Window) -> Result<(), Miss> {
    let (mut idle, mut busy) = (Duration::MAX, Duration::MAX);
    for _ in 0..TRIES {
        // Whatever these answer, each has started an instance, and one at least has had no history to go through.
        idle = idle.min(timed(probe.columns()).await.1).min(timed(probe.try_read(instant(Ticks::MIN))).await.1);
        let (rows, took) = timed(probe.read(tick)).await;
        rows?;
        busy = busy.min(took);
        if busy < SLOW.max(idle * SLOW_RATIO) {
            return Ok(());
        }
    }
    let call = probe.describe(tick);
    Err(SCANS.found(format_args!("{call} took {busy:.0?} at best, where a call with nothing to read takes {idle:.0?}")))
}

async fn timed<T>(call: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (call.await, started.elapsed())
}
