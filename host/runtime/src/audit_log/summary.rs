//! What the log says of each connector.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use anyhow::Context;
use bulkhead_model::Ticks;
use bulkhead_sandbox::Denial;

use super::{Event, Line, files::Snapshot, tally};
use crate::Dated;

const MAX_SUMMARIZED_RULES: usize = 100;

/// What the log says of one connector.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// How often it used each capability.
    pub used: BTreeMap<String, u64>,
    /// How often it met each denial.
    pub denied: BTreeMap<Denial, u64>,
}

/// Sums what is left of the log, by connector.
pub fn summarize(state_dir: &Path) -> anyhow::Result<BTreeMap<String, Activity>> {
    let mut activities = BTreeMap::<_, Activity>::new();
    each_event(state_dir, |Line { connector, event, .. }| {
        let Activity { used, denied } = activities.entry(connector).or_default();
        match event {
            Event::Denied { denial, count } => tally(denied, denial, count, MAX_SUMMARIZED_RULES),
            Event::Used { counts } => {
                for (capability, count) in counts {
                    let total = used.entry(capability).or_default();
                    *total = total.saturating_add(count);
                }
            }
            _ => {}
        }
    })?;
    Ok(activities)
}

/// Each connector's last denials `before` a time, the newest first, and no more than `most` of them.
pub(crate) fn recent_denials(
    state_dir: &Path,
    before: Ticks,
    most: usize,
) -> anyhow::Result<BTreeMap<String, VecDeque<Dated<Denial>>>> {
    let mut denials = BTreeMap::<_, VecDeque<_>>::new();
    each_event(state_dir, |Line { time, connector, event }| {
        if let Event::Denied { denial, count } = event
            && let Some(time) = time.parse().ok().filter(|&time| time < before)
        {
            let recent = denials.entry(connector).or_default();
            (0..count).take(most).for_each(|_| recent.push_front(Dated { time, what: denial.clone() }));
            recent.truncate(most);
        }
    })?;
    Ok(denials)
}

/// A line that a crash cut short, or that a later release wrote, is skipped.
fn each_event(state_dir: &Path, mut each: impl FnMut(Line)) -> anyhow::Result<()> {
    let read = |log: Snapshot| {
        log.each_line(|_, _, line| {
            serde_json::from_slice(line).into_iter().for_each(&mut each);
            Ok(())
        })
    };
    let unreadable = || format!("cannot read the audit log in {}; run this as the host's user", state_dir.display());
    Snapshot::take(state_dir).and_then(read).with_context(unreadable)
}
