//! Fails each request of a call in turn. A source that is down altogether never shows what becomes of a second page.

use std::sync::Arc;

use bulkhead_model::{Catalog, Severity, Table, Ticks, Window};
use bulkhead_sandbox::{Blame, Disruption, Fault, RecordMode};

use super::Suite;
use super::outage::{MISBLAMED, SWALLOWED};
use crate::probe::{Probe, instant};
use crate::rows::{count, first_not_in};
use crate::survey::Sample;
use crate::verdict::{Miss, Verdict};

/// Of a call with more requests, this many are failed at its start, and as many at its end.
const AT_EACH_END: usize = 8;

pub(super) async fn in_ranges(sample: &Sample) -> Verdict {
    // The first has the most pages. The second has only a leading row, which may take requests of its own.
    let after_end = Ticks(sample.window.end.0.saturating_add(1)).min(Ticks::MAX);
    let windows = [Some(sample.window), sample.probe.axis().map(|_| instant(after_end))];
    let mut failed = 0;
    for window in windows.into_iter().flatten() {
        failed += in_range(&sample.probe, window).await?;
    }
    Ok(format!("no failure is hidden when each of {failed} requests fails in turn"))
}

async fn in_range(probe: &Probe, window: Window) -> Result<usize, Miss> {
    let disrupted = |disruption: &Arc<Disruption>| Probe {
        generation: probe.generation.with_record_mode(RecordMode::Disrupt(disruption.clone())),
        ..probe.clone()
    };
    let counting = Arc::default();
    let healthy = due(probe, &disrupted(&counting).read(window).await?, window);
    let numbers = numbers(counting.requests());
    for &number in &numbers {
        let call = format!("when request {number} of its {} failed, {}", counting.requests(), probe.describe(window));
        match disrupted(&Disruption::of_request(number).into()).try_read(window).await {
            Err(fault) => blames_source(&call, &fault)?,
            Ok(None) => return Err(SWALLOWED.found(format_args!("{call} was answered with not-served"))),
            Ok(Some(rows)) => {
                let rows = due(probe, &rows, window);
                // Counting spares a source whose rows change between calls.
                if let Some(row) = first_not_in(&healthy, &rows).filter(|_| rows.len() < healthy.len()) {
                    let found = format_args!(
                        "{call} succeeded with {} of its {}, and without {row}",
                        rows.len(),
                        count(healthy.len())
                    );
                    return Err(SWALLOWED.found(found));
                }
            }
        }
    }
    Ok(numbers.len())
}

/// The rows inside the window, and the leading row.
fn due(probe: &Probe, rows: &Table, window: Window) -> Table {
    let leading = probe.times(rows).iter().copied().filter(|&time| time <= window.start).max();
    probe.inside(rows, Window { start: leading.unwrap_or(window.start), ..window })
}

/// Each `describe` starts from an empty index, as one that had kept something might not ask again.
pub(super) async fn in_describe(suite: &Suite<'_>) -> anyhow::Result<Option<Miss>> {
    let describe = async |disruption: &Arc<Disruption>| {
        let (bench, scratch) = (suite.bench, tempfile::tempdir()?);
        let connector = bench.connector_with(&bench.subject.connector.grants, &bench.host, scratch.path()).await?;
        anyhow::Ok(connector.describe_in(RecordMode::Disrupt(disruption.clone())).await.map(|(catalog, _)| catalog))
    };
    let warnings = |catalog: &Catalog| catalog.notes.iter().filter(|note| note.severity > Severity::Info).count();
    let counting = Arc::default();
    let healthy = describe(&counting).await??;
    for number in numbers(counting.requests()) {
        let call = format!("when request {number} of its {} failed, describe", counting.requests());
        match describe(&Disruption::of_request(number).into()).await? {
            // A connector may take one table's failure, while its server answers, for a wrong setting.
            Err(fault) if fault.blame == Blame::Plugin => return Ok(Some(MISBLAMED.fault(call, &fault))),
            Ok(catalog)
                if catalog.bindings.len() < healthy.bindings.len() && warnings(&catalog) <= warnings(&healthy) =>
            {
                let (left, all) = (catalog.bindings.len(), healthy.bindings.len());
                return Ok(Some(SWALLOWED.found(format_args!("{call} succeeded with {left} of its {all} bindings"))));
            }
            _ => {}
        }
    }
    Ok(None)
}

fn numbers(requests: usize) -> Vec<usize> {
    (1..=requests).filter(|&number| number <= AT_EACH_END || number + AT_EACH_END > requests).collect()
}

fn blames_source(call: &str, fault: &Fault) -> Result<(), Miss> {
    if fault.blame == Blame::Source { Ok(()) } else { Err(MISBLAMED.fault(call, fault)) }
}
